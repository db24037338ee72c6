package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
)

var sharedRedis = Shared(func(ctx context.Context) (*rig.Redis, error) { return rig.StartRedis(ctx, "redis-server") })

// SharedCluster returns a getter for three nodes on PostgreSQL, Redis and S3,
// which all tests of a binary use and none may harm.
func SharedCluster(flags ...string) func(testing.TB) *rig.Cluster {
	var (
		found    sync.Once
		postgres *rig.Postgres
		redis    *rig.Redis
		s3       *rig.S3
	)
	cluster := Shared(func(ctx context.Context) (*frontedCluster, error) {
		name := rand.Text()
		databaseURL, err := postgres.CreateDatabase(ctx, name)
		if err != nil {
			return nil, err
		}
		c := &frontedCluster{front: strictFront(s3.Endpoint)}
		// Clients keep credentials from another host, but not all from another port.
		public := fmt.Sprint("&public_endpoint=http://localhost:", c.front.Listener.Addr().(*net.TCPAddr).Port)
		c.Cluster, err = rig.StartCluster(ctx, nil, append([]string{
			"--database-url", databaseURL, "--redis-url", redis.URL(), "--storage-url", rig.StorageURL(s3.Endpoint, name) + public,
		}, flags...)...)
		return c, err
	})
	return func(t testing.TB) *rig.Cluster {
		t.Helper()
		for _, tool := range []string{"postgres", "redis-server", "weed"} {
			Need(t, tool)
		}
		require.NoError(t, dependOnSources())
		p, r, s := sharedPostgres(t), sharedRedis(t), sharedS3(t)
		found.Do(func() { postgres, redis, s3 = p, r, s })
		return cluster(t).Cluster
	}
}

type frontedCluster struct {
	*rig.Cluster
	front *httptest.Server
}

func (c *frontedCluster) Close() error {
	c.front.Close()
	return c.Cluster.Close()
}

// strictFront passes on requests for signed addresses. Like AWS, it refuses one
// that brings credentials too, so a client that leaks its token fails.
func strictFront(endpoint string) *httptest.Server {
	target, _ := url.Parse(endpoint) // The rig made it.
	proxy := httputil.NewSingleHostReverseProxy(target)
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			http.Error(w, "the client sent its credentials along a redirect", http.StatusBadRequest)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
}
