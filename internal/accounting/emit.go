package accounting

import (
	"fmt"
	"sync"
	"time"
)

// DefaultReserve is how many distinct keys of a family one site may hold unsealed.
const DefaultReserve = 250_000

const millisPerDay = 24 * 60 * 60 * 1000

// Day returns the number under which the downloads of an instant are kept.
func Day(t time.Time) int64 { return t.UnixMilli() / millisPerDay }

// DayTime returns the first instant of a [Day].
func DayTime(day int64) time.Time { return time.UnixMilli(day * millisPerDay).UTC() }

// Download is one delivered file.
type Download struct {
	NamespaceID  int64
	RepositoryID int64
	VersionID    int64
	// ThroughID is the virtual repository that was asked, if one was.
	ThroughID int64
}

// Site books the downloads of one format, within a reserve of its own.
type Site struct {
	repositories *emitter
	versions     *emitter
}

// Site adds an emit site. Call it before [Ledger.Run].
func (l *Ledger) Site() *Site {
	return &Site{l.lanes[RepoDownloads].newEmitter(), l.lanes[VersionDownloads].newEmitter()}
}

// Book counts one download. It does no I/O, and never fails its caller.
func (s *Site) Book(d Download) {
	now := time.Now()
	s.repositories.emit(Key{d.NamespaceID, d.RepositoryID}, 1)
	if d.ThroughID != 0 {
		s.repositories.emit(Key{d.NamespaceID, d.ThroughID}, 1)
	}
	s.versions.emit(Key{d.VersionID, Day(now)}, 1, now.UnixMilli(), now.UnixMilli())
}

// Touch notes that a client used a version without downloading it.
func (l *Ledger) Touch(versionID int64) {
	now := time.Now()
	l.lastUse.emit(Key{versionID, Day(now)}, 0, 0, now.UnixMilli())
}

// emitter adds up what one site emits for one family.
type emitter struct {
	family  *Family
	reserve int
	meter   *meter

	mu    sync.Mutex
	tally tally
}

func (ln *lane) newEmitter() *emitter {
	e := &emitter{family: ln.Family, reserve: ln.reserve, meter: ln.meter, tally: tally{}}
	ln.emitters = append(ln.emitters, e)
	return e
}

func (e *emitter) emit(key Key, amounts ...int64) {
	outcome := dropped
	defer func() {
		if cause := recover(); cause != nil {
			outcome = panicked
			e.meter.warn(emitPanicked, fmt.Errorf("%v", cause))
		}
		e.meter.emits(outcome, amounts)
	}()
	switch err := e.family.check(key, amounts); {
	case err != nil:
		e.meter.warn(emitInvalid, err)
	case !e.add(key, amounts):
		e.meter.warn(emitShed, nil)
	default:
		outcome = emitted
	}
}

func (e *emitter) add(key Key, amounts []int64) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.tally) >= e.reserve && e.tally[key] == nil {
		return false
	}
	e.tally.add(e.family, key, amounts)
	return true
}

// take empties the emitter.
func (e *emitter) take() tally {
	e.mu.Lock()
	defer e.mu.Unlock()
	taken := e.tally
	e.tally = tally{}
	return taken
}
