package e2e

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

const (
	bigRun    = 200_000
	fallbacks = "larder_counter_fallbacks_total"
)

// serveThrough spreads downloads over the nodes, and calls meanwhile when a third are through.
func serveThrough(t *testing.T, nodes []*rig.Larder, total int64, meanwhile func()) {
	var crowds []*crowd
	var shares []int64
	for i, node := range nodes {
		share := (total + int64(i)) / int64(len(nodes))
		crowds, shares = append(crowds, startCrowd(t, defaultNPM(node), marmalade, share)), append(shares, share)
	}
	crowds[0].await(t, shares[0]/3)
	meanwhile()
	for i, crowd := range crowds {
		crowd.await(t, shares[i])
	}
}

// The two big runs are not parallel: each takes the whole machine.
func TestThreeNodesCountThroughRedisAndRiverAlone(t *testing.T) {
	c := newCluster(t, "--redis-url", testenv.Redis(t, "redis-server").URL())
	nodes := []*rig.Larder{c.startLeader(), c.start(), c.start()}
	serveThrough(t, nodes, bigRun, func() {})

	// No node has been asked to drain or to stop, so only jobs and fall-backs can have written.
	c.awaitDownloads(bigRun)
	for _, node := range nodes {
		require.Zero(t, metric(t, node, fallbacks))
		require.Zero(t, metric(t, node, "larder_counter_emits_total", `result="dropped"`))
	}
	c.await("SELECT COUNT(*) FROM river_job WHERE kind = 'counter_chunk' AND state = 'completed'", 2)
	for _, node := range nodes {
		require.NoError(t, node.Stop())
	}
	c.awaitDownloads(bigRun)
}

func TestThreeNodesCountExactlyThroughFaults(t *testing.T) {
	redis := testenv.Redis(t, "redis-server")
	link := testenv.Proxy(t, redis.URL())
	c := newCluster(t, "--redis-url", link.URL, "--drain-interval", "1s")
	nodes := []*rig.Larder{c.startLeader(), c.start(), c.start()}
	restart := func(node *rig.Larder) func() {
		return func() {
			require.NoError(t, node.Stop())
			require.NoError(t, node.Start(t.Context()))
		}
	}
	whileBuffered := func(command string) {
		require.Eventually(t, func() bool { return redis.Client.DBSize(t.Context()).Val() > 0 }, time.Minute, time.Millisecond)
		require.NoError(t, redis.Client.Do(t.Context(), command).Err())
	}
	faults := []func(){
		func() { whileBuffered("SAVE") },
		func() {
			link.BlackHole()
			require.Eventually(t, func() bool { return metric(t, nodes[1], fallbacks) > 0 }, time.Minute, 50*time.Millisecond)
		},
		link.Restore,
		func() { whileBuffered("FLUSHDB") },
		func() {
			redis.Kill()
			require.NoError(t, redis.Start(t.Context()))
		},
		restart(nodes[0]), // The leader.
		restart(nodes[1]),
		restart(nodes[2]),
	}
	for _, fault := range faults {
		serveThrough(t, nodes, bigRun/int64(len(faults)), fault)
	}
	c.awaitDownloads(bigRun)

	// Nothing is left anywhere that could still be added.
	for _, node := range nodes {
		restart(node)()
	}
	defaultNPM(nodes[0]).requireDownloads(t, bigRun)
	c.awaitDownloads(bigRun)
	require.Zero(t, redis.Client.DBSize(t.Context()).Val())
}

