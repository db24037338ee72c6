-- name: InsertEdges :execrows
-- SQLite needs the WHERE to tell this ON from a join's.
INSERT INTO edges (version_id, kind, target, package_id)
SELECT CAST(@version_id AS BIGINT), CAST(@kind AS TEXT), t.value ->> 0, CAST(@package_id AS BIGINT)
FROM json_each(@targets) t WHERE TRUE
ON CONFLICT DO NOTHING;

-- name: LiveFilesAmong :many
SELECT f.path, b.size_bytes FROM files f
JOIN blobs b ON b.id = f.blob_id
LEFT JOIN versions v ON v.id = f.version_id
WHERE f.package_id = @package_id AND f.path IN (SELECT t.value ->> 0 FROM json_each(@paths) t)
  AND f.deleted_at = 0 AND COALESCE(v.deleted_at, 0) = 0;

-- name: LiveDependantOfPath :one
SELECT v.name FROM edges e JOIN versions v ON v.id = e.version_id
WHERE e.package_id = @package_id AND e.kind = 'needs' AND e.target = @path AND v.deleted_at = 0
LIMIT 1;

-- name: LiveDependantOfVersion :one
SELECT v.name FROM files f
JOIN edges e ON e.package_id = f.package_id AND e.kind = 'needs' AND e.target = f.path
JOIN versions v ON v.id = e.version_id
WHERE f.version_id = @version_id AND v.deleted_at = 0
LIMIT 1;

-- name: UnmetNeeds :many
SELECT e.target, f.id AS file_id, v.name AS version FROM edges e
LEFT JOIN files f ON f.package_id = e.package_id AND f.path = e.target
LEFT JOIN versions v ON v.id = f.version_id
WHERE e.version_id = @version_id AND e.kind = 'needs' AND (f.id IS NULL OR f.deleted_at <> 0 OR v.deleted_at <> 0);

-- name: AttachedVersions :many
SELECT v.* FROM packages p
JOIN edges e ON e.package_id = p.id AND e.kind = 'attaches'
JOIN versions v ON v.id = e.version_id
WHERE p.repository_id = @repository_id AND p.name = @package AND e.target = @subject AND v.deleted_at = 0
ORDER BY v.id;

-- name: NeededBytes :many
-- Sums the distinct blobs that each live version in a span of ids needs, at any depth.
WITH RECURSIVE reach (root, version_id, blob_id) AS (
    SELECT v.id, v.id, CAST(0 AS BIGINT) FROM versions v
    WHERE v.package_id = @package_id AND v.deleted_at = 0 AND v.id >= @first_id AND v.id <= @last_id
    UNION
    SELECT r.root, f.version_id, f.blob_id FROM reach r
    JOIN edges e ON e.version_id = r.version_id AND e.kind = 'needs'
    JOIN files f ON f.package_id = e.package_id AND f.path = e.target
)
SELECT CAST(n.root AS BIGINT) AS version_id, CAST(SUM(b.size_bytes) AS BIGINT) AS size_bytes
FROM (SELECT DISTINCT root, blob_id FROM reach) n JOIN blobs b ON b.id = n.blob_id
GROUP BY n.root;
