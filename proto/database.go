package proto

// A DatabaseLogin is what came of the daemon's try to log in to a database.
type DatabaseLogin struct {
	Problem string `json:"problem,omitempty"` // "" if it got in
	Admin   bool   `json:"admin,omitempty"`   // the user can do anything on the server
}
