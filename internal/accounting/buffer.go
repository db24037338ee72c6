package accounting

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	bufferShards = 4
	// redisTimeout bounds each exchange with Redis, its retries included.
	redisTimeout = 2 * time.Second
	scanPage     = 64
)

var errBuffer = errors.New("redis")

// The client would print each failed dial. Failures are reported as rationed warnings.
func init() { logging.Disable() }

// buffer is where the batches of all nodes meet. Each shard of a family is a
// hash of batches by id, and the family's dirty set names the shards that have
// any. Nothing relies on Redis to keep a batch, or to keep it only once.
type buffer struct {
	client *redis.Client
	// prefix keeps installations that share a Redis apart.
	prefix string
}

// CheckRedisURL fails unless address is usable. Its error does not repeat a password.
func CheckRedisURL(address string) error {
	_, err := redisOptions(address)
	return err
}

func redisOptions(address string) (*redis.Options, error) {
	options, err := redis.ParseURL(address)
	// The parser quotes whatever part of a password it took for something else.
	if err != nil && strings.Contains(address, "@") {
		return nil, errors.New("check its scheme and options, and percent-encode the password")
	}
	return options, err
}

// newBuffer does not connect, so a node starts with Redis down.
func newBuffer(address string, installation int64) (*buffer, error) {
	options, err := redisOptions(address)
	if err != nil {
		return nil, err
	}
	options.ContextTimeoutEnabled, options.DialerRetries = true, 1
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &buffer{redis.NewClient(options), fmt.Sprintf("larder:{%d}:", installation)}, nil
}

func (b *buffer) dirtyKey(f *Family) string { return b.prefix + f.Name + ":dirty" }

func (b *buffer) shardKey(f *Family, shard int) string {
	return b.prefix + f.Name + ":" + strconv.Itoa(shard)
}

// exchange runs one bounded call to Redis. Its error is an [errBuffer].
func exchange(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	if err := call(ctx); err != nil {
		return fmt.Errorf("%w: %w", errBuffer, err)
	}
	return nil
}

// push stores batches and marks their shards dirty, in one atomic step.
func (b *buffer) push(ctx context.Context, f *Family, batches []Batch) error {
	tx := b.client.TxPipeline()
	for _, batch := range batches {
		deltas, err := json.Marshal(batch.Deltas)
		if err != nil {
			return err
		}
		tx.HSet(ctx, b.shardKey(f, batch.Shard), batch.ID, deltas)
		tx.SAdd(ctx, b.dirtyKey(f), batch.Shard)
	}
	return exchange(ctx, func(ctx context.Context) error {
		_, err := tx.Exec(ctx)
		return err
	})
}

func (b *buffer) dirty(ctx context.Context, f *Family) (shards []int, _ error) {
	err := exchange(ctx, func(ctx context.Context) error {
		members := b.client.SMembers(ctx, b.dirtyKey(f))
		return errors.Join(members.Err(), members.ScanSlice(&shards))
	})
	return shards, err
}

// entry is a batch as Redis holds it.
type entry struct{ id, deltas string }

// scan returns a page of a shard. Pages from cursor 0 until it comes back hold
// every batch that was there throughout, some perhaps twice.
func (b *buffer) scan(ctx context.Context, f *Family, shard int, cursor uint64) (page []entry, next uint64, _ error) {
	err := exchange(ctx, func(ctx context.Context) (err error) {
		var pairs []string
		pairs, next, err = b.client.HScan(ctx, b.shardKey(f, shard), cursor, "", scanPage).Result()
		for i := 0; i+1 < len(pairs); i += 2 {
			page = append(page, entry{pairs[i], pairs[i+1]})
		}
		return err
	})
	return page, next, err
}

// batch fails for an entry that no write-back could apply.
func (e entry) batch(f *Family) (batch Batch, err error) {
	if batch.ID, err = strconv.ParseInt(e.id, 10, 64); err != nil || batch.ID <= 0 {
		return batch, fmt.Errorf("%w: a batch has no id", ErrBadDelta)
	}
	if err = json.Unmarshal([]byte(e.deltas), &batch.Deltas); err == nil {
		_, err = f.merge(batch.Deltas)
	}
	return batch, err
}

// A shard stays dirty if a batch has arrived since it was read.
var removeBatches = redis.NewScript(`
for i = 2, #ARGV do redis.call('HDEL', KEYS[1], ARGV[i]) end
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('SREM', KEYS[2], ARGV[1]) end
return 0`)

func (b *buffer) remove(ctx context.Context, f *Family, shard int, ids []string) error {
	return exchange(ctx, func(ctx context.Context) error {
		args := append([]string{strconv.Itoa(shard)}, ids...)
		return removeBatches.Run(ctx, b.client, []string{b.shardKey(f, shard), b.dirtyKey(f)}, args).Err()
	})
}
