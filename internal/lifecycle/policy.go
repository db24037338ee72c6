package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/larder-registry/larder/internal/registry"
)

// expired returns the versions of one package that no rule keeps, and that no
// kept version needs or has attached; the oldest first.
func expired(rules registry.Retention, versions []*registry.Holding, now time.Time) []*registry.Holding {
	versions = slices.Clone(versions)
	slices.SortStableFunc(versions, func(a, b *registry.Holding) int {
		return cmp.Or(b.PublishedAt.Compare(a.PublishedAt), cmp.Compare(b.ID, a.ID))
	})
	p := policy{Retention: rules, now: now, dependent: map[*registry.Holding]bool{}, places: map[string][]*registry.Holding{}}
	for _, version := range versions {
		for _, kept := range version.Keeps {
			p.dependent[kept] = true
		}
	}
	// Only releases and builds that stand alone take one of the last N places.
	for _, version := range versions {
		if !p.dependent[version] && !version.Untagged && !version.Attachment {
			p.places[version.Series] = append(p.places[version.Series], version)
		}
	}

	kept := map[*registry.Holding]bool{}
	var keep func(*registry.Holding)
	keep = func(version *registry.Holding) {
		if !kept[version] {
			kept[version] = true
			for _, companion := range version.Keeps {
				keep(companion)
			}
		}
	}
	for _, version := range versions {
		if p.keeps(version) {
			keep(version)
		}
	}
	versions = slices.DeleteFunc(versions, func(version *registry.Holding) bool { return kept[version] })
	slices.Reverse(versions)
	return versions
}

type policy struct {
	registry.Retention
	now time.Time
	// dependent marks the versions that another needs or has attached.
	dependent map[*registry.Holding]bool
	// places holds each series' builds, and under "" the releases; the newest first.
	places map[string][]*registry.Holding
}

// keeps reports whether a version stays in its own right.
func (p policy) keeps(v *registry.Holding) bool {
	switch {
	case v.Pinned, p.usedWithin(v, time.Duration(p.KeepUsedWithin)), p.matches(v):
		return true
	case p.dependent[v] && (v.Untagged || v.Attachment):
		return false // It stays as long as what it belongs to.
	case v.Untagged:
		return p.KeepUntaggedFor == 0 || p.usedWithin(v, time.Duration(p.KeepUntaggedFor))
	case v.Attachment:
		return true // Its subject may be in another repository.
	case v.Series != "":
		return p.KeepSnapshots == 0 || p.amongLast(v, p.KeepSnapshots)
	default:
		return !p.ExpiresReleases() || p.amongLast(v, p.KeepLast)
	}
}

func (p policy) usedWithin(v *registry.Holding, period time.Duration) bool {
	return period > 0 && p.now.Sub(v.UsedAt) < period
}

func (p policy) matches(v *registry.Holding) bool {
	return slices.ContainsFunc(append([]string{v.Name, v.Series}, v.Tags...), func(name string) bool {
		_, matched := p.KeepMatching.Match(name)
		return matched && name != ""
	})
}

// amongLast also holds for a version that was restored since the Nth newest came.
// That one takes no place, so restoring pushes nothing out.
func (p policy) amongLast(v *registry.Holding, n int) bool {
	places := p.places[v.Series]
	if n == 0 || len(places) < n {
		return n > 0
	}
	last := places[n-1]
	return cmp.Or(v.PublishedAt.Compare(last.PublishedAt), cmp.Compare(v.ID, last.ID)) >= 0 || !v.RestoredAt.Before(last.PublishedAt)
}
