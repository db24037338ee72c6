package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

// A story is the writes in the life of one version: it is published, gains a
// second address, and may be deleted.
type story struct {
	parcel
	// listedAs is how the listing names the version, and alias its second address.
	listedAs, alias string
	steps           []func(context.Context, rig.Client) error
	// acknowledged counts the steps that have succeeded.
	acknowledged int
}

// A sight is what clients see of a story.
type sight struct{ Fetched, Listed, Aliased bool }

// sights holds what is to be seen after each number of steps.
var sights = []sight{{}, {Fetched: true, Listed: true}, {Fetched: true, Listed: true, Aliased: true}, {}}

func newStory(n int) *story {
	s := &story{parcel: newParcel(n), listedAs: fmt.Sprintf(`"1.0.%d"`, n)}
	main, tag := s.files[len(s.files)-1], fmt.Sprint("tag", n)
	var aliasing parcelFile
	switch s.format {
	case "npm":
		s.alias, aliasing = s.listing+"/"+tag, parcelFile{"/-/package/" + s.pkg + "/dist-tags/" + tag, []byte(s.listedAs)}
	case "maven":
		s.listedAs, s.alias = "<version>"+s.version+"<", strings.TrimSuffix(main.path, "jar")+"pom"
		aliasing = parcelFile{s.alias, []byte("<project>" + tag + "</project>")}
	default:
		s.alias = path.Dir(main.path) + "/" + tag
		aliasing = parcelFile{s.alias, main.content}
	}
	s.steps = append(s.steps,
		func(ctx context.Context, c rig.Client) error { return s.publish(ctx, c, s.home()) },
		func(ctx context.Context, c rig.Client) error {
			_, err := c.Do(ctx, http.MethodPut, s.home()+aliasing.path, bytes.NewReader(aliasing.content))
			return err
		})
	if n%5 == 0 {
		s.steps = append(s.steps, func(ctx context.Context, c rig.Client) error {
			which := url.Values{"package": {s.pkg}, "version": {s.version}}.Encode()
			return unlessAbsent(c.API(ctx, http.MethodDelete, "/namespaces/main/repositories/"+firstRepositories[s.format]+"/versions?"+which, nil, nil))
		})
	}
	return s
}

func unlessAbsent(err error) error {
	if refusal, ok := errors.AsType[*rig.StatusError](err); ok && refusal.Status == http.StatusNotFound {
		return nil
	}
	return err
}

// tell takes the steps that are left, up to the first that fails.
func (s *story) tell(ctx context.Context, c rig.Client) error {
	for ; s.acknowledged < len(s.steps); s.acknowledged++ {
		if err := s.steps[s.acknowledged](ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// look fails the test on a wrong byte, and on any refusal but a 404.
func (s *story) look(t *testing.T, c rig.Client) sight {
	t.Helper()
	fetchErr := s.fetch(t.Context(), c, s.home())
	listing, listErr := c.Get(t.Context(), s.home()+s.listing)
	_, aliasErr := c.Get(t.Context(), s.home()+s.alias)
	require.NoError(t, errors.Join(unlessAbsent(fetchErr), unlessAbsent(listErr), unlessAbsent(aliasErr)))
	return sight{fetchErr == nil, bytes.Contains(listing, []byte(s.listedAs)), aliasErr == nil}
}

// requireAsAcknowledged asserts that clients see the steps that succeeded, and no other.
func (s *story) requireAsAcknowledged(t *testing.T, c rig.Client) {
	t.Helper()
	require.Equal(t, sights[s.acknowledged], s.look(t, c), "%s %s after %d steps", s.format, s.listedAs, s.acknowledged)
}

// requireSound asserts that verification finds no damage and a recount no drift. It returns how many blobs are in use.
func requireSound(t *testing.T, admin rig.Client) int {
	t.Helper()
	var report struct {
		Blobs           int
		Problems, Drift []jsontext.Value
	}
	for _, task := range []string{"drain", "reconcile", "verify"} {
		require.NoError(t, admin.API(t.Context(), http.MethodPost, "/admin/"+task, nil, &report))
	}
	require.Empty(t, report.Problems)
	require.Empty(t, report.Drift)
	return report.Blobs
}
