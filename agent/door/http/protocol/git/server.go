package git

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"clawagent/agent/door/http/protocol"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// maxHaves bounds the commits that the server is told of. The nearest come first.
const maxHaves = 1000

// serverContains reports whether the server shows a commit to be an ancestor of some others. It asks in git's own
// protocol, which every forge speaks: whoever has those and fetches this one is sent nothing.
func serverContains(r *protocol.Request, commits []string, ancestor string) bool {
	if len(commits) == 0 {
		return false
	}
	want := "want " + ancestor + " no-progress"
	if len(ancestor) == 64 {
		want += " object-format=sha256"
	}
	body := append(packet(want+"\n"), flush...)
	for _, id := range commits[:min(len(commits), maxHaves)] {
		body = append(body, packet("have "+id+"\n")...)
	}
	body = append(body, packet("done\n")...)
	path := strings.TrimSuffix(r.Path, "/")
	path = path[:strings.LastIndex(path, "/")+1] + uploadPack
	return r.Post(path, "application/x-"+uploadPack+"-request", body, expectEmptyPack) == nil
}

var errNotContained = errors.New("the server did not answer with an empty pack")

// expectEmptyPack reads the acknowledgements, and no more of the pack than its count of objects.
func expectEmptyPack(reply *http.Response) error {
	if reply.StatusCode != http.StatusOK {
		return errNotContained
	}
	from := bufio.NewReader(io.LimitReader(reply.Body, maxHead))
	lines := newPackets(from, maxHead)
	for {
		if start, _ := from.Peek(4); bytes.Equal(start, []byte("PACK")) {
			break
		}
		if _, err := lines.next(); err != nil {
			return err
		}
	}
	if _, objects, err := packfile.NewScanner(from).Header(); err != nil || objects > 0 {
		return errNotContained
	}
	return nil
}
