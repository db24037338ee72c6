package main

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/jobs"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
)

// Larder cannot be told not to count. So the benchmark starts itself as a server
// that does nothing but send a file, with or without the real ledger. Counting
// is a larger share of its work than of Larder's.
const downloadServerCommand = "serve-downloads"

// The ways of counting, as that server's paths.
const (
	uncounted  = "/uncounted"
	pipelined  = "/pipelined"
	redisHung  = "/redis-hung"
	updateEach = "/update-each"
)

var (
	downloadBody = make([]byte, 20_000)
	hotDownloads = map[string]accounting.Download{pipelined: downloadOf(1), redisHung: downloadOf(2), updateEach: downloadOf(3)}
)

// countingNode is the accounting of one node.
type countingNode struct {
	store  *store.Store
	ledger *accounting.Ledger
	site   *accounting.Site
	jobs   *jobs.Runner
}

func openCountingNode(ctx context.Context, databaseURL, redisURL string) (_ *countingNode, err error) {
	var n countingNode
	log, metrics := slog.New(slog.DiscardHandler), prometheus.NewRegistry()
	if n.store, err = store.Open(ctx, databaseURL, ""); err != nil {
		return nil, err
	}
	if n.jobs, err = jobs.Open(ctx, n.store, log, metrics); err != nil {
		return nil, err
	}
	n.ledger, err = accounting.Open(ctx, n.store, accounting.Options{RedisURL: redisURL, DrainInterval: time.Second, Log: log, Metrics: metrics})
	if err != nil {
		return nil, err
	}
	n.site = n.ledger.Site()
	n.ledger.Schedule(n.jobs)
	return &n, nil
}

func (n *countingNode) run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { n.ledger.Run(ctx) })
	loops.Go(func() { n.jobs.Run(ctx) })
	loops.Wait()
}

// counted does around a download what the registry does.
func (n *countingNode) counted(d accounting.Download) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n.ledger.BeginDelivery()
		defer n.ledger.EndDelivery()
		sendDownload(w, r)
		n.site.Book(d)
	}
}

func sendDownload(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(downloadBody)))
	_, _ = w.Write(downloadBody) // The client checks what it got.
}

func serveDownloads(ctx context.Context, addr, databaseURL, redisURL, hungRedisURL string) error {
	healthy, err := openCountingNode(ctx, databaseURL, redisURL)
	if err != nil {
		return err
	}
	cutOff, err := openCountingNode(ctx, databaseURL, hungRedisURL)
	if err != nil {
		return err
	}
	go healthy.run(ctx)
	go cutOff.ledger.Run(ctx)

	mux, hot := http.NewServeMux(), hotDownloads[updateEach]
	mux.HandleFunc(uncounted, sendDownload)
	mux.HandleFunc(pipelined, healthy.counted(hotDownloads[pipelined]))
	mux.HandleFunc(redisHung, cutOff.counted(hotDownloads[redisHung]))
	mux.HandleFunc(updateEach, func(w http.ResponseWriter, r *http.Request) {
		// One statement that commits by itself, which is this way at its fastest.
		one := db.AddRepositoryDownloadsParams{NamespaceID: hot.NamespaceID, ID: hot.RepositoryID, Downloads: 1}
		if _, err := db.New(healthy.store.DB()).AddRepositoryDownloads(r.Context(), one); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		sendDownload(w, r)
	})
	return http.ListenAndServe(addr, mux)
}
