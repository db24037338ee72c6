package auth

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/larder-registry/larder/internal/audit"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/names"
	"github.com/larder-registry/larder/internal/paging"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// User is an account.
type User struct {
	Name          string    `json:"name"`
	Administrator bool      `json:"administrator" doc:"Whether the user administers the whole instance."`
	Disabled      bool      `json:"disabled"`
	HasPassword   bool      `json:"has_password"`
	CreatedAt     time.Time `json:"created_at"`
}

// NewUser asks for an account.
type NewUser struct {
	Name          string `json:"name"`
	Password      string `json:"password,omitempty" writeOnly:"true" doc:"Without one, the user signs in with tokens only."`
	Administrator bool   `json:"administrator,omitempty"`
}

// UserChange changes the fields that are set.
type UserChange struct {
	Password        *string `json:"password,omitempty" writeOnly:"true"`
	CurrentPassword string  `json:"current_password,omitempty" writeOnly:"true" doc:"Needed to change your own password, unless you are an instance administrator."`
	Administrator   *bool   `json:"administrator,omitempty"`
	Disabled        *bool   `json:"disabled,omitempty"`
}

func userOf(row db.User) User {
	return User{Name: row.Name, Administrator: row.Administrator, Disabled: row.Disabled, HasPassword: row.PasswordHash != "", CreatedAt: row.CreatedAt.Time()}
}

func findUser(ctx context.Context, q *db.Queries, name string) (db.User, error) {
	name, err := names.User.Parse(name)
	if err != nil {
		return db.User{}, err
	}
	user, err := q.UserByName(ctx, name)
	if store.IsMissing(err) {
		return user, fault.NotFound.Errorf("there is no user %s", name)
	}
	return user, err
}

// CreateUser adds an account. A name in use fails with [fault.Conflict].
func (s *Service) CreateUser(ctx context.Context, by *Principal, spec NewUser) (_ User, err error) {
	if err := by.NeedAdministrator("create users"); err != nil {
		return User{}, err
	}
	row := db.InsertUserParams{ID: s.store.NewID(), Administrator: spec.Administrator, CreatedAt: db.Now()}
	if row.Name, err = names.User.Parse(spec.Name); err != nil {
		return User{}, err
	}
	if spec.Password != "" {
		if row.PasswordHash, err = hashPassword(spec.Password); err != nil {
			return User{}, err
		}
	}
	err = s.store.Write(ctx, func(ctx context.Context, q *db.Queries) error {
		switch added, err := q.InsertUser(ctx, row); {
		case err != nil:
			return err
		case added == 0:
			return fault.Conflict.Errorf("the user %s already exists", row.Name)
		}
		return s.record(ctx, q, by.Actor(), audit.UserCreate, Place{}, row.Name, UserChange{Administrator: &spec.Administrator}.describe())
	})
	return User{Name: row.Name, Administrator: row.Administrator, HasPassword: row.PasswordHash != "", CreatedAt: row.CreatedAt.Time()}, err
}

// User returns the caller's own account or, to an administrator, anyone's.
func (s *Service) User(ctx context.Context, by *Principal, name string) (User, error) {
	row, err := s.accountFor(ctx, by, name, "see other users")
	return userOf(row), err
}

// accountFor finds the named account, which is the caller's own when name is
// empty. Any other takes an administrator.
func (s *Service) accountFor(ctx context.Context, by *Principal, name, action string) (db.User, error) {
	if name = names.Fold(name); name == "" {
		name = by.Name
	}
	if by.IsAnonymous() || name != by.Name {
		if err := by.NeedAdministrator(action); err != nil {
			return db.User{}, err
		}
	}
	return findUser(ctx, s.store.Read, name)
}

// Users lists the accounts by name.
func (s *Service) Users(ctx context.Context, by *Principal, page paging.Request) (paging.Page[User], error) {
	if err := by.NeedAdministrator("list users"); err != nil {
		return paging.Page[User]{}, err
	}
	return paging.List(page,
		func(after string, size int32) ([]db.User, error) {
			return s.store.Read.ListUsers(ctx, db.ListUsersParams{After: after, PageSize: size})
		},
		func(row db.User) (string, User, bool) { return row.Name, userOf(row), true })
}

// UpdateUser changes an account. People may change their own password, and
// everything else takes an administrator.
func (s *Service) UpdateUser(ctx context.Context, by *Principal, name string, change UserChange) (User, error) {
	user, err := s.accountFor(ctx, by, name, "change other users")
	if err != nil {
		return User{}, err
	}
	if err := s.checkUserChange(ctx, by, user, change); err != nil {
		return User{}, err
	}
	var hash string
	if change.Password != nil {
		if hash, err = hashPassword(*change.Password); err != nil {
			return User{}, err
		}
	}
	err = s.change(ctx, func(ctx context.Context, q *db.Queries) (err error) {
		user, err = q.UpdateUser(ctx, db.UpdateUserParams{
			ID: user.ID, PasswordHash: hash, Administrator: db.Maybe(change.Administrator), Disabled: db.Maybe(change.Disabled),
		})
		if err == nil && (user.Disabled || !user.Administrator) {
			// What an administrator's token made for others would now exceed it.
			err = q.DeleteTokensMadeForOthers(ctx, user.ID)
		}
		if err == nil && (user.Disabled || hash != "") {
			err = q.EndPassesOfUser(ctx, user.ID)
		}
		if err != nil {
			return err
		}
		return s.record(ctx, q, by.Actor(), audit.UserUpdate, Place{}, user.Name, change.describe())
	})
	return userOf(user), err
}

func (s *Service) checkUserChange(ctx context.Context, by *Principal, user db.User, change UserChange) error {
	demotes := change.Administrator != nil && !*change.Administrator || change.Disabled != nil && *change.Disabled
	switch {
	case by.IsAdministrator() && user.Name == adminName && demotes:
		return errAdminStays
	case by.IsAdministrator():
		return nil
	case change.Administrator != nil, change.Disabled != nil:
		return by.NeedAdministrator("change anything but a password")
	case user.PasswordHash == "" && by.MaySetFirstPassword():
		return nil
	}
	// A stolen token must not be enough to take the account. These guesses share
	// one address, so that they cannot use up the allowance for signing in.
	err := s.passwords.compare(ctx, guesser{user.Name, netip.IPv4Unspecified()}, user.PasswordHash, change.CurrentPassword)
	if errors.Is(err, fault.Unauthenticated) {
		return fault.Forbidden.Errorf("current_password is missing or wrong")
	}
	return err
}

// DeleteUser removes an account with its grants and tokens.
func (s *Service) DeleteUser(ctx context.Context, by *Principal, name string) error {
	if err := by.NeedAdministrator("delete users"); err != nil {
		return err
	}
	return s.change(ctx, func(ctx context.Context, q *db.Queries) error {
		user, err := findUser(ctx, q, name)
		if err != nil {
			return err
		}
		if user.Name == adminName {
			return errAdminStays
		}
		if err := s.record(ctx, q, by.Actor(), audit.UserDelete, Place{}, user.Name, ""); err != nil {
			return err
		}
		return q.DeleteUser(ctx, user.ID)
	})
}
