package http

import "io"

const (
	// bulkAfter is how much of a reply passes before its writes are gathered.
	bulkAfter = 512 << 10
	// maxBulk is how many of a family's replies may have a buffer for that.
	maxBulk  = 8
	bulkKind = "bulk reply"
)

// A download is a reply's body on its way to the client.
type download struct {
	*exchange
	to      io.Writer
	written int64
	stop    func() // set while writes are gathered
}

func (d *download) Write(p []byte) (int, error) {
	d.written += int64(len(p))
	if d.stop == nil && d.written > bulkAfter && d.port.session.Take(bulkKind, 1, maxBulk) {
		d.stop = d.Gather()
	}
	return d.to.Write(p)
}

func (d *download) end() {
	if d.stop != nil {
		d.stop()
		d.port.session.Release(bulkKind, 1)
	}
}
