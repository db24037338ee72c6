package accounting

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/store"
	"github.com/larder-registry/larder/internal/store/db"
	"github.com/larder-registry/larder/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	namespaceID = 1
	// Each repository has one package, and one trashed version to download, under its own id.
	repositories = 8
	repo         = 1
)

// A world is a database with rows to count for, and perhaps a Redis.
type world struct {
	*testing.T
	databaseURL string
	store       *store.Store
	redis       *rig.Redis
}

func newWorld(t *testing.T, databaseURL string) *world {
	w := &world{T: t, databaseURL: databaseURL, store: openStore(t, databaseURL)}
	w.exec("INSERT INTO namespaces (id, name, created_at, components_count) VALUES ($1, 'main', 1, $2)", namespaceID, repositories)
	for id := 1; id <= repositories; id++ {
		w.exec("INSERT INTO repositories (id, namespace_id, name, format, kind, settings, created_at) VALUES ($1, $2, $3, 'npm', 'hosted', '{}', 1)",
			id, namespaceID, fmt.Sprint("r", id))
		w.exec("INSERT INTO packages (id, repository_id, name, revision, search_text, created_at, updated_at) VALUES ($1, $1, 'p', 1, '', 1, 1)", id)
		w.exec(`INSERT INTO versions (id, package_id, name, series, listed_revision, changed_revision, publisher, created_at, deleted_at)
			VALUES ($1, $1, 'v', '', 1, 1, '', 1, 1)`, id)
	}
	return w
}

// newCluster is a world on PostgreSQL and Redis.
func newCluster(t *testing.T) *world { return newWorld(t, testenv.Postgres(t)).withRedis() }

func (w *world) withRedis() *world {
	w.redis = testenv.Redis(w.T, "redis-server")
	return w
}

func openStore(t testing.TB, databaseURL string) *store.Store {
	st, err := store.Open(t.Context(), databaseURL, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { _ = st.Close() }) // A test may have broken its connections.
	return st
}

func (w *world) exec(statement string, args ...any) {
	w.Helper()
	_, err := w.store.DB().ExecContext(w.Context(), statement, args...)
	require.NoError(w, err)
}

func (w *world) numbers(query string, args ...any) (numbers []int64) {
	w.Helper()
	rows, err := w.store.DB().QueryContext(w.Context(), query, args...)
	require.NoError(w, err)
	defer rows.Close()
	for rows.Next() {
		numbers = append(numbers, 0)
		require.NoError(w, rows.Scan(&numbers[len(numbers)-1]))
	}
	require.NoError(w, rows.Err())
	return numbers
}

func (w *world) column(name string, id int64) int64 {
	w.Helper()
	return w.numbers("SELECT "+name+" FROM repositories WHERE id = $1", id)[0]
}

// wantDownloads checks both download families.
func (w *world) wantDownloads(id, want int64) {
	w.Helper()
	require.Equal(w, want, w.column("downloads_count", id), "of repository %d", id)
	require.Equal(w, []int64{want}, w.numbers("SELECT COALESCE(SUM(downloads_count), 0) FROM version_downloads WHERE version_id = $1", id), "of version %d", id)
}

// watchUpdates has the database note each UPDATE of a repository's downloads_count.
// The function that it returns lists what each one added.
func (w *world) watchUpdates() func() []int64 {
	const note = "INSERT INTO updates VALUES (new.downloads_count - old.downloads_count);"
	w.exec("CREATE TABLE updates (added BIGINT)")
	action := "BEGIN " + note + " END"
	if w.store.Shared() {
		w.exec("CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN " + note + " RETURN NULL; END'")
		action = "EXECUTE FUNCTION note()"
	}
	w.exec("CREATE TRIGGER note AFTER UPDATE OF downloads_count ON repositories FOR EACH ROW " + action)
	return func() []int64 { return w.numbers("SELECT added FROM updates ORDER BY added") }
}

// A node is a ledger that moves only when the test moves it.
type node struct {
	*Ledger
	t       testing.TB
	site    *Site
	metrics *prometheus.Registry
	log     bytes.Buffer
}

