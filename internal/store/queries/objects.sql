-- name: ClaimObject :execrows
INSERT INTO loose_objects (object_key, state) VALUES ($1, 'claimed')
ON CONFLICT (object_key) DO UPDATE SET state = 'claimed' WHERE loose_objects.state = 'claimed';

-- name: UnknownObjects :many
SELECT CAST(t.value ->> 0 AS TEXT) AS object_key FROM json_each(@keys) t
WHERE NOT EXISTS (SELECT 1 FROM blobs b WHERE b.object_key IN (t.value ->> 0, (t.value ->> 0) || '.damaged'))
  AND NOT EXISTS (SELECT 1 FROM loose_objects l WHERE l.object_key = (t.value ->> 0));

-- name: AddOrphans :exec
-- SQLite needs the WHERE to tell this ON from a join's.
INSERT INTO loose_objects (object_key, state) SELECT t.value ->> 0, 'orphaned' FROM json_each(@keys) t WHERE TRUE
ON CONFLICT DO NOTHING;

-- name: AddCollectedObjects :exec
INSERT INTO loose_objects (object_key, state) SELECT t.value ->> 0, 'collected' FROM json_each(@keys) t WHERE TRUE
ON CONFLICT (object_key) DO UPDATE SET state = 'collected';

-- name: LooseObjects :many
-- A lent object is one that a row names for now: a chunk, or a damaged copy.
SELECT l.object_key, l.state,
    EXISTS (SELECT 1 FROM blobs b WHERE b.object_key = l.object_key) AS owned,
    EXISTS (
        SELECT 1 FROM blobs b WHERE b.object_key = l.object_key || '.damaged'
        UNION ALL
        SELECT 1 FROM upload_chunks c WHERE c.object_key = l.object_key
    ) AS lent
FROM loose_objects l WHERE l.object_key > @after AND l.state <> 'gone'
ORDER BY l.object_key LIMIT @page_size;

-- name: MoveLooseObjects :exec
UPDATE loose_objects SET state = @new_state
WHERE object_key IN (SELECT t.value ->> 0 FROM json_each(@keys) t) AND state = @old_state;

-- name: ForgetLooseObjects :exec
DELETE FROM loose_objects WHERE object_key IN (SELECT t.value ->> 0 FROM json_each(@keys) t) AND state = @state;

-- name: ReclaimObject :exec
INSERT INTO loose_objects (object_key, state) VALUES ($1, 'claimed') ON CONFLICT DO NOTHING;

-- name: ForgetGoneObjects :exec
DELETE FROM loose_objects WHERE object_key < @before AND state = 'gone';

-- name: SetSweptKey :exec
UPDATE instance SET swept_key = @swept_key;

-- name: AdvanceGeneration :execrows
UPDATE instance SET previous_generation = generation, generation = @next WHERE generation = @present;
