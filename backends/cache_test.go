package backends

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A fake answers each fetch with what the test sends it.
type fake struct {
	answers chan secret // an empty one is a failure
	fetches *int
}

func (f fake) fetch(ctx context.Context, c call) (secret, error) {
	*f.fetches++
	c.notify("waiting")
	select {
	case s := <-f.answers:
		return s, nil
	case <-ctx.Done():
		return secret{}, ctx.Err()
	}
}

func (fake) paths(Options) paths { return paths{} }

func fakeCache(ttl time.Duration) (v *Cache, a, b fake) {
	v, a, b = new(Cache), fake{make(chan secret, 1), new(int)}, fake{make(chan secret, 1), new(int)}
	v.Configure(map[string]Source{"a": {key: "a", from: a, ttl: ttl}, "b": {key: "b", from: b}})
	return v, a, b
}

func TestOneFetchServesAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, a, b := fakeCache(0)
		first, leave := context.WithCancel(t.Context())
		go func() { _, _ = v.Get(first, "a", nil) }()
		synctest.Wait()
		deaf := make(chan string)
		go func() { _, _ = v.Get(t.Context(), "a", func(message string) { deaf <- message }) }()
		var all sync.WaitGroup
		for range 20 {
			all.Go(func() { gives(t, v, "a", "one") })
		}
		synctest.Wait()
		leave()
		b.answers <- secret{value: "other"}
		gives(t, v, "b", "other")
		a.answers <- secret{value: "one"}
		all.Wait()
		if told := <-deaf; *a.fetches != 1 || told != "waiting" {
			t.Errorf("%d fetches, and a late caller was told %q", *a.fetches, told)
		}
	})
}

func TestCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, a, _ := fakeCache(time.Minute)
		a.answers <- secret{value: "one"}
		gives(t, v, "a", "one")
		a.answers <- secret{value: "two", expires: time.Now().Add(time.Hour)}
		time.Sleep(59 * time.Second)
		gives(t, v, "a", "one")
		time.Sleep(time.Second)
		gives(t, v, "a", "two")

		// A value that expires is renewed five minutes early, and does for as long as it is valid.
		a.answers <- secret{}
		time.Sleep(53 * time.Minute)
		gives(t, v, "a", "two")
		time.Sleep(2 * time.Minute)
		gives(t, v, "a", "two")
		if *a.fetches != 3 {
			t.Errorf("%d fetches, want 3", *a.fetches)
		}
		time.Sleep(4 * time.Minute)
		a.answers <- secret{value: "s3cret", expires: time.Now().Add(-time.Second)}
		fails(t, v, "a", "already expired")
	})
}

func TestKnown(t *testing.T) {
	path := write(t, t.TempDir()+"/token", "v0")
	v := cacheOf(t, Options{}, "file:"+path, "command:echo unused")
	v.Warm()
	before := v.Known()
	for i := range 5 {
		gives(t, v, "a", read(write(t, path, fmt.Sprint("v", i+1))))
	}
	v.Lock(errors.New("locked"))
	v.Configure(nil)
	if got := v.Known(); !slices.Equal(before, []string{"v0"}) || !slices.Equal(got, []string{"v2", "v3", "v4", "v5"}) {
		t.Errorf("got %q, then %q", before, got)
	}
}

func TestHelpers(t *testing.T) {
	t.Setenv("OTHER_TOKEN", "s3cret")
	t.Setenv("WANTED", "yes")
	t.Setenv("PATH", "/workspace/bin:"+os.Getenv("PATH"))
	gives(t, cacheOf(t, Options{KeepEnv: []string{"WANTED"}}, `command:sh -c 'cat; echo $OTHER_TOKEN $WANTED $PWD $PATH'`), "a", "yes / "+systemPath)
	for body, want := range map[string]string{"echo s3cret; echo s3cret >&2; exit 3": "exit status 3", "yes s3cret": "1 MiB", "true": "empty"} {
		program, _ := script(t, body)
		fails(t, cacheOf(t, Options{}, "command:"+program), "a", want)
	}
	fails(t, cacheOf(t, Options{}, "command:no-such-program"), "a", "full path")

	// The deadline also ends what the program started.
	program, dir := script(t, "flock lock sleep 300; true")
	fails(t, cacheOf(t, Options{Timeout: 200 * time.Millisecond}, "command:"+program), "a", "no answer within 200ms")
	gives(t, cacheOf(t, Options{}, "command:flock "+dir+"/lock echo free"), "a", "free")
	_ = os.Chmod(program, 0o720)
	fails(t, cacheOf(t, Options{}, "command:"+program), "a", "chmod go-w")
}

func TestExecJSON(t *testing.T) {
	program, dir := script(t, "cat reply")
	v := cacheOf(t, Options{}, "exec-json:"+program, "exec-json:"+program+" | .k", "exec-json:"+dir+"/link")
	_ = os.Symlink(program, dir+"/link")
	fails(t, v, "c", "symbolic link")
	for _, bad := range []string{"s3cret", `{"value": "s3cret", "expires_at": "s3cret"}`} {
		write(t, dir+"/reply", bad)
		fails(t, v, "a", "must print JSON")
	}
	write(t, dir+"/reply", `{"value": "{\"k\": \"inner\"}"}`)
	gives(t, v, "b", "inner")
	write(t, dir+"/reply", `{"value": "lasting", "expires_at": "2999-01-01T00:00:00+02:00"}`)
	gives(t, v, "a", "lasting")
	write(t, dir+"/reply", `{"value": "next"}`)
	gives(t, v, "a", "lasting")
}

func TestStoreOfVersion1(t *testing.T) {
	dir := t.TempDir()
	write(t, storePath(dir), read("testdata/v1/store.age"))
	key := read(write(t, keyPath(dir), read("testdata/v1/store.key")))
	v := cacheOf(t, Options{StoreDir: dir}, "store:token")
	gives(t, v, "a", "made-up-value")
	// Writes of the same size within one tick of the file system's clock.
	for i := range 10 {
		if err := (Store{Dir: dir}).Set(t.Context(), "token", fmt.Sprint("value-", i)); err != nil {
			t.Fatal(err)
		}
		gives(t, v, "a", fmt.Sprint("value-", i))
	}
	newer, _ := encrypt(`{"version": 2, "secrets": []}`, parseKey(key).Recipient())
	write(t, storePath(dir), newer)
	fails(t, v, "a", "upgrade")
	if err := (Store{Dir: dir}).Set(t.Context(), "token", "x"); err == nil || !strings.Contains(err.Error(), "upgrade") || read(storePath(dir)) != newer {
		t.Errorf("a newer store was not left alone: %v", err)
	}
}

func TestTheCacheIsKeyedBySourceAndOutlivesAReload(t *testing.T) {
	program, dir := script(t, "cat value")
	source := func(arguments string) Source {
		s, err := Parse("command:"+program+arguments, Options{CacheTTL: new(time.Hour)})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	v := new(Cache)
	defer v.Close()
	write(t, dir+"/value", "first")
	v.Configure(map[string]Source{"a": source("")})
	gives(t, v, "a", "first")
	write(t, dir+"/value", "second")
	v.Configure(map[string]Source{"renamed": source(""), "a": source(" other")})
	gives(t, v, "renamed", "first")
	gives(t, v, "a", "second")
}
