package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/larder-registry/larder/internal/rig"
)

var clusterNPM = format{
	name: "cluster/npm", subject: clusterNode, repository: npm.repository, path: npm.path, peers: npm.peers,
	rows: []row{
		{name: "packument-5", prepare: npmPackument(5), target: 5},
		{name: "tarball-20KB", prepare: npmTarball(20_000, connections), target: 5, downloads: 1},
		{name: "tarball-1MB", prepare: npmTarball(1_000_000, connections), downloads: 1},
		{name: "publish-4KB", prepare: npmPublish},
	},
}

var clusterMaven = format{
	name: "cluster/maven", subject: clusterNode, repository: maven.repository, path: maven.path, peers: maven.peers,
	rows: []row{{name: "file-20KB", prepare: mavenFile, target: 5, downloads: 1}},
}

// clusterNode is one node on PostgreSQL and S3, which share its cores.
var clusterNode = &peer{name: "Larder on PostgreSQL and S3", configure: configureClusterNode, signIn: signInToLarder}

func configureClusterNode(ctx context.Context, s *server) error {
	postgres, err := rig.StartPostgres(ctx, "shared_preload_libraries=pg_stat_statements")
	if err != nil {
		return err
	}
	s.services = append(s.services, postgres.Close)
	databaseURL, err := postgres.CreateDatabase(ctx, "larder")
	if err != nil {
		return err
	}
	sql, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	s.services = append(s.services, func() error { return sql.Close(context.Background()) })
	if _, err := sql.Exec(ctx, "CREATE EXTENSION pg_stat_statements"); err != nil {
		return err
	}

	s3, err := rig.StartS3(ctx)
	if err != nil {
		return err
	}
	endpoint, _ := url.Parse(s3.Endpoint) // The rig made it.
	var s3Calls atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(endpoint)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 2 * connections}
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s3Calls.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	s.services = append(s.services, s3.Close, counter.Listener.Close)

	s.spent = func(ctx context.Context) (c cost, _ error) {
		c.s3Calls = s3Calls.Load()
		err := sql.QueryRow(ctx, "SELECT CAST(SUM(calls) AS BIGINT) FROM pg_stat_statements").Scan(&c.statements)
		return c, err
	}
	return s.runLarder("--database-url", databaseURL, "--storage-url", rig.StorageURL(counter.URL, "blobs"))
}

func reportCosts(w io.Writer, results []result) {
	begun := false
	for _, r := range results {
		own := r.contenders[0]
		if own.server.spent == nil {
			continue
		}
		if !begun {
			heading(w, "Work", "SQL statements per request", "S3 calls per request")
			begun = true
		}
		each := func(total int64) string { return fmt.Sprintf("%.3f", float64(total)/float64(own.operations)) }
		line(w, r.name, each(own.spent.statements), each(own.spent.s3Calls))
	}
}
