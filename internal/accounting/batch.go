package accounting

import "slices"

// maxDeltas bounds a batch and a write-back, since other writers may wait for it.
const maxDeltas = 10_000

// Batch is an immutable set of deltas. Its id is what makes it apply only once.
type Batch struct {
	ID     int64
	Shard  int
	Deltas []Delta
}

// shard is the same on every node, so that all of a row's deltas meet in one job.
func (k Key) shard(shards int) int {
	// The low bits of an id are its node's number, so take the high bits of a product.
	const golden = 0x9e3779b97f4a7c15
	return int(((uint64(k[0])*golden+uint64(k[1]))*golden)>>40) % shards
}

// seal turns all that has been emitted into batches.
func (ln *lane) seal() (batches []Batch) {
	merged := tally{}
	for _, e := range ln.emitters {
		for key, amounts := range e.take() {
			merged.add(ln.Family, key, amounts)
		}
	}
	shards := make([][]Delta, ln.shards)
	for _, delta := range merged.deltas() {
		shard := delta.Key.shard(ln.shards)
		shards[shard] = append(shards[shard], delta)
	}
	for shard, deltas := range shards {
		for part := range slices.Chunk(deltas, maxDeltas) {
			batches = append(batches, Batch{ID: ln.store.NewID(), Shard: shard, Deltas: part})
		}
	}
	return batches
}

// group gathers batches for one write-back.
type group struct {
	batches []Batch
	deltas  int
}

// add reports whether the group is now full.
func (g *group) add(batch Batch) (full bool) {
	g.batches, g.deltas = append(g.batches, batch), g.deltas+len(batch.Deltas)
	return g.deltas >= maxDeltas
}
