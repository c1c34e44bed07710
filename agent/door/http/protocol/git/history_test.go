package git

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

// A budget is a protocol.Memory.
type budget struct{ left int64 }

var errSpent = errors.New("spent")

func (b *budget) TryAcquire(n int64) (func(), error) {
	if n > b.left {
		return nil, errSpent
	}
	b.left -= n
	return func() { b.left += n }, nil
}

// packOf returns a pack with one commit of so many zeros, which take almost no room in it.
func packOf(size int) []byte {
	pack := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x01")
	pack.WriteByte(0x80 | byte(plumbing.CommitObject)<<4 | byte(size&0x0f))
	pack.Write(binary.AppendUvarint(nil, uint64(size>>4)))
	deflate := zlib.NewWriter(pack)
	_, _ = deflate.Write(make([]byte, size))
	_ = deflate.Close()
	return pack.Bytes()
}

func TestWhatAPackInflatesToCountsAgainstTheSession(t *testing.T) {
	const size = 30 << 20
	pack := packOf(size)
	moves := []command{{old: strings.Repeat("1", 40), new: strings.Repeat("2", 40)}}
	for room, want := range map[int64]error{48 << 20: nil, 1 << 20: errSpent} {
		memory := &budget{room}
		commits, release, err := readHistory(bytes.NewReader(pack), moves, memory)
		if !errors.Is(err, want) || err == nil && (room-memory.left < size || len(commits.parents) != 1) {
			t.Errorf("with room for %d: took %d, %v", room, room-memory.left, err)
		}
		if release(); memory.left != room {
			t.Errorf("%d bytes were not given back", room-memory.left)
		}
	}
}
