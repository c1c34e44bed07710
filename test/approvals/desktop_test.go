package approvals_test

import (
	"strings"
	"syscall"
	"testing"

	"clawagent/test/internal/rig"

	"github.com/godbus/dbus/v5"
)

const service = "org.freedesktop.Notifications"

// A desktop has the real dunst, whose menu is a script that picks the line named in ~/pick.
type desktop struct {
	*world
	bus   *rig.Bus
	dunst *rig.Process
}

func newDesktop(t *testing.T, yaml string) *desktop {
	rig.Need(t, "dunst", "dunstctl", "stdbuf")
	d := &desktop{world: newWorld(t, yaml)}
	menu := d.Write("~/menu", "#!/bin/sh\ntee ~/offered | grep -F -f ~/pick\ntouch ~/picked\n")
	d.Write("~/dunstrc", "[global]\nmarkup = full\ndmenu = "+menu+"\n")
	d.Display()
	d.bus = d.SessionBus()
	d.startDunst()
	return d
}

func (d *desktop) startDunst() {
	d.T.Helper()
	d.dunst = d.Service("stdbuf", "-oL", "dunst", "-print", "-config", d.Path("~/dunstrc"))
	d.Eventually("dunst is ready", func() bool { return d.bus.Owned(service) })
}

func (d *desktop) showing(count string) {
	d.T.Helper()
	d.Eventually("dunst shows "+count, func() bool { return d.Run("dunstctl", "count", "displayed").Stdout == count+"\n" })
}

// pick picks a button from the menu of the one notification.
func (d *desktop) pick(label string) {
	d.T.Helper()
	d.showing("1")
	d.Write("~/pick", label+"\n")
	d.Sh("rm -f ~/picked; dunstctl context").OK()
	d.Eventually("the menu has closed", func() bool { return d.Exists("~/picked") })
}

// press picks a button that closes the notification, and returns the menu.
func (d *desktop) press(label string) string {
	d.T.Helper()
	d.pick(label)
	d.showing("0")
	return d.Read("~/offered")
}

func TestButtons(t *testing.T) {
	d := newDesktop(t, config)
	s := d.Open("--name", "review", "--")
	call := d.start(s, "hub pr merge 1")
	d.showing("1")
	d.dunst.Await(s.ID + " (review)")
	d.dunst.Await("hub pr merge 1")
	d.Run("dunstctl", "action", "0").OK()
	call().OK().Says("pr merge 1\n")
	d.showing("0")

	call = d.start(s, "hub pr merge 1")
	d.press("Deny")
	call().Exits(126).Says("denied it on the desktop")

	call = d.start(s, "hub pr view 2")
	d.press("Allow for this session")
	call().OK()
	s.Sh("hub pr view 3").OK().Prints("pr view 3\n")

	// Closing is no answer, and an answer from elsewhere closes.
	call = d.start(s, "hub pr merge 4")
	d.showing("1")
	d.Run("dunstctl", "close").OK()
	call().Exits(126).Says("closed with no answer", "clawagent approve")
	call = d.start(s, "hub pr merge 4")
	d.showing("1")
	d.approve("merge 4")
	call().OK()
	d.showing("0")

	call = d.start(s, "hub pr merge 5")
	d.press("Revoke the session")
	call().Fails().Omits("pr merge 5\n")
	s.Sh("hub pr view 3").Exits(125).Says("was revoked")
}

func TestWhatANotificationShows(t *testing.T) {
	d := newDesktop(t, config)
	// With no socket in the address, the bus is found in its usual place.
	s := d.OpenWith("export DBUS_SESSION_BUS_ADDRESS=disabled:", "--")
	call := d.start(s, `hub pr merge '<span>&lt;' $'\n\xe2\x80\xae' `+rig.Secret)
	d.dunst.Await(`hub pr merge &lt;span&gt;&amp;lt; "\n\u202e" [REDACTED]`)
	d.press("Allow once")
	call().OK()

	call = d.start(s, "hub pr merge $(seq 200) --admin")
	d.dunst.Await("Too long to show whole")
	d.dunst.Await("characters not shown]")
	d.dunst.Await("200 --admin")
	if menu := d.press("Deny"); strings.Contains(menu, "Allow") {
		t.Errorf("a request that is cut can be allowed:\n%s", menu)
	}
	call().Exits(126)

	call = d.start(s, "hub pr merge $(seq 100) --squash")
	for _, page := range [][2]string{{"100 --squash", "Read it all"}, {"(part 1 of 2)", "Next part"}} {
		d.dunst.Await(page[0])
		d.pick(page[1])
	}
	d.dunst.Await("(part 2 of 2)")
	d.press("Allow once")
	call().OK()
}

