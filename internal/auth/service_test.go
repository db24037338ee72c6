package auth

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/store"
)

func newService(t *testing.T) (*Service, *Principal, *http.Request) {
	t.Helper()
	st, err := store.Open(t.Context(), "", t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	s, r, secret := New(st, []byte("key")), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), newSecret()
	require.ErrorContains(t, s.Bootstrap(t.Context(), "short", nil), "at least 24")
	require.NoError(t, s.Bootstrap(t.Context(), secret, nil))
	admin, err := s.SignIn(r, "", secret)
	require.NoError(t, err)
	return s, admin, r
}

func TestRightPasswordIsHashedOnce(t *testing.T) {
	t.Parallel()
	s, admin, r := newService(t)
	_, err := s.CreateUser(t.Context(), admin, NewUser{Name: "paul", Password: "open sesame"})
	require.NoError(t, err)
	_, err = s.SignIn(r, "paul", "open sesame")
	require.NoError(t, err)

	close(s.passwords.hashers) // Another hash would panic.
	s.epoch.Advance()
	paul, err := s.SignIn(r, "paul", "open sesame")
	require.NoError(t, err)
	assert.Equal(t, "paul", paul.Name)
}

func TestTicketEndsWithItsToken(t *testing.T) {
	t.Parallel()
	s, admin, r := newService(t)
	ticket, _ := s.Ticket(admin, time.Hour)
	holder, err := s.SignIn(r, "", ticket)
	require.NoError(t, err)
	assert.Equal(t, Admin, holder.Role(Place{NamespaceID: 1}))
	assert.False(t, holder.IsAdministrator())
	_, err = s.CreateToken(t.Context(), holder, Place{}, NewToken{Name: "lasting"})
	assert.ErrorIs(t, err, fault.Unauthenticated, "a ticket leads to nothing lasting")

	forged, _ := New(s.store, []byte("another key")).Ticket(admin, time.Hour)
	_, err = s.SignIn(r, "", forged)
	assert.ErrorIs(t, err, fault.Unauthenticated)
	require.NoError(t, s.RevokeToken(t.Context(), admin, ID(admin.tokenID)))
	_, err = s.SignIn(r, "", ticket)
	assert.ErrorIs(t, err, fault.Unauthenticated)
}

func TestTokensMadeForOthersEndWithTheirMakersOffice(t *testing.T) {
	t.Parallel()
	s, admin, r := newService(t)
	mint := func(by *Principal, user string) string {
		token, err := s.CreateToken(t.Context(), by, Place{}, NewToken{Name: "test", User: user})
		require.NoError(t, err)
		return token.Secret
	}
	for name, change := range map[string]UserChange{"demoted": {Administrator: new(false)}, "disabled": {Disabled: new(true)}} {
		_, err := s.CreateUser(t.Context(), admin, NewUser{Name: name, Administrator: true})
		require.NoError(t, err)
		maker, err := s.SignIn(r, "", mint(admin, name))
		require.NoError(t, err)
		made := mint(maker, adminName)
		_, err = s.UpdateUser(t.Context(), admin, name, change)
		require.NoError(t, err)
		_, err = s.SignIn(r, "", made)
		assert.ErrorIs(t, err, fault.Unauthenticated, name)
	}
}
