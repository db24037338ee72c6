package accounting

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A parcel is the model's one download. It counts once it is applied, and it
// can be applied for as long as a node or Redis has it.
type parcel struct {
	repository int64
	holder     *node
	// sealed parcels are applied by their holder at due.
	sealed                  bool
	due                     time.Time
	inRedis, saved, applied bool
}

// A simulation does the same at random to real nodes and to a model of them.
type simulation struct {
	*world
	*rand.Rand
	nodes   [3]*node
	clock   time.Time
	parcels []*parcel
	dump    map[string]string

	live []int64
	// offset is how far hand edits have put artifacts_count from the truth.
	offset   int64
	recounts []recountUnderWay
}

type recountUnderWay struct {
	scope  scope
	offset int64
	stale  bool
}

func TestAnyInterleavingMatchesTheModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			eachEngine(t, func(t *testing.T, w *world) {
				s := &simulation{world: w.withRedis(), Rand: rand.New(rand.NewPCG(seed, seed)), clock: time.Now()}
				for i := range s.nodes {
					s.nodes[i] = w.node()
				}
				moves := []func(*node){
					s.emit, s.emit, s.emit, s.tick, s.tick, s.tick, s.wait, s.retry, s.jobs, s.dyingWorker, s.drain, s.crash, s.stop,
					s.flushRedis, s.saveRedis, s.restoreRedis, s.publish, s.delete, s.editByHand, s.beginRecount, s.endRecount,
				}
				for range 600 {
					moves[s.IntN(len(moves))](s.nodes[s.IntN(len(s.nodes))])
					s.compare()
				}
				for _, n := range s.nodes {
					s.drain(n)
				}
				s.compare()
				_, err := s.nodes[0].Reconcile(t.Context())
				require.NoError(t, err)
				require.EqualValues(t, len(s.live), s.column("artifacts_count", repo))
			})
		})
	}
}

func (s *simulation) compare() {
	want := make([]int64, repositories)
	for _, p := range s.parcels {
		if p.applied {
			want[p.repository-1]++
		}
	}
	require.Equal(s, want, s.numbers("SELECT downloads_count FROM repositories ORDER BY id"))
	require.Equal(s, want, s.numbers(`SELECT (SELECT COALESCE(SUM(d.downloads_count), 0) FROM version_downloads d WHERE d.version_id = r.id)
		FROM repositories r ORDER BY id`))
}

// compareArtifacts belongs where the journal is empty.
func (s *simulation) compareArtifacts() {
	require.Equal(s, int64(len(s.live))+s.offset, s.column("artifacts_count", repo))
}

func (s *simulation) each(change func(*parcel)) {
	for _, p := range s.parcels {
		change(p)
	}
}

func (s *simulation) emit(n *node) {
	for range 1 + s.IntN(6) {
		p := &parcel{repository: 1 + s.Int64N(repositories), holder: n}
		s.parcels = append(s.parcels, p)
		n.serve(p.repository, 1)
	}
}

func (s *simulation) wait(n *node) { s.clock = s.clock.Add(n.patience / 2) }

func (s *simulation) tick(n *node) {
	require.NoError(s, n.stepAt(s.clock))
	s.each(func(p *parcel) {
		if p.holder == n && !p.sealed {
			p.sealed, p.inRedis, p.due = true, true, s.clock.Add(n.patience)
		}
		p.applied = p.applied || p.holder == n && !p.due.After(s.clock)
	})
}

// retry sends Redis all that the node holds, again.
func (s *simulation) retry(n *node) {
	require.NoError(s, n.eachLane(func(ln *lane) error { return ln.handOver(s.Context()) }))
	s.each(func(p *parcel) {
		if p.holder == n {
			p.sealed, p.inRedis = true, true
		}
	})
}

func (s *simulation) applyBuffered() {
	s.each(func(p *parcel) { p.applied = p.applied || p.inRedis })
}

func (s *simulation) applyHeld(n *node) {
	s.each(func(p *parcel) { p.applied = p.applied || p.holder == n })
}

func (s *simulation) jobs(n *node) {
	n.runJobs()
	s.applyBuffered()
	s.compareArtifacts()
}

// dyingWorker commits, and never removes.
func (s *simulation) dyingWorker(n *node) {
	for _, ln := range n.lanes {
		for shard := range bufferShards {
			g, _, _, err := ln.readShard(s.Context(), shard, 0)
			require.NoError(s, err)
			_, err = ln.apply(s.Context(), g.batches...)
			require.NoError(s, err)
		}
	}
	s.applyBuffered()
}

func (s *simulation) drain(n *node) {
	n.drain()
	s.applyBuffered()
	s.applyHeld(n)
	s.compareArtifacts()
}

func (s *simulation) crash(n *node) { s.nodes[slices.Index(s.nodes[:], n)] = s.node() }

func (s *simulation) stop(n *node) {
	require.NoError(s, n.Flush(s.Context()))
	s.applyHeld(n)
	s.crash(n)
}

func (s *simulation) flushRedis(*node) {
	require.NoError(s, s.redis.Client.FlushAll(s.Context()).Err())
	s.each(func(p *parcel) { p.inRedis = false })
}

func (s *simulation) saveRedis(*node) {
	s.dump = map[string]string{}
	for _, key := range s.redis.Client.Keys(s.Context(), "*").Val() {
		s.dump[key] = s.redis.Client.Dump(s.Context(), key).Val()
	}
	s.each(func(p *parcel) { p.saved = p.inRedis })
}

func (s *simulation) restoreRedis(n *node) {
	s.flushRedis(n)
	for key, value := range s.dump {
		require.NoError(s, s.redis.Client.Restore(s.Context(), key, 0, value).Err())
	}
	s.each(func(p *parcel) { p.inRedis = p.saved })
}

func (s *simulation) publish(n *node) { s.live = append(s.live, n.publish(repo, 10)) }

func (s *simulation) delete(n *node) {
	if len(s.live) > 0 {
		n.trash(repo, s.live[0])
		s.live = s.live[1:]
	}
}

func (s *simulation) editByHand(*node) {
	s.exec("UPDATE repositories SET artifacts_count = artifacts_count + 3 WHERE id = $1", repo)
	s.offset += 3
}

func (s *simulation) beginRecount(n *node) {
	seen, err := n.lanes[RepoScoped].snapshot(s.Context(), 0)
	require.NoError(s, err)
	s.recounts = append(s.recounts, recountUnderWay{scope: seen, offset: s.offset})
}

func (s *simulation) endRecount(n *node) {
	if len(s.recounts) == 0 {
		return
	}
	i := s.IntN(len(s.recounts))
	r := s.recounts[i]
	s.recounts = slices.Delete(s.recounts, i, i+1)
	_, _, err := n.lanes[RepoScoped].rebase(s.Context(), r.scope)
	require.NoError(s, err)
	if !r.stale {
		s.offset -= r.offset
		for i := range s.recounts {
			s.recounts[i].stale = true
		}
	}
}
