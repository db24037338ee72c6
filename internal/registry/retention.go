package registry

import (
	"context"
	"time"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/pattern"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/units"
)

// Retention says which versions a repository keeps. Any rule that matches keeps
// a version, and a kind of version for which no rule is set never expires.
type Retention struct {
	KeepLast       int            `json:"keep_last,omitzero" required:"false" minimum:"0" doc:"The last N releases of each package."`
	KeepUsedWithin units.Duration `json:"keep_used_within,omitzero" required:"false" doc:"Versions that were published, restored or read within this time. The only rule that a remote repository takes."`
	KeepMatching   pattern.List   `json:"keep_matching,omitempty" doc:"Versions whose name or tag matches one of these patterns."`

	KeepSnapshots   int            `json:"keep_snapshots,omitzero" required:"false" minimum:"0" doc:"The last N builds of each Maven snapshot. Without it, builds never expire."`
	KeepUntaggedFor units.Duration `json:"keep_untagged_for,omitzero" required:"false" doc:"Untagged manifests that were used within this time. Without it, they never expire."`
}

// IsZero reports whether there is no rule at all.
func (r Retention) IsZero() bool {
	return !r.ExpiresReleases() && r.KeepSnapshots == 0 && r.KeepUntaggedFor == 0
}

// ExpiresReleases reports whether there is a rule for releases.
func (r Retention) ExpiresReleases() bool {
	return r.KeepLast > 0 || r.KeepUsedWithin > 0 || len(r.KeepMatching) > 0
}

func (r *Retention) clean(kind Kind) (err error) {
	if r.KeepMatching, err = r.KeepMatching.Clean("retention.keep_matching"); err != nil {
		return err
	}
	others := *r
	others.KeepUsedWithin = 0
	switch {
	case r.KeepLast < 0, r.KeepSnapshots < 0:
		return fault.Invalid.Errorf("a retention rule cannot keep a negative number of versions")
	case kind == Remote && !others.IsZero():
		return fault.Invalid.Errorf("a remote repository evicts by retention.keep_used_within and remote.max_size_bytes, and takes no other retention rule")
	case kind == Virtual && !r.IsZero():
		return fault.Invalid.Errorf("a virtual repository holds nothing; set retention on its members")
	}
	return nil
}

// CleanRetention checks rules as saving them in the repository would.
func (rd *Reader) CleanRetention(rules *Retention) error { return rules.clean(rd.repo.kind) }

// Suppose has [Steward.Foresee] go by other rules than the saved ones.
func (s *Steward) Suppose(rules Retention) {
	s.Settings.Retention, s.writer.repo.settings.Retention = rules, rules
}

// Holding is a live version, as retention sees it.
type Holding struct {
	// ID orders the versions that came in one instant.
	ID     int64
	Name   string
	Series string
	Tags   []string
	// Untagged is set where versions go by their tags, on one that has none.
	Untagged bool
	// Pinned versions have an immutable tag.
	Pinned bool
	// Attachment is set on a version that is about another, whether or not that is there.
	Attachment bool
	// Keeps is the versions that it needs or has attached.
	Keeps []*Holding

	// PublishedAt also moves when a version that goes by its tags gets one.
	PublishedAt time.Time
	RestoredAt  time.Time
	// UsedAt is the last of its publication, its restoration and its reads.
	UsedAt time.Time
}

// Chooser picks the versions of one package that expire. With a version, it
// must pick all that keep it.
type Chooser func(Retention, []*Holding) []*Holding

// Foresee returns what [Steward.Expire] would do, and changes nothing.
func (s *Steward) Foresee(ctx context.Context, pkg string, choose Chooser) (expired []*Holding, _ error) {
	err := s.writer.reg.store.Snapshot(ctx, func(ctx context.Context, q *db.Queries) error {
		row, err := q.PackageByName(ctx, db.PackageByNameParams{RepositoryID: s.RepositoryID, Name: pkg})
		if err == nil {
			expired, err = s.writer.repo.expiring(ctx, q, row.ID, choose)
		}
		return err
	})
	if store.IsMissing(err) {
		err = nil
	}
	return expired, err
}

