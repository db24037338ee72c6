package rig

import (
	"context"
	"net/http"
)

// Repository is the part of a repository's settings that tests and benchmarks set.
type Repository struct {
	Name       string   `json:"name,omitempty"`
	Format     string   `json:"format,omitempty"`
	Kind       string   `json:"kind,omitempty"`
	Visibility string   `json:"visibility,omitempty"`
	Remote     Remote   `json:"remote,omitzero"`
	Members    []string `json:"members,omitempty"`
	PublishTo  string   `json:"publish_to,omitempty"`
	Blocked    []string `json:"blocked,omitempty"`
}

// Remote is a remote repository's settings.
type Remote struct {
	URL           string `json:"url,omitempty"`
	MetadataTTL   string `json:"metadata_ttl,omitempty"`
	MinReleaseAge string `json:"min_release_age,omitempty"`
}

// AllowLoopback is the flag with which Larder may reach the servers that are started here.
const AllowLoopback = "--upstream-allow=127.0.0.1"

// Configure changes a repository in the namespace "main".
func (c Client) Configure(ctx context.Context, name string, change Repository) error {
	return c.API(ctx, http.MethodPatch, "/namespaces/main/repositories/"+name, change, nil)
}

// Mirror creates the remote repository FORMAT-remote, and the virtual one
// FORMAT-all, which merges a hosted one with it and publishes there.
func (c Client) Mirror(ctx context.Context, format, hosted, upstream string) error {
	remote := Repository{Name: format + "-remote", Format: format, Kind: "remote", Remote: Remote{URL: upstream}}
	virtual := Repository{Name: format + "-all", Format: format, Kind: "virtual", Members: []string{hosted, remote.Name}, PublishTo: hosted}
	for _, repository := range []Repository{remote, virtual} {
		if err := c.API(ctx, http.MethodPost, "/namespaces/main/repositories", repository, nil); err != nil {
			return err
		}
	}
	return nil
}
