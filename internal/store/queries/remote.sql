-- name: DocumentState :one
SELECT d.generation, d.repository_revision, d.etag, d.last_modified, d.sha256, d.fetched_at
FROM packages p JOIN documents d ON d.package_id = p.id
WHERE p.repository_id = @repository_id AND p.name = @package AND d.topic = @topic;

-- name: DocumentBody :one
SELECT d.body FROM packages p JOIN documents d ON d.package_id = p.id
WHERE p.repository_id = @repository_id AND p.name = @package AND d.topic = @topic;

-- name: PutDocument :exec
INSERT INTO documents (package_id, topic, generation, repository_revision, etag, last_modified, sha256, fetched_at, body)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (package_id, topic) DO UPDATE SET
    generation = excluded.generation, repository_revision = excluded.repository_revision, etag = excluded.etag,
    last_modified = excluded.last_modified, sha256 = excluded.sha256, fetched_at = excluded.fetched_at, body = excluded.body;

-- name: DeleteDocument :exec
DELETE FROM documents WHERE package_id = @package_id AND topic = @topic;

-- name: RecordSightings :exec
-- Takes a JSON object of [version, time] rows.
INSERT INTO sightings (package_id, topic, version, seen_at)
SELECT CAST(@package_id AS BIGINT), CAST(@topic AS TEXT), t.value ->> 0, CAST(t.value ->> 1 AS BIGINT)
FROM json_each(@sightings) t WHERE TRUE
ON CONFLICT (package_id, topic, version) DO UPDATE SET seen_at = excluded.seen_at WHERE excluded.seen_at < sightings.seen_at;

-- name: RecordTagMove :exec
INSERT INTO sightings (package_id, topic, version, seen_at) VALUES ($1, $2, $3, $4)
ON CONFLICT (package_id, topic, version) DO UPDATE SET seen_at = excluded.seen_at;

-- name: FirstSighting :one
SELECT CAST(COALESCE(MIN(s.seen_at), 0) AS BIGINT) FROM packages p JOIN sightings s ON s.package_id = p.id
WHERE p.repository_id = @repository_id AND p.name = @package AND s.version = @version;

-- name: TopicSightings :many
SELECT s.version,
    CAST((SELECT MIN(a.seen_at) FROM sightings a WHERE a.package_id = s.package_id AND a.version = s.version) AS BIGINT) AS first_seen
FROM packages p JOIN sightings s ON s.package_id = p.id
WHERE p.repository_id = @repository_id AND p.name = @package AND s.topic = @topic
ORDER BY s.seen_at;

-- name: TagsSeenOn :many
-- The tags that point at a hosted version, or ever did at an upstream's or at its parent.
SELECT t.name FROM packages p JOIN versions v ON v.package_id = p.id JOIN tags t ON t.version_id = v.id
WHERE p.repository_id = @repository_id AND p.name = @package AND v.name = @version
UNION
SELECT SUBSTR(s.topic, 5) FROM packages p JOIN sightings s ON s.package_id = p.id
WHERE p.repository_id = @repository_id AND p.name = @package AND s.version = @version AND s.topic LIKE 'tag %'
UNION
SELECT SUBSTR(s.topic, 5) FROM packages p
JOIN sightings c ON c.package_id = p.id AND c.version = @version AND c.topic LIKE 'children of %'
JOIN sightings s ON s.package_id = p.id AND s.version = SUBSTR(c.topic, 13)
WHERE p.repository_id = @repository_id AND p.name = @package AND s.topic LIKE 'tag %';

-- name: TagHistories :many
-- What each tag points at in a hosted package, or ever did at an upstream.
SELECT t.name AS tag, v.name AS version, v.created_at AS first_seen
FROM packages p JOIN tags t ON t.package_id = p.id JOIN versions v ON v.id = t.version_id
WHERE p.repository_id = @repository_id AND p.name = @package
UNION ALL
SELECT SUBSTR(s.topic, 5), s.version, (SELECT MIN(a.seen_at) FROM sightings a WHERE a.package_id = s.package_id AND a.version = s.version)
FROM packages p JOIN sightings s ON s.package_id = p.id
WHERE p.repository_id = @repository_id AND p.name = @package AND s.topic LIKE 'tag %';

-- name: HasMiss :one
SELECT EXISTS (SELECT 1 FROM misses WHERE repository_id = @repository_id AND package = @package AND entry = @entry);

-- name: KeepMiss :exec
INSERT INTO misses (repository_id, package, entry, holder_id)
SELECT CAST(@repository_id AS BIGINT), p.name, CAST(@entry AS TEXT), p.id FROM packages p
WHERE p.repository_id = @holder_repository_id AND p.name = @package
ON CONFLICT DO NOTHING;

-- name: ForgetMisses :exec
DELETE FROM misses WHERE repository_id = @repository_id AND package = @package;