func (w *world) node() *node {
	var o Options
	if w.redis != nil {
		o.RedisURL = w.redis.URL()
	}
	return newNode(w.T, w.store, o)
}

func newNode(t testing.TB, st *store.Store, o Options) *node {
	n := &node{t: t, metrics: prometheus.NewRegistry()}
	o.Log, o.Metrics = slog.New(slog.NewTextHandler(&n.log, nil)), n.metrics
	var err error
	n.Ledger, err = Open(t.Context(), st, o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, n.Close()) })
	n.site = n.Site()
	return n
}

func download(id int64) Download {
	return Download{NamespaceID: namespaceID, RepositoryID: id, VersionID: id}
}

func (n *node) serve(id int64, times int) {
	for range times {
		n.site.Book(download(id))
	}
}

func (n *node) stepAt(now time.Time) error {
	return n.eachLane(func(ln *lane) error { return ln.step(n.t.Context(), now) })
}

// tick seals, and hands the batches on.
func (n *node) tick() {
	n.t.Helper()
	require.NoError(n.t, n.stepAt(time.Now()))
}

// tickLate is a tick after the node's patience has run out.
func (n *node) tickLate() {
	n.t.Helper()
	require.NoError(n.t, n.stepAt(time.Now().Add(n.patience)))
}

// tryJobs does what one trigger and its chunk jobs do.
func (n *node) tryJobs(ctx context.Context) error {
	chunks, err := n.dirtyChunks(ctx)
	for i := 0; err == nil && i < len(chunks); i++ {
		err = n.workChunk(ctx, chunks[i])
	}
	return err
}

func (n *node) runJobs() {
	n.t.Helper()
	require.NoError(n.t, n.tryJobs(n.t.Context()))
}

func (n *node) drain() DrainReport {
	n.t.Helper()
	report, err := n.Drain(n.t.Context())
	require.NoError(n.t, err)
	return report
}

func (n *node) holds() (batches int) {
	for _, ln := range n.lanes {
		batches += len(ln.held)
	}
	return batches
}

func (n *node) metric(name string, labels ...string) float64 {
	families, err := n.metrics.Gather()
	require.NoError(n.t, err)
	var page bytes.Buffer
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&page, family)
		require.NoError(n.t, err)
	}
	return rig.Metrics(page.String()).Sum("larder_counter_"+name, labels...)
}

// publish adds a version with a blob of its own, as the registry would, and returns its id.
func (n *node) publish(repository, size int64) int64 {
	id := n.store.NewID()
	name := strconv.FormatInt(id, 10)
	require.NoError(n.t, n.store.Write(n.t.Context(), func(ctx context.Context, q *db.Queries) error {
		if err := q.InsertVersion(ctx, db.InsertVersionParams{ID: id, PackageID: repository, Name: name}); err != nil {
			return err
		}
		if _, err := q.UpsertBlob(ctx, db.UpsertBlobParams{ID: id, NamespaceID: namespaceID, SHA256: name, ObjectKey: name, SizeBytes: size}); err != nil {
			return err
		}
		if _, err := q.LinkBlob(ctx, db.LinkBlobParams{BlobID: id, RepositoryID: repository}); err != nil {
			return err
		}
		return n.Record(ctx, q, Growth{
			NamespaceID: namespaceID, RepositoryID: repository, Artifacts: 1, Components: 1, RepositoryBytes: size, NamespaceBytes: size, UpdatedAt: db.Now(),
		})
	}))
	return id
}

func (n *node) trash(repository, version int64) {
	require.NoError(n.t, n.store.Write(n.t.Context(), func(ctx context.Context, q *db.Queries) error {
		if err := q.TrashVersion(ctx, db.TrashVersionParams{ID: version, DeletedAt: db.Now()}); err != nil {
			return err
		}
		return n.Record(ctx, q, Growth{NamespaceID: namespaceID, RepositoryID: repository, Artifacts: -1})
	}))
}
