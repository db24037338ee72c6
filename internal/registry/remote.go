package registry

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/fault"
	"github.com/larder-registry/larder/internal/pattern"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/units"
	"github.com/larder-registry/larder/internal/upstream"
)

const (
	defaultMetadataTTL = units.Duration(5 * time.Minute)
	maxMissTTL         = time.Minute
	maxURL             = 2000
)

// RemoteSettings describe a remote repository's upstream, and what it keeps of it.
type RemoteSettings struct {
	URL string `json:"url" required:"false" doc:"The upstream's address. Changing it clears the credentials."`

	Username       *string `json:"username,omitzero" required:"false" writeOnly:"true"`
	Password       *string `json:"password,omitzero" required:"false" writeOnly:"true"`
	Token          *string `json:"token,omitzero" required:"false" writeOnly:"true" doc:"Sent as a Bearer token, in place of a password."`
	HasCredentials bool    `json:"has_credentials" readOnly:"true"`

	MetadataTTL         *units.Duration `json:"metadata_ttl" required:"false" doc:"How long listings and tags are used before the upstream is asked again; 5m by default."`
	MinReleaseAge       units.Duration  `json:"min_release_age" required:"false" doc:"Younger versions are neither listed nor served."`
	MinReleaseAgeExcept pattern.List    `json:"min_release_age_except,omitempty" doc:"NAME or NAME@VERSION patterns that may be of any age."`
	MaxSizeBytes        int64           `json:"max_size_bytes" required:"false" minimum:"0" doc:"The cache is evicted down to this, by last use; 0 for no limit."`
	Offline             bool            `json:"offline" required:"false" doc:"Serve what is cached, and never contact the upstream."`
}

func (s *RemoteSettings) ttl() time.Duration { return time.Duration(*s.MetadataTTL) }

func (s *RemoteSettings) missTTL() time.Duration { return min(s.ttl(), maxMissTTL) }

func (s *RemoteSettings) clean(format *Format) (err error) {
	address, err := url.Parse(strings.TrimRight(strings.TrimSpace(s.URL), "/"))
	switch {
	case err != nil, address.Scheme != "http" && address.Scheme != "https", address.Hostname() == "", len(s.URL) > maxURL:
		return fault.Invalid.Errorf("a remote repository needs remote.url, an address that begins with https:// or http://")
	case address.User != nil:
		return fault.Invalid.Errorf("remote.url must hold no credentials, since it is shown; use remote.username and remote.password")
	case address.RawQuery != "", address.Fragment != "":
		return fault.Invalid.Errorf("remote.url must have no query or fragment")
	}
	address.Host = strings.ToLower(address.Host)
	if format.Pull.CleanAddress != nil {
		format.Pull.CleanAddress(address)
	}
	s.URL, s.MetadataTTL = address.String(), cmp.Or(s.MetadataTTL, new(defaultMetadataTTL))
	s.MinReleaseAgeExcept, err = cleanRules(format, "remote.min_release_age_except", s.MinReleaseAgeExcept)
	return err
}

// endpoints keeps each upstream's tokens and health for as long as its repository is unchanged.
type endpoints struct {
	mu     sync.Mutex
	byRepo map[int64]revisedEndpoint
}

type revisedEndpoint struct {
	revision int64
	*upstream.Endpoint
}

func (reg *Registry) endpoint(repo *repository) (*upstream.Endpoint, error) {
	reg.endpoints.mu.Lock()
	defer reg.endpoints.mu.Unlock()
	if kept := reg.endpoints.byRepo[repo.id]; kept.revision >= repo.revision {
		return kept.Endpoint, nil
	}
	credentials, err := reg.vault.open(repo.remote.URL, repo.credentials)
	if err != nil {
		return nil, fault.BadGateway.Errorf("%s: %v", repo.address, err)
	}
	endpoint := reg.upstreams.Endpoint(repo.address.String(), repo.upstreamURL, credentials, repo.remote.Offline)
	reg.endpoints.byRepo[repo.id] = revisedEndpoint{repo.revision, endpoint}
	return endpoint, nil
}

// Upstreams returns those of a remote repository or of a virtual one's members,
// for a question that is passed on and not cached. Tell them no name that [Reader.Hosts].
func (rd *Reader) Upstreams() (all []*upstream.Endpoint, _ error) {
	for _, repo := range rd.repo.sources() {
		if repo.kind == Remote {
			endpoint, err := rd.reg.endpoint(repo)
			if err != nil {
				return nil, err
			}
			all = append(all, endpoint)
		}
	}
	return all, nil
}

func (rd *Reader) needRemote(action string) error {
	if err := rd.need(auth.Manager, action); err != nil {
		return err
	}
	if rd.repo.kind != Remote {
		return fault.Invalid.Errorf("%s is %s, and only a remote repository has an upstream", rd.repo.address, rd.repo.kind)
	}
	return nil
}

// TestUpstream contacts the upstream now, and reports how that went. It takes a manager.
func (rd *Reader) TestUpstream(ctx context.Context) (upstream.Health, error) {
	if err := rd.needRemote("test its upstream"); err != nil {
		return upstream.Health{}, err
	}
	from, err := rd.reg.endpoint(rd.repo)
	if err != nil {
		return upstream.Health{}, err
	}
	err = rd.repo.format.Pull.Probe(ctx, from)
	health := from.Health()
	if err != nil && health.Status != upstream.Offline {
		health.Status, health.Error = upstream.Failing, fault.Of(err).Message
	}
	return health, nil
}

// Purge outdates all that the upstream has said, misses included, so the next
// request asks again. The copies stay, in case it does not answer. It takes a manager.
func (rd *Reader) Purge(ctx context.Context) error {
	if err := rd.needRemote("purge it"); err != nil {
		return err
	}
	return rd.reg.reconfigure(ctx, rd.repo.namespaceID, func(ctx context.Context, q *db.Queries) error {
		return q.ReviseRepository(ctx, rd.repo.id)
	})
}
