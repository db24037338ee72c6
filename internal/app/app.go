// Package app assembles one Larder node from its settings.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/larder-registry/larder/internal/accounting"
	"github.com/larder-registry/larder/internal/api"
	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/format/maven"
	"github.com/larder-registry/larder/internal/format/npm"
	"github.com/larder-registry/larder/internal/format/oci"
	"github.com/larder-registry/larder/internal/installation"
	"github.com/larder-registry/larder/internal/jobs"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/server"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/usage"
	"github.com/larder-registry/larder/internal/web"
)

var formats = []registry.Format{
	npm.Format,
	maven.Format,
	oci.Format,
}

// flushTimeout is how long a stopping node tries to hand over its counts.
const flushTimeout = 30 * time.Second

// App is a node that has its port, data folder and database, and is ready to run.
type App struct {
	// URL is where this machine reaches the node.
	URL string
	// FirstStart says that this start created the installation.
	FirstStart bool
	// NewAdminToken is set if this start generated one.
	NewAdminToken string
	// Store is the node's database.
	Store *store.Store
	// Installation is what the database and the blob store belong to.
	Installation installation.ID

	config   Config
	log      *slog.Logger
	users    *auth.Service
	listener *server.Listener
	handler  *server.Handler
	ledger   *accounting.Ledger
	jobs     *jobs.Runner
	usage    *usage.Log
	upkeep   *lifecycle.Service
	closers  []func() error
}

// Open prepares a node. Follow it with [App.Run].
func Open(ctx context.Context, config Config, log *slog.Logger) (*App, error) {
	if err := config.clean(); err != nil {
		return nil, err
	}
	a := &App{config: config, log: log}
	if err := a.open(ctx); err != nil {
		return nil, errors.Join(err, a.close())
	}
	return a, nil
}

func (a *App) open(ctx context.Context) (err error) {
	c, dir := &a.config, datadir.Dir(a.config.Data)
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	a.closers = append(a.closers, unlock)

	// The port comes before the database, so that a start that fails for want
	// of it does not use up the first start.
	if a.listener, err = server.Listen(ctx, c.Listen, c.TLSCert, c.TLSKey); err != nil {
		return err
	}
	a.URL, a.closers = a.listener.URL(), append(a.closers, a.listener.Close)

	secret, err := installation.ReadSecretKey(c.SecretKey, dir)
	if err != nil {
		return err
	}
	blobs, err := openStorage(ctx, c.StorageURL, dir)
	if err != nil {
		return err
	}
	if a.Store, err = store.Open(ctx, c.DatabaseURL, c.Data); err != nil {
		return err
	}
	a.closers = append(a.closers, a.Store.Close)
	if a.Installation, err = installation.Join(ctx, a.Store, blobs); err != nil {
		return err
	}
	if secret, err = installation.AgreeOnSecretKey(ctx, a.Store, secret, c.ReplaceSecretKey, dir); err != nil {
		return err
	}

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if a.jobs, err = jobs.Open(ctx, a.Store, a.log, metrics); err != nil {
		return err
	}
	if err := a.openCounting(ctx, metrics); err != nil {
		return err
	}
	users := auth.New(a.Store, secret.Derive("tickets"))
	a.users = users
	reg, err := a.openRegistry(dir, blobs, secret)
	if err != nil {
		return err
	}

	a.openUpkeep(reg, users, blobs, metrics)
	a.upkeep.Advance(ctx)

	services := api.Services{Registry: reg, Auth: users, Ledger: a.ledger, Lifecycle: a.upkeep}
	mounts := []server.Mount{
		{Name: "api", Root: "api", Handler: api.Handler(services)},
		{Name: "web", Root: web.Root, Home: true, Routes: web.Patterns(), Handler: web.Handler(services, c.BaseURL)},
	}
	for _, format := range formats {
		mounts = append(mounts, server.Mount{Name: format.Name, Root: format.Root, SecretAfter: format.SecretAfter, Routes: format.Routes, Handler: format.Handler(reg, users)})
	}
	a.handler = server.NewHandler(server.Options{
		Mounts: mounts, Auth: users, Log: a.log, Metrics: metrics, Ready: a.readiness(blobs), AccessLogRate: c.AccessLogRate,
		Patience: time.Duration(c.ClientTimeout), BaseURL: c.BaseURL,
	})
	return a.bootstrap(ctx, dir, users, reg)
}

func (a *App) bootstrap(ctx context.Context, dir datadir.Dir, users *auth.Service, reg *registry.Registry) (err error) {
	err = users.Bootstrap(ctx, a.config.AdminToken, func(generated string) error {
		a.NewAdminToken = generated
		return dir.Write(datadir.AdminToken, generated)
	})
	if err != nil {
		return fmt.Errorf("set up the user admin: %w", err)
	}
	// A chosen token has replaced the generated one.
	if kept, _ := dir.Read(datadir.AdminToken); a.config.AdminToken != "" && kept != auth.CleanSecret(a.config.AdminToken) {
		if err := dir.Remove(datadir.AdminToken); err != nil {
			return err
		}
	}
	if a.FirstStart, err = reg.Bootstrap(ctx); err != nil {
		return fmt.Errorf("set up the first namespace: %w", err)
	}
	if a.config.DatabaseURL == "" && a.config.StorageURL == "" {
		err = dir.Remove(datadir.Elsewhere)
	} else {
		err = dir.Write(datadir.Elsewhere, "The server of this folder last ran with --database-url or --storage-url.")
	}
	return errors.Join(err, dir.Write(datadir.PublicURL, a.PublicURL()), dir.Write(datadir.ServerURL, a.URL))
}

// PublicURL is where others reach the node.
func (a *App) PublicURL() string { return cmp.Or(a.config.BaseURL, a.URL) }

// SignInLink returns an address that signs a browser in as admin, once.
func (a *App) SignInLink(ctx context.Context) (string, error) {
	link, err := a.users.FirstLink(ctx)
	return auth.LinkURL(a.PublicURL(), link), err
}

// Handler returns all the node's routes.
func (a *App) Handler() *server.Handler { return a.handler }

// Run serves until ctx ends. It then finishes the transfers under way, hands
// over its counts, and releases everything.
func (a *App) Run(ctx context.Context) error {
	// Background work outlasts ctx, since downloads go on while the server stops.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	workers.Go(func() { a.ledger.Run(background) })
	workers.Go(func() { a.upkeep.Run(ctx) })
	workers.Go(func() { a.jobs.Run(ctx) }) // Another node can lead meanwhile.

	a.log.Info("serving", "url", a.URL)
	err := a.listener.Serve(ctx, a.handler, time.Duration(a.config.ShutdownTimeout), a.log)
	stopBackground()
	workers.Wait()

	flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	a.upkeep.Advance(flush)
	if flushErr := a.ledger.Flush(flush); flushErr != nil {
		err = errors.Join(err, fmt.Errorf("the last downloads were not counted: %w", flushErr))
	}
	return errors.Join(err, a.close())
}

func (a *App) close() (err error) {
	for _, closer := range slices.Backward(a.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