func TestAWorkerKilledMidDrain(t *testing.T) {
	t.Parallel()
	for at, committed := range map[testenv.Moment]int64{testenv.BeforeCommit: 0, testenv.InCommit: 10} {
		t.Run(string(at), func(t *testing.T) {
			t.Parallel()
			redis := testenv.Redis(t, "redis-server")
			c := newCluster(t, "--redis-url", redis.URL())

			// A node that stops with the database away leaves the only copy in Redis.
			link := testenv.Proxy(t, c.databaseURL)
			source := c.startLeader("--database-url", link.URL, "--drain-interval", "1h")
			c.await("SELECT COUNT(*) FROM river_job WHERE kind = 'counter_trigger' AND state = 'completed'", 1)
			fetchMarmalade(t, source, 10)
			link.Refuse()
			require.NoError(t, source.Stop())
			c.endLease()

			trap := testenv.SetTrap(t, c.databaseURL, "downloads_count", at)
			worker := c.start("--drain-interval", "200ms")
			trap.Await(1)
			worker.Kill()
			c.endLease()
			trap.Release()
			require.Equal(t, committed, c.number(repositoryDownloads))

			require.NoError(t, worker.Start(t.Context()))
			require.Eventually(t, func() bool { return redis.Client.DBSize(t.Context()).Val() == 0 }, time.Minute, 10*time.Millisecond)
			c.awaitDownloads(10)
			require.Positive(t, c.number("SELECT COUNT(*) FROM river_job WHERE kind = 'counter_chunk' AND state = 'running'"),
				"the killed job is still there, and has held up nothing")
		})
	}
}

// endLease spares a test the wait until a dead leader's term is over.
func (c *cluster) endLease() {
	_, err := c.sql.Exec(c.t.Context(), "DELETE FROM river_leader")
	require.NoError(c.t, err)
}

func TestAKilledNodeLosesOnlyWhatItAloneHeld(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, databaseURL string) {
		node := testenv.Larder(t, databaseURL, "--drain-interval", "1h")
		repo := defaultNPM(node)
		repo.publishNPM(t, marmalade)
		fetchMarmalade(t, node, 5)
		repo.requireDownloads(t, 5)
		fetchMarmalade(t, node, 3)
		repo.publishNPM(t, honey1)

		node.Kill()
		require.NoError(t, node.Start(t.Context()))
		counters, err := node.Counters(t.Context(), repo.name)
		require.NoError(t, err)
		require.Equal(t, rig.Counters{Downloads: 5, Artifacts: 2, SizeBytes: int64(len(marmalade.Tarball()) + len(honey1.Tarball()))}, counters)
	})
}

type otherKind struct{}

func (otherKind) Kind() string { return "other_kind" }

func TestOlderNodesOnlyCauseDelay(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "--redis-url", testenv.Redis(t, "redis-server").URL(), "--drain-interval", "200ms")
	node := c.startLeader()

	// This one takes jobs faster than any node, and fails them for their kind.
	pool := stdlib.OpenDB(*c.sql.Config())
	defer pool.Close()
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[otherKind]) error { return nil }))
	older, err := river.NewClient(riverdatabasesql.New(pool), &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{"quick": {MaxWorkers: 10}}, LeaderElectionDisabled: true,
		FetchCooldown: 10 * time.Millisecond, FetchPollInterval: 10 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	require.NoError(t, older.Start(t.Context()))
	fetchMarmalade(t, node, 10)
	c.await("SELECT COUNT(*) FROM river_job WHERE kind LIKE 'counter_%' AND state = 'discarded'", 3)
	c.awaitDownloads(10)
	require.NoError(t, older.Stop(t.Context()))

	// Now the node is the older one.
	_, err = c.sql.Exec(t.Context(), `INSERT INTO river_job (kind, queue, max_attempts, args) VALUES
		('newer_kind', 'quick', 1, '{}'), ('counter_chunk', 'quick', 1, '{"input": {"family": "newer_family", "shard": 0}}')`)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		return metric(t, node, "larder_counter_drain_chunk_bailed_total", `counter_family="unknown"`) == 1
	}, time.Minute, 10*time.Millisecond)
	fetchMarmalade(t, node, 5)
	c.awaitDownloads(15)
	require.EqualValues(t, 1, c.number("SELECT COUNT(*) FROM river_job WHERE kind = 'newer_kind' AND state = 'available'"))
}

