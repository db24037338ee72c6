package accounting

import (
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
func (l *Ledger) Site(name string) *Site {
	return &Site{l.newEmitter(name, RepoDownloads), l.newEmitter(name, VersionDownloads)}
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
	site    string
	family  *Family
	reserve int
	meter   *familyMeter

	mu    sync.Mutex
	tally tally
}

func (l *Ledger) newEmitter(site string, family *Family) *emitter {
	e := &emitter{site: site, family: family, reserve: l.options.Reserve, meter: l.meters[family], tally: tally{}}
	l.emitters = append(l.emitters, e)
	return e
}

func (e *emitter) emit(key Key, amounts ...int64) {
	if e.family.check(key, amounts) == nil && e.add(key, amounts) {
		e.meter.emits(emitted, amounts)
	} else {
		e.meter.emits(dropped, amounts)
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
