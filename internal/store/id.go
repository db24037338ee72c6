package store

import (
	"sync"
	"time"
)

// An id is microseconds since idEpoch, followed by the node's number. Ids sort
// by age and need no round trip. They last until 2097.
const nodeBits = 12

var idEpoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

type idSource struct {
	node int64 // The database's count of starts, when this process began.

	mu   sync.Mutex
	last int64
}

// NewID returns an id that no node has used, greater than all that this process made before.
func (s *Store) NewID() int64 {
	s.ids.mu.Lock()
	defer s.ids.mu.Unlock()
	s.ids.last = max(s.ids.last+1, time.Since(idEpoch).Microseconds())
	return s.ids.last<<nodeBits | s.ids.node%(1<<nodeBits)
}

// IDTime returns when id was made.
func IDTime(id int64) time.Time {
	return idEpoch.Add(time.Duration(id>>nodeBits) * time.Microsecond)
}

// FirstID returns the lowest id that can be made at t.
func FirstID(t time.Time) int64 { return t.Sub(idEpoch).Microseconds() << nodeBits }
