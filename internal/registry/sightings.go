package registry

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/upstream"
)

// A sighting is the earliest time at which a version is known to have existed
// upstream. It gives an age to versions that their listing does not date.

const parallelDateRequests = 8

// errUndated comes with sightings of which some may be later than need be. Those
// versions stay too young, which is safe, until the upstream is asked again.
var errUndated = errors.New("the upstream did not date every version")

type sightings map[string]time.Time

// earliest ignores zero times, and is never in the future.
func earliest(times ...time.Time) time.Time {
	first := time.Now()
	for _, t := range times {
		if !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}

func (c *Change) sight(ctx context.Context, topic string, seen sightings) error {
	if len(seen) == 0 {
		return nil
	}
	rows := make([][]string, 0, len(seen))
	for version, at := range seen {
		rows = append(rows, []string{version, strconv.FormatInt(at.UnixMilli(), 10)})
	}
	table, err := db.Table(rows)
	if err != nil {
		return err
	}
	return c.q.RecordSightings(ctx, db.RecordSightingsParams{PackageID: c.row.ID, Topic: topic, Sightings: table})
}

// sightListed records a document's sightings. A tag's own are in the order of
// its moves, back as well as forth, so the first ones are kept apart from them.
func (c *Change) sightListed(ctx context.Context, topic Topic, contents *Contents, seen sightings) error {
	if topic.Tag == "" || !undated(contents.Versions[0]) {
		return c.sight(ctx, topic.key(), seen)
	}
	if err := c.sight(ctx, "under a tag", seen); err != nil {
		return err
	}
	return c.q.RecordTagMove(ctx, db.RecordTagMoveParams{PackageID: c.row.ID, Topic: topic.key(), Version: contents.Versions[0].Name, SeenAt: c.now})
}

// sighted returns when a version was first seen, or zero.
func (reg *Registry) sighted(ctx context.Context, key packageKey, version string) (time.Time, error) {
	at, err := reg.store.Read.FirstSighting(ctx, db.FirstSightingParams{RepositoryID: key.repositoryID, Package: key.name, Version: version})
	return db.Time(at).Time(), err
}

func (reg *Registry) topicSightings(ctx context.Context, key packageKey, topic Topic) ([]db.TopicSightingsRow, sightings, error) {
	rows, err := reg.store.Read.TopicSightings(ctx, db.TopicSightingsParams{RepositoryID: key.repositoryID, Package: key.name, Topic: topic.key()})
	seen := make(sightings, len(rows))
	for _, row := range rows {
		seen[row.Version] = db.Time(row.FirstSeen).Time()
	}
	return rows, seen, err
}

func undated(v Version) bool { return v.PublishedAt.IsZero() }

// dateVersions returns the sightings that a new document adds or improves.
func (reg *Registry) dateVersions(ctx context.Context, src source, from *upstream.Endpoint, topic Topic, contents *Contents) (sightings, error) {
	if !slices.ContainsFunc(contents.Versions, undated) {
		return nil, nil
	}
	_, before, err := reg.topicSightings(ctx, src.key, topic)
	if err != nil {
		return nil, err
	}

	var (
		mu       sync.Mutex
		requests errgroup.Group
		seen     = sightings{}
	)
	requests.SetLimit(parallelDateRequests)
	note := func(version string, at time.Time) {
		mu.Lock()
		defer mu.Unlock()
		if known, ok := before[version]; !ok || at.Before(known) {
			seen[version] = at
		}
	}
	ask, minAge := src.repo.format.Pull.ReleasedAt, time.Duration(src.repo.remote.MinReleaseAge)
	for _, version := range contents.Versions {
		switch bound := earliest(before[version.Name], contents.UpdatedAt); {
		case !undated(version):
		case ask == nil || time.Since(bound) >= minAge:
			note(version.Name, bound)
		default:
			requests.Go(func() error {
				released, err := ask(ctx, from, src.key.name, version)
				note(version.Name, earliest(bound, released))
				if err != nil && !errors.Is(err, fault.NotFound) {
					return errUndated
				}
				return nil
			})
		}
	}
	return seen, requests.Wait()
}

// addSightings dates a document's versions. To a tag's, it adds those that the
// tag pointed at before, oldest first, for the tag to fall back on.
func (reg *Registry) addSightings(ctx context.Context, src source, topic Topic, contents *Contents) error {
	if !slices.ContainsFunc(contents.Versions, undated) {
		return nil
	}
	history, seen, err := reg.topicSightings(ctx, src.key, topic)
	if err != nil {
		return err
	}
	if topic.Tag != "" {
		var earlier []Version
		for _, row := range history {
			if row.Version != contents.Versions[0].Name {
				earlier = append(earlier, Version{Name: row.Version})
			}
		}
		contents.Versions = append(earlier, contents.Versions...)
	}
	for i, version := range contents.Versions {
		if undated(version) {
			contents.Versions[i].PublishedAt = earliest(seen[version.Name])
		}
	}
	return nil
}
