package cache

import (
	"sync/atomic"
	"time"
)

// sharedLifetime bounds how long another node's change can go unseen. It needs
// no message from that node, so it holds through any outage.
const sharedLifetime = time.Second

// Epoch stamps things that change rarely and are read on every request.
type Epoch struct {
	shared  bool
	began   time.Time
	changes atomic.Int64
}

// NewEpoch returns an epoch. A shared one, whose source other nodes write as
// well, also moves on by itself every second.
func NewEpoch(shared bool) *Epoch {
	return &Epoch{shared: shared, began: time.Now()}
}

// Advance outdates everything loaded so far. Call it after the commit.
func (e *Epoch) Advance() { e.changes.Add(1) }

// Stamp returns the present stamp.
func (e *Epoch) Stamp() Stamp {
	stamp := e.changes.Load()
	if e.shared {
		stamp += int64(time.Since(e.began) / sharedLifetime)
	}
	return Stamp(stamp)
}
