package registry

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/upstream"
)

// Where tags name versions, a rule about a tag is about every version that the
// tag has been seen on, under whichever name that is asked for.

// loadTags tells a policy that has any rule what a source's tags have stood for.
func (reg *Registry) loadTags(ctx context.Context, src source, pol *policy) error {
	if !src.repo.format.TagsNameVersions || pol.admitsAll() {
		return nil
	}
	rows, err := reg.store.Read.TagHistories(ctx, db.TagHistoriesParams{RepositoryID: src.repo.id, Package: src.key.name})
	pol.tagsOn, pol.history = map[string][]string{}, map[string][]Version{}
	for _, row := range rows {
		pol.tagsOn[row.Version] = append(pol.tagsOn[row.Version], row.Tag)
		pol.history[row.Tag] = append(pol.history[row.Tag], Version{Name: row.Version, PublishedAt: row.FirstSeen.Time()})
	}
	return err
}

// admitTag is [policy.admit] for a tag in a list. One that nobody has asked for
// is admitted, since only asking tells what it stands for.
func (pol *policy) admitTag(tag string) (allowedAt time.Time, refusal error) {
	if err := pol.block(tag); err != nil {
		return allowedAt, err
	}
	for _, version := range pol.history[tag] {
		var at time.Time
		if at, refusal = pol.admit(version); refusal == nil {
			return time.Time{}, nil
		}
		allowedAt = sooner(allowedAt, at)
	}
	return allowedAt, refusal
}

// resolveBlockedTags has a remote source see the tags that rules name in full,
// and the versions below them. Only a patient caller waits for a slow upstream.
func (p *Package) resolveBlockedTags(ctx context.Context, index int, pol *policy, patient bool) error {
	src := &p.sources[index]
	if !src.repo.format.TagsNameVersions || len(pol.blocked) == 0 {
		return nil
	}
	asking := ctx
	if !patient {
		from, err := p.reg.endpoint(src.repo)
		if err != nil || from.Down() {
			return err
		}
		var cancel context.CancelFunc
		asking, cancel = context.WithTimeout(ctx, upstream.StaleWait)
		defer cancel()
	}
	var failure error
	for _, r := range pol.blocked {
		if strings.Contains(r.version, "*") {
			continue
		}
		if err := p.reg.resolveTag(asking, *src, r.version); err != nil && !errors.Is(err, errAbsent) && !errors.Is(err, errWasAbsent) {
			failure = err
		}
	}
	// What has just been seen is not in what was cached under the old stamp.
	stamp, err := p.reg.stamps.read(ctx, src.repo, src.key)
	if err != nil && !errors.Is(err, errReconfigured) {
		return err
	}
	src.stamp = stamp
	return failure
}

func (reg *Registry) resolveTag(ctx context.Context, src source, tag string) error {
	topic := Topic{Tag: tag}
	doc, err := reg.document(ctx, src, topic, src.repo.remote.ttl())
	if err != nil {
		return err
	}
	contents, err := reg.parsed(ctx, src, topic, doc)
	if err != nil {
		return err
	}
	// Caching a version sights its children.
	file, err := reg.remoteFile(ctx, src, src.repo.format.VersionPath(contents.Tags[0].Version))
	if err == nil {
		_, err = file.stored(ctx)
	}
	return err
}

// resolveBeforeServing fails if a file might be that of a blocked tag, unless
// the source can answer for the file from what it has kept.
func (p *Package) resolveBeforeServing(ctx context.Context, index int, pol *policy, path string) error {
	src := p.sources[index]
	if src.repo.kind != Remote || !src.repo.format.TagsNameVersions {
		return nil
	}
	_, err := p.reg.storedFile(ctx, src, path)
	unknown := errors.Is(err, errAbsent)
	if unknown {
		miss, err := p.reg.keptMiss(ctx, fileKey(src, path))
		if err != nil {
			return err
		}
		unknown = miss == nil
	}
	if err := p.resolveBlockedTags(ctx, index, pol, unknown); unknown {
		return err
	}
	return nil
}
