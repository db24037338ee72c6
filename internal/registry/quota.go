package registry

import (
	"context"
	"io"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/units"
)

// A quota is checked before an upload and while it streams, to refuse early,
// and in the commit, which alone is exact. Filling a cache is never refused:
// builds go on, and eviction makes the room afterwards.

// trialBytes may arrive whatever the quota, since only their hash tells whether
// the namespace has them already, in which case they cost nothing.
const trialBytes = 4 << 20

// hasQuota runs no SQL while it is warm.
func (w *Writer) hasQuota(ctx context.Context) (bool, error) {
	if w.repo.kind != Hosted {
		return false, nil
	}
	quota, err := w.reg.quotas.Get(ctx, w.repo.namespaceID, w.reg.epoch.Stamp(), func(ctx context.Context) (int64, error) {
		return w.reg.store.Read.NamespaceQuota(ctx, w.repo.namespaceID)
	})
	return quota > 0, err
}

// allowance is a namespace's use and quota at one moment. The zero value allows anything.
type allowance struct {
	accounting.Use
	namespace string
}

func (a allowance) check(size int64) error {
	if a.Quota == 0 || size <= a.Quota-a.Bytes {
		return nil
	}
	return fault.TooLarge.Errorf("the namespace %s uses %s of its quota of %s (%d of %d bytes), which leaves no room for this upload; deleted content counts until it is collected",
		a.namespace, units.Bytes(a.Bytes), units.Bytes(a.Quota), a.Bytes, a.Quota)
}

func (w *Writer) allowance(ctx context.Context, q *db.Queries) (allowance, error) {
	use, err := accounting.NamespaceUse(ctx, q, w.repo.namespaceID)
	return allowance{use, w.repo.address.Namespace}, err
}

// Expect refuses, with [fault.TooLarge], an upload that cannot fit in the quota,
// before any of it is read. size may be negative and sha256 empty, for unknown.
func (w *Writer) Expect(ctx context.Context, size int64, sha256 string) error {
	limited, err := w.hasQuota(ctx)
	if err != nil || !limited {
		return err
	}
	q := w.reg.store.Read
	if sha256 != "" {
		if w.expectsHeld, err = q.HoldsBlob(ctx, db.HoldsBlobParams{NamespaceID: w.repo.namespaceID, SHA256: sha256}); err != nil || w.expectsHeld {
			return err
		}
	} else if size <= trialBytes {
		return nil
	}
	room, err := w.allowance(ctx, q)
	if err != nil {
		return err
	}
	return room.check(size)
}

// Expect is [Writer.Expect] for the upload, with more bytes to come.
func (u *Upload) Expect(ctx context.Context, more int64, sha256 string) error {
	return u.writer.Expect(ctx, u.Size+max(more, 0), sha256)
}

// metered fails once an upload, of which some bytes came earlier, has outgrown the quota.
func (w *Writer) metered(ctx context.Context, body io.Reader, earlier int64) io.Reader {
	if w.expectsHeld {
		return body
	}
	return &meteredReader{body: body, read: earlier, due: trialBytes, check: func(size int64) error { return w.Expect(ctx, size, "") }}
}

// meteredReader checks anew every few megabytes, since other uploads take room too.
type meteredReader struct {
	body      io.Reader
	read, due int64
	check     func(size int64) error
}

func (r *meteredReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if r.read += int64(n); r.read > r.due {
		r.due = r.read + trialBytes
		if refusal := r.check(r.read); refusal != nil {
			return 0, refusal
		}
	}
	return n, err
}

// checkQuota holds the namespace's lock to the commit, so that two uploads
// cannot both take the last of the room.
func (c *Change) checkQuota(ctx context.Context) error {
	if !c.limited || c.growth.NamespaceBytes <= 0 {
		return nil
	}
	if err := c.q.HoldNamespace(ctx, c.writer.repo.namespaceID); err != nil {
		return err
	}
	room, err := c.writer.allowance(ctx, c.q)
	if err != nil {
		return err
	}
	return room.check(c.growth.NamespaceBytes)
}
