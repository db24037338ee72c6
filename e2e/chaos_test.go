package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/larder-registry/larder/internal/rig"
	"github.com/larder-registry/larder/internal/testenv"
)

// traffic publishes and downloads in all formats, on random nodes, and keeps
// the books that the cluster is held to.
type traffic struct {
	t     *testing.T
	nodes []*rig.Larder

	mu                    sync.Mutex
	acknowledged, unknown []parcel

	parcels, refused atomic.Int64
	// delivered counts whole downloads by node. cut counts those whose answer
	// never came or broke off, which a node may have written in full.
	delivered [3]atomic.Int64
	cut       atomic.Int64
}

func (tr *traffic) start() (stop func()) {
	var stopped atomic.Bool
	var clients sync.WaitGroup
	for seed := range uint64(8) {
		clients.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 0)); !stopped.Load(); time.Sleep(5 * time.Millisecond) {
				if node := random.IntN(len(tr.nodes)); random.IntN(4) == 0 {
					tr.publish(node)
				} else {
					tr.download(node, random)
				}
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		clients.Wait()
	}
	tr.t.Cleanup(stop)
	return stop
}

func (tr *traffic) publish(node int) {
	p := newParcel(int(tr.parcels.Add(1)))
	err := p.publish(context.Background(), tr.nodes[node].Client, p.home())
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.judge(err); err == nil {
		tr.acknowledged = append(tr.acknowledged, p)
	} else {
		tr.unknown = append(tr.unknown, p)
	}
}

func (tr *traffic) download(node int, random *rand.Rand) {
	if published := tr.published(); len(published) > 0 {
		p := published[len(published)-1-random.IntN(min(len(published), 30))]
		err := p.fetch(context.Background(), tr.nodes[node].Client, p.home())
		if answered := tr.judge(err); err == nil {
			tr.delivered[node].Add(1)
		} else if !answered && !errors.Is(err, syscall.ECONNREFUSED) {
			tr.cut.Add(1)
		}
	}
}

// judge allows a 503 and a broken connection, and no other failure.
func (tr *traffic) judge(err error) (answered bool) {
	_, answered = errors.AsType[*rig.StatusError](err)
	if answered {
		tr.refused.Add(1)
	}
	if err != nil && !unavailable(err) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, syscall.ECONNRESET) {
		tr.t.Error(err)
	}
	return answered
}

func (tr *traffic) published() []parcel {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.acknowledged
}

func (tr *traffic) downloads() int64 {
	return tr.delivered[0].Load() + tr.delivered[1].Load() + tr.delivered[2].Load()
}

func (tr *traffic) await(what string, condition func() bool) {
	tr.t.Helper()
	require.Eventually(tr.t, condition, 2*time.Minute, 10*time.Millisecond, what)
}

func (tr *traffic) awaitProgress() {
	tr.t.Helper()
	published, downloads := len(tr.published()), tr.downloads()
	tr.await("progress", func() bool { return len(tr.published()) >= published+15 && tr.downloads() >= downloads+50 })
}

func (tr *traffic) awaitReadiness(ready bool) {
	tr.t.Helper()
	for _, node := range tr.nodes {
		tr.await("readiness", func() bool { return (rig.Answers(node.URL+"/readyz")(tr.t.Context()) == nil) == ready })
	}
}

func (tr *traffic) drain(nodes ...*rig.Larder) {
	tr.t.Helper()
	for _, node := range nodes {
		tr.await("a drain", func() bool { return node.API(tr.t.Context(), http.MethodPost, "/admin/drain", nil, nil) == nil })
	}
}

func TestChaosLosesNoWriteAndServesNoWrongByte(t *testing.T) {
	t.Parallel()
	databaseURL := testenv.Postgres(t)
	database, s3 := testenv.Proxy(t, databaseURL+"&connect_timeout=2"), testenv.Proxy(t, testenv.S3Endpoint(t))
	redis := testenv.Proxy(t, testenv.Redis(t, "redis-server").URL())
	c, err := rig.StartCluster(t.Context(), nil, "--database-url", database.URL, "--redis-url", redis.URL,
		"--storage-url", rig.StorageURL(s3.URL, fmt.Sprint(rand.Uint64()))+"&timeout=2s", "--drain-interval", "300ms")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	sql := testenv.SQL(t, databaseURL)
	sum := func(column, table string) (total int64) {
		assert.NoError(t, sql.QueryRow(t.Context(), "SELECT COALESCE(SUM("+column+"), 0) FROM "+table).Scan(&total))
		return total
	}
	counted := func() int64 { return sum("downloads_count", "repositories") }
	tr := &traffic{t: t, nodes: c.Nodes}

	// Outages and a rolling restart may cost no count.
	stop := tr.start()
	tr.awaitProgress()
	for _, link := range []*testenv.Link{database, s3} {
		for _, cutOff := range []func(){link.Refuse, link.DropReplies} {
			refused := tr.refused.Load()
			cutOff()
			tr.awaitReadiness(false)
			tr.await("a 503", func() bool { return tr.refused.Load() > refused })
			link.Restore()
			tr.awaitReadiness(true)
			tr.awaitProgress()
		}
	}
	for _, cutOff := range []func(){redis.Refuse, redis.BlackHole} {
		cutOff()
		before := counted()
		tr.await("counts without Redis", func() bool { return counted() > before+50 })
		tr.awaitReadiness(true)
		redis.Restore()
	}
	for _, node := range c.Nodes {
		require.NoError(t, node.Stop())
		require.NoError(t, node.Start(t.Context()))
	}
	stop()
	tr.drain(c.Nodes...)
	require.Equal(t, tr.downloads(), counted())
	require.Equal(t, tr.downloads(), sum("downloads_count", "version_downloads"))

	// A kill may cost what the node delivered since it last handed over.
	var atRisk int64
	tr.cut.Store(0)
	stop = tr.start()
	for i, node := range c.Nodes {
		atRisk -= tr.delivered[i].Load()
		tr.drain(node)
		tr.awaitProgress()
		node.Kill()
		tr.awaitProgress()
		atRisk += tr.delivered[i].Load()
		require.NoError(t, node.Start(t.Context()))
	}
	stop()
	tr.drain(c.Nodes...)
	t.Logf("%d publishes acknowledged, %d not; %d downloads, %d counted, %d at risk in kills; %d answers of 503",
		len(tr.acknowledged), len(tr.unknown), tr.downloads(), counted(), atRisk, tr.refused.Load())
	assert.GreaterOrEqual(t, counted(), tr.downloads()-atRisk)
	assert.LessOrEqual(t, counted(), tr.downloads()+tr.cut.Load())

	stored := int64(len(tr.acknowledged))
	for _, p := range tr.acknowledged {
		require.NoError(t, p.fetch(t.Context(), c.Client, p.home()))
	}
	for _, p := range tr.unknown { // Each is there in full, or not at all.
		if err := p.fetch(t.Context(), c.Client, p.home()); err == nil {
			stored++
		} else {
			requireStatus(t, http.StatusNotFound, err)
		}
	}
	assert.Equal(t, stored, sum("artifacts_count", "repositories"))
	var recount struct{ Drift []struct{} }
	require.NoError(t, c.API(t.Context(), http.MethodPost, "/admin/reconcile", nil, &recount))
	assert.Empty(t, recount.Drift)
}
