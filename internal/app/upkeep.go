package app

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/larder-registry/larder/internal/auth"
	"github.com/larder-registry/larder/internal/blob"
	"github.com/larder-registry/larder/internal/datadir"
	"github.com/larder-registry/larder/internal/lifecycle"
	"github.com/larder-registry/larder/internal/registry"
	"github.com/larder-registry/larder/internal/units"
)

// Upkeep is the settings of the trash, collection and the audit log.
type Upkeep struct {
	TrashRetention units.Duration `default:"7d" help:"How long a delete can be undone."`
	GCGrace        units.Duration `name:"gc-grace" default:"24h" help:"How long unreferenced bytes and idle uploads stay."`
	GCInterval     units.Duration `name:"gc-interval" default:"1h" help:"How often retention and collection run; 0 for only on request."`
	AuditRetention units.Duration `default:"365d" help:"How long the audit log keeps an entry; 0 for good."`
}

func (a *App) openUpkeep(reg *registry.Registry, users *auth.Service, blobs blob.Store, metrics prometheus.Registerer) {
	a.upkeep = lifecycle.New(lifecycle.Options{
		Store: a.Store, Blobs: blobs, Registry: reg, Auth: users, Ledger: a.ledger, Log: a.log, Metrics: metrics,
		Interval: time.Duration(a.config.GCInterval), AuditRetention: time.Duration(a.config.AuditRetention),
		BackupRunning: datadir.Dir(a.config.Data).ObjectsHeld,
	}, a.jobs)
}