func TestARecountRacingWithPublishesAndDeletes(t *testing.T) {
	t.Parallel()
	testenv.Engines(t, func(t *testing.T, databaseURL string) {
		const writers, versions = 4, 30
		node := testenv.Larder(t, databaseURL, "--drain-interval", "5ms")
		repo := defaultNPM(node)
		var want rig.Counters
		var writing, recounting sync.WaitGroup
		for writer := range writers {
			packages := make([]rig.NPMPackage, versions)
			for i := range packages {
				packages[i] = rig.NPMPackage{Name: fmt.Sprint("jam", writer), Version: fmt.Sprintf("1.%d.0", i)}
				want.Artifacts, want.SizeBytes = want.Artifacts+int64(i%2), want.SizeBytes+int64(len(packages[i].Tarball()))
			}
			writing.Go(func() {
				for i, p := range packages {
					assert.NoError(t, repo.PublishNPM(t.Context(), repo.path(), p))
					if i%2 == 0 {
						assert.NoError(t, node.API(t.Context(), http.MethodDelete, mainNPM+"/versions?package="+p.Name+"&version="+p.Version, nil, nil))
					}
				}
			})
		}
		busy, done := context.WithCancel(t.Context())
		for range 2 {
			recounting.Go(func() {
				for again := true; again; again = busy.Err() == nil {
					var report struct{ Drift []map[string]any }
					assert.NoError(t, node.API(t.Context(), http.MethodPost, "/admin/reconcile", nil, &report))
					assert.Empty(t, report.Drift)
				}
			})
		}
		writing.Wait()
		done()
		recounting.Wait()

		got, err := node.Counters(t.Context(), repo.name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestDriftHealsOnSchedule(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "--reconciliation-interval", "1s")
	node := c.startLeader()
	c.await("SELECT SUM(artifacts_count) FROM repositories", 1)
	_, err := c.sql.Exec(t.Context(), "UPDATE repositories SET artifacts_count = 0")
	require.NoError(t, err)
	require.EqualValues(t, 1, c.await("SELECT SUM(artifacts_count) FROM repositories", 1))
	require.Eventually(t, func() bool { return metric(t, node, "larder_counter_reconciliation_drift_total") == 1 }, time.Minute, 10*time.Millisecond)
}

func TestRedisThatIsDownAtTheStartAndWantsTLSAndAPassword(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"redis-server", "valkey-server"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			keys := loopbackCertificate(t)
			certificate := filepath.Join(keys, "cert.pem")
			addr, err := rig.FreeAddr()
			require.NoError(t, err)
			redis := testenv.Redis(t, program, "--tls-port", strconv.Itoa(addr.Port), "--tls-auth-clients", "no",
				"--tls-cert-file", certificate, "--tls-key-file", filepath.Join(keys, "key.pem"))
			redis.Kill()

			node := testenv.NewLarder(t, "--redis-url", "rediss://larder:p%40ss%2Fword@"+addr.String()+"/2", "--drain-interval", "500ms")
			node.Env = []string{"SSL_CERT_FILE=" + certificate}
			require.NoError(t, node.Start(t.Context()))
			repo := defaultNPM(node)
			repo.publishNPM(t, marmalade)
			fetchMarmalade(t, node, 3)
			repo.requireDownloads(t, 3)

			require.NoError(t, redis.Start(t.Context()))
			require.NoError(t, redis.Client.Do(t.Context(), "ACL", "SETUSER", "larder", "on", ">p@ss/word", "~larder:*", "+@all").Err())
			served := int64(3)
			for deadline := time.Now().Add(time.Minute); !strings.Contains(redis.Client.Info(t.Context(), "commandstats").Val(), "cmdstat_hdel"); served++ {
				require.True(t, time.Now().Before(deadline), "no batch went through Redis")
				fetchMarmalade(t, node, 1)
			}
			require.Contains(t, redis.Client.ClientList(t.Context()).Val(), "user=larder")
			repo.requireDownloads(t, served)
			require.NotContains(t, node.Output(), "ss%2Fword")
			require.NotContains(t, node.Output(), "ss/word")
		})
	}
}

// loopbackCertificate returns a folder with the cert.pem and key.pem that Go's own test servers use.
func loopbackCertificate(t *testing.T) string {
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	return folder(t, map[string]string{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
}
