package auth

import (
	"bytes"
	"context"
	"fmt"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

const (
	adminName           = "admin"
	minAdminTokenLength = 24
)

var errAdminStays = fault.Conflict.Errorf("the user admin is the way back in, so it stays an enabled administrator")

// Bootstrap makes sure that the user admin exists and has a token.
//
// A chosen token that differs from the last one replaces it in place, so the
// tokens made with it live on. Without a chosen one, Bootstrap generates a
// token if there is none, and gives it to keep before committing.
func (s *Service) Bootstrap(ctx context.Context, chosen string, keep func(generated string) error) error {
	chosen = CleanSecret(chosen)
	if chosen != "" && len(chosen) < minAdminTokenLength {
		return fmt.Errorf("the admin token has %d characters, and needs at least %d", len(chosen), minAdminTokenLength)
	}
	return s.change(ctx, func(ctx context.Context, q *db.Queries) error {
		instance, err := q.LockInstance(ctx)
		if err != nil {
			return err
		}
		if chosen != "" {
			if bytes.Equal(hashOf(chosen), instance.AdminTokenHash) {
				return nil // If it was revoked, it stays so.
			}
			return s.setAdminToken(ctx, q, instance.AdminTokenID, chosen)
		}
		if _, err := q.TokenByID(ctx, instance.AdminTokenID); !store.IsMissing(err) {
			return err
		}
		generated := newSecret()
		if err := s.setAdminToken(ctx, q, instance.AdminTokenID, generated); err != nil {
			return err
		}
		return keep(generated)
	})
}

func (s *Service) setAdminToken(ctx context.Context, q *db.Queries, id int64, secret string) error {
	hash := hashOf(secret)
	replaced, err := q.ReplaceTokenHash(ctx, db.ReplaceTokenHashParams{ID: id, Hash: hash})
	if err != nil {
		return err
	}
	if err := q.DeletePassesOfToken(ctx, db.Optional(id)); err != nil {
		return err
	}
	if replaced == 0 {
		if _, err := q.InsertUser(ctx, db.InsertUserParams{ID: s.store.NewID(), Name: adminName, Administrator: true, CreatedAt: db.Now()}); err != nil {
			return err
		}
		admin, err := q.UserByName(ctx, adminName)
		if err != nil {
			return err
		}
		id = s.store.NewID()
		if err := q.InsertToken(ctx, db.InsertTokenParams{ID: id, UserID: admin.ID, Name: "admin token", Hash: hash, CreatedAt: db.Now()}); err != nil {
			return err
		}
	}
	return q.SetAdminToken(ctx, db.SetAdminTokenParams{AdminTokenID: id, AdminTokenHash: hash})
}
