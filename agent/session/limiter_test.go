package session

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestALimiterRefusesUntilARelease(t *testing.T) {
	l := mebibytes(2, "all %d MiB are taken")
	release, err := l.TryAcquire(2 << 20)
	if _, over := l.TryAcquire(1); err != nil || !errors.Is(over, ErrBusy) || !strings.Contains(over.Error(), "all 2 MiB") {
		t.Fatalf("got %v, then %v", err, over)
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.Acquire(gone, 1); !errors.Is(err, ErrBusy) {
		t.Errorf("a caller that has gone got %v", err)
	}
	go release()
	if _, err := l.Acquire(t.Context(), 2<<20); err != nil {
		t.Error(err)
	}
}

func TestARateComesBackWithTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLogLimiter()
		l.Resize(1000)
		l.Add(1500)
		for _, want := range []error{ErrBusy, nil} {
			time.Sleep(45 * time.Minute)
			if _, err := l.TryAcquire(0); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}
