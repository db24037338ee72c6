// Package apptest runs a whole node inside a test's process, where the race
// detector sees it, and talks to it over HTTP.
package apptest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/app"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/testenv"
)

// AdminToken is the admin token of every node.
const AdminToken = "the-admin-token-of-a-test-node"

// blobFolders lets the nodes of one PostgreSQL database share their blobs.
var blobFolders sync.Map

// Node is a running node. Its own methods call it as the user admin.
type Node struct {
	Client
	App *app.App
	// Data is its data folder, and Blobs its blob folder.
	Data, Blobs string
	// Stop ends the node gracefully. The end of the test does so too.
	Stop func()
}

// Start runs a node with the flags of `larder serve`, on SQLite when databaseURL is empty.
func Start(t testing.TB, databaseURL string, flags ...string) *Node {
	t.Helper()
	var config app.Config
	usual := []string{"--listen=127.0.0.1:0", "--data=" + t.TempDir(), "--database-url=" + databaseURL, "--admin-token=" + AdminToken, "--gc-interval=0"}
	if databaseURL != "" {
		folder, _ := blobFolders.LoadOrStore(databaseURL, t.TempDir())
		usual = append(usual, fmt.Sprint("--storage-url=file://", folder), "--secret-key="+strings.Repeat("5a", 32))
	}
	_, err := kong.Must(&config).Parse(append(usual, flags...))
	require.NoError(t, err)
	node, err := app.Open(t.Context(), config, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	require.NoError(t, err)

	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	stopped := make(chan error)
	go func() { stopped <- node.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		transport.CloseIdleConnections()
		cancel()
		require.NoError(t, <-stopped)
	})
	t.Cleanup(stop)
	blobs := cmp.Or(strings.TrimPrefix(config.StorageURL, "file://"), datadir.Dir(config.Data).Path(datadir.Blobs))
	return &Node{Client: Client{URL: node.URL, Token: AdminToken, t: t, transport: transport}, App: node, Data: config.Data, Blobs: blobs, Stop: stop}
}

// Each runs test against a new node on each database engine, in parallel.
func Each(t *testing.T, test func(*testing.T, *Node), flags ...string) {
	t.Helper()
	testenv.Engines(t, func(t *testing.T, databaseURL string) { test(t, Start(t, databaseURL, flags...)) })
}

// Repository drains the node and describes a repository of the namespace main.
func (n *Node) Repository(name string) registry.Repository {
	n.t.Helper()
	n.API(http.MethodPost, "/admin/drain", "").Want(http.StatusOK)
	return Decode[registry.Repository](n.API(http.MethodGet, "/namespaces/main/repositories/"+name, "").Want(http.StatusOK))
}

// User creates a user with a role in the namespace main, or with none, and
// returns a client that holds their token.
func (n *Node) User(name string, role auth.Role) Client {
	n.t.Helper()
	n.API(http.MethodPost, "/users", `{"name":%q}`, name).Want(http.StatusCreated)
	if role != auth.NoRole {
		n.API(http.MethodPost, "/namespaces/main/grants", `{"user":%q,"role":%q}`, name, role).Want(http.StatusCreated)
	}
	return n.As(Decode[auth.Token](n.API(http.MethodPost, "/tokens", `{"name":"test","user":%q}`, name).Want(http.StatusCreated)).Secret)
}