// Expire puts in the trash what choose picks. It asks under the package's lock
// and with the settings of that moment, so no publish or new rule is overlooked.
// The versions go in one transaction, and so can be restored as one deletion.
func (s *Steward) Expire(ctx context.Context, pkg string, choose Chooser) (expired []*Holding, _ error) {
	err := s.writer.Change(ctx, pkg, func(ctx context.Context, c *Change) error {
		expired = nil
		row, err := c.q.RepositoryWithNamespace(ctx, s.RepositoryID)
		if err != nil || row.Repository.DeletedAt != 0 {
			return err
		}
		repo, err := s.writer.reg.parseRepository(row.Namespace, row.Repository)
		if err != nil {
			return err
		}
		if expired, err = repo.expiring(ctx, c.q, c.row.ID, choose); err != nil {
			return err
		}
		along := map[*Holding]bool{}
		for _, version := range expired {
			for _, kept := range version.Keeps {
				along[kept] = true
			}
		}
		for _, version := range expired {
			if err := c.trash(ctx, &db.Version{ID: version.ID, Name: version.Name}, along[version]); err != nil {
				return err
			}
		}
		return nil
	})
	return expired, err
}

func (repo *repository) expiring(ctx context.Context, q *db.Queries, packageID int64, choose Chooser) ([]*Holding, error) {
	holdings, err := repo.holdings(ctx, q, packageID)
	if err != nil {
		return nil, err
	}
	return choose(repo.settings.Retention, holdings), nil
}

func (repo *repository) holdings(ctx context.Context, q *db.Queries, packageID int64) ([]*Holding, error) {
	rows, err := q.VersionUses(ctx, packageID)
	if err != nil {
		return nil, err
	}
	tags, err := q.PackageTags(ctx, packageID)
	if err != nil {
		return nil, err
	}
	tagsOf := map[int64][]db.PackageTagsRow{}
	for _, tag := range tags {
		tagsOf[tag.VersionID] = append(tagsOf[tag.VersionID], tag)
	}

	holdings := make([]*Holding, len(rows))
	for i, row := range rows {
		h := &Holding{Name: row.Name, Series: row.Series, RestoredAt: row.RestoredAt.Time(), ID: row.ID}
		published := row.CreatedAt
		for _, tag := range tagsOf[row.ID] {
			_, immutable := repo.settings.ImmutableTags.Match(tag.Name)
			h.Tags, h.Pinned = append(h.Tags, tag.Name), h.Pinned || immutable
			if repo.format.TagsNameVersions {
				published = max(published, tag.UpdatedAt)
			}
		}
		h.Untagged = repo.format.TagsNameVersions && len(h.Tags) == 0
		h.PublishedAt, h.UsedAt = published.Time(), max(published, row.RestoredAt, db.Time(row.LastUsed)).Time()
		holdings[i] = h
	}
	return holdings, linkHoldings(ctx, q, packageID, holdings)
}

func linkHoldings(ctx context.Context, q *db.Queries, packageID int64, holdings []*Holding) error {
	byID, byName := make(map[int64]*Holding, len(holdings)), make(map[string]*Holding, len(holdings))
	for _, h := range holdings {
		byID[h.ID], byName[h.Name] = h, h
	}
	link := func(keeper, kept *Holding) {
		if keeper != nil && kept != nil { // Either may be in the trash.
			keeper.Keeps = append(keeper.Keeps, kept)
		}
	}
	needs, err := q.VersionLinks(ctx, packageID)
	if err != nil {
		return err
	}
	for _, need := range needs {
		link(byID[need.KeeperID], byID[need.KeptID])
	}
	attachments, err := q.Attachments(ctx, packageID)
	for _, edge := range attachments {
		if attachment := byID[edge.VersionID]; attachment != nil {
			attachment.Attachment = true
			link(byName[edge.Target], attachment)
		}
	}
	return err
}
