package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/store/db"
)

// DamagedSuffix ends the key of a blob whose object is damaged. No object has
// such a key, so to every reader the blob is missing, and a push repairs it. The
// damaged copy stays until then, and is taken back if a later check finds it whole.
const DamagedSuffix = ".damaged"

// stepTime is how long one step of a verification goes on taking new blobs.
const stepTime = time.Second

// VerifyOptions let a client verify in steps, and show progress.
type VerifyOptions struct {
	Step   bool  `query:"step" doc:"Stop after about a second, and answer with next."`
	Cursor int64 `query:"cursor" doc:"The previous step's next."`
}

// Damage is a file that cannot be served.
type Damage struct {
	Namespace  string `json:"namespace"`
	Repository string `json:"repository"`
	Package    string `json:"package"`
	Version    string `json:"version,omitempty"`
	Path       string `json:"path"`
	SHA256     string `json:"sha256"`
	Problem    string `json:"problem"`
}

// VerifyReport tells what a verification, or one step of it, found.
type VerifyReport struct {
	Blobs      int64    `json:"blobs"`
	Bytes      int64    `json:"bytes"`
	TotalBytes int64    `json:"total_bytes,omitempty" doc:"What all steps will read. Only the first tells."`
	Problems   []Damage `json:"problems" doc:"By package. Pushing the same bytes again repairs a file."`
	Next       string   `json:"next,omitempty"`
}

// Verify hashes the object of every blob that a file names. What it finds
// damaged is not served from then on.
func (s *Service) Verify(ctx context.Context, options VerifyOptions) (report VerifyReport, err error) {
	report.Problems = []Damage{}
	if options.Cursor == 0 {
		if report.TotalBytes, err = s.Store.Read.UsedBytes(ctx); err != nil {
			return report, err
		}
	}
	defer func() { SortDamage(report.Problems) }()
	for after, began := options.Cursor, time.Now(); ; {
		page, err := s.Store.Read.UsedBlobs(ctx, db.UsedBlobsParams{After: after, PageSize: step})
		if err != nil || len(page) == 0 {
			return report, err
		}
		for _, row := range page {
			if options.Step && report.Blobs > 0 && time.Since(began) > stepTime {
				report.Next = fmt.Sprint(after)
				return report, nil
			}
			damage, err := s.verifyBlob(ctx, row)
			if err != nil {
				return report, err
			}
			report.Blobs, report.Bytes, after = report.Blobs+1, report.Bytes+row.SizeBytes, row.ID
			report.Problems = append(report.Problems, damage...)
		}
	}
}

// SortDamage orders problems by package.
func SortDamage(problems []Damage) {
	slices.SortFunc(problems, func(a, b Damage) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Package, b.Package), cmp.Compare(a.Path, b.Path))
	})
}

func (s *Service) verifyBlob(ctx context.Context, row db.UsedBlobsRow) ([]Damage, error) {
	key, setAside := strings.CutSuffix(row.ObjectKey, DamagedSuffix)
	found := blob.Check(ctx, s.Blobs, key, row.SizeBytes, row.SHA256)
	if ctx.Err() != nil || found == nil && !setAside {
		return nil, ctx.Err()
	}
	// Serving notices a wrong length by itself, and a failed read proves nothing.
	garbled, present := errors.Is(found, blob.ErrGarbled), row.ObjectKey
	if garbled {
		present = key + DamagedSuffix
	} else if found == nil {
		present = key
	}
	if present != row.ObjectKey {
		if err := s.rename(ctx, row, key, present); err != nil {
			return nil, err
		}
	}
	if found == nil {
		return nil, nil
	}

	// There are none if the blob has been repaired or collected meanwhile.
	files, err := s.Store.Read.FilesOfBlob(ctx, db.FilesOfBlobParams{ID: row.ID, ObjectKey: present})
	damage := make([]Damage, len(files))
	for i, file := range files {
		damage[i] = Damage{file.Namespace, file.Repository, file.Package, file.Version, file.Path, row.SHA256, found.Error()}
		s.problems.Inc()
		if garbled {
			err = errors.Join(err, s.outdate(ctx, file))
		}
	}
	return damage, err
}

func (s *Service) rename(ctx context.Context, row db.UsedBlobsRow, object, to string) error {
	return s.Store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		if _, err := q.ReplaceBlobObject(ctx, db.ReplaceBlobObjectParams{ID: row.ID, OldKey: row.ObjectKey, NewKey: to}); err != nil {
			return err
		}
		return q.ReclaimObject(ctx, object) // Collection deletes it once the blob has another.
	})
}

// outdate keeps nodes from serving a file by the key that they have cached.
func (s *Service) outdate(ctx context.Context, file db.FilesOfBlobRow) error {
	steward, err := s.Registry.Steward(ctx, file.RepositoryID, audit.Server)
	if err != nil {
		return err
	}
	return steward.Outdate(ctx, file.Package)
}