func TestOnlyTheServerAnswers(t *testing.T) {
	d := newDesktop(t, config)
	call := d.start(d.Open("--"), "hub pr merge 9")
	d.showing("1")
	conn, err := dbus.Connect(d.bus.Address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var names []string
	if err := conn.BusObject().Call("org.freedesktop.DBus.ListNames", 0).Store(&names); err != nil {
		t.Fatal(err)
	}
	// A signal with a destination arrives whatever its receiver subscribed to.
	for _, name := range names {
		for id := range uint32(5) {
			for _, action := range []string{"default", "once", "rule"} {
				if strings.HasPrefix(name, ":") {
					conn.Send(&dbus.Message{Type: dbus.TypeSignal, Body: []any{id, action}, Headers: map[dbus.HeaderField]dbus.Variant{
						dbus.FieldDestination: dbus.MakeVariant(name),
						dbus.FieldPath:        dbus.MakeVariant(dbus.ObjectPath("/org/freedesktop/Notifications")),
						dbus.FieldInterface:   dbus.MakeVariant(service),
						dbus.FieldMember:      dbus.MakeVariant("ActionInvoked"),
						dbus.FieldSignature:   dbus.MakeVariant(dbus.SignatureOf(id, action)),
					}}, nil)
				}
			}
		}
	}
	if err := conn.BusObject().Call("org.freedesktop.DBus.GetId", 0).Err; err != nil { // all are delivered
		t.Fatal(err)
	}
	d.press("Deny")
	call().Exits(126).Says("denied")
}

func TestRestartsAndHangs(t *testing.T) {
	d := newDesktop(t, config)
	s := d.Open("--")
	call := d.start(s, "hub pr merge 1")
	d.showing("1")
	d.dunst.Stop()
	d.startDunst()
	d.showing("1")
	d.bus.Stop()
	d.dunst.Stop()
	s.Sh("hub pr view 2").Exits(126).Says("nobody is attached")
	d.bus.Start()
	d.startDunst()
	d.press("Allow once")
	call().OK()

	call = d.start(s, "hub pr merge 3")
	d.showing("1")
	_ = d.dunst.Process.Signal(syscall.SIGSTOP)
	defer func() { _ = d.dunst.Process.Signal(syscall.SIGCONT) }()
	s.Sh("hub pr view 4").Exits(126).Says("nobody is attached")
	d.Run("clawagent", "revoke", s.ID).OK().Says("approvals")
	call().Exits(125)
	_ = d.dunst.Process.Signal(syscall.SIGCONT)
	d.showing("0")
}

type buttonless struct{}

func (buttonless) GetCapabilities() ([]string, *dbus.Error) { return []string{"body"}, nil }

func TestAServerWithoutButtonsIsNobody(t *testing.T) {
	w := newWorld(t, config)
	conn, err := dbus.Connect(w.SessionBus().Address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.Export(buttonless{}, "/org/freedesktop/Notifications", service)
	if _, err := conn.RequestName(service, 0); err != nil {
		t.Fatal(err)
	}
	w.Inside("hub pr merge 9").Exits(126).Says("nobody is attached")
}

func TestNoBusIsLaunched(t *testing.T) {
	w := newWorld(t, config)
	w.Write("~/.local/bin/dbus-launch", "#!/bin/sh\ntouch ~/launched\n")
	w.Env = append(w.Env, "DBUS_SESSION_BUS_ADDRESS=autolaunch:")
	w.Inside("hub pr merge 9").Exits(126).Says("nobody is attached")
	if w.Exists("~/launched") {
		t.Error("dbus-launch ran")
	}
}

func TestNotificationsCanBeTurnedOff(t *testing.T) {
	d := newDesktop(t, config+"approvals: {notifications: false}\n")
	d.Inside("hub pr merge 9").Exits(126).Says("nobody is attached")
}

func TestAWarningBeforeExpiry(t *testing.T) {
	d := newDesktop(t, config+"approvals: {expiry_warning: 9m59s}\n")
	d.Open("--ttl", "2h", "--")
	s := d.Open("--ttl", "10m", "--name", "short", "--")
	d.dunst.Await("Session " + s.ID + " (short) expires at")
	d.press("Extend by 1 hour")
	d.Eventually("the session is extended", func() bool { return strings.Contains(d.Run("clawagent", "log").Stdout, "by 1h") })
}
