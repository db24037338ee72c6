-- name: VersionUses :many
SELECT v.id, v.name, v.series, v.created_at, v.restored_at,
    CAST((SELECT COALESCE(MAX(d.last_used_at), 0) FROM version_downloads d WHERE d.version_id = v.id) AS BIGINT) AS last_used
FROM versions v WHERE v.package_id = $1 AND v.deleted_at = 0;

-- name: PackageTags :many
SELECT name, version_id, updated_at FROM tags WHERE package_id = $1 ORDER BY name;

-- name: VersionLinks :many
-- The edges between versions, from the one that keeps to the one that is kept.
SELECT e.version_id AS keeper_id, v.id AS kept_id FROM edges e
JOIN files f ON f.package_id = e.package_id AND f.path = e.target
JOIN versions v ON v.id = f.version_id
WHERE e.package_id = @package_id AND e.kind = 'needs';

-- name: Attachments :many
SELECT version_id, target FROM edges WHERE package_id = $1 AND kind = 'attaches';

-- name: FilesThatGoWith :many
-- Counts, for each blob, the files that would go if some versions of a package
-- were purged, and the files that the repository has.
WITH going (id) AS (SELECT CAST(t.value ->> 0 AS BIGINT) FROM json_each(@ids) t),
freed (file_id, blob_id) AS (
    SELECT f.id, f.blob_id FROM files f WHERE f.version_id IN (SELECT id FROM going)
    UNION
    SELECT f.id, f.blob_id FROM edges e JOIN files f ON f.package_id = e.package_id AND f.path = e.target
    WHERE e.version_id IN (SELECT id FROM going) AND e.kind = 'needs' AND f.version_id IS NULL AND NOT EXISTS (
        SELECT 1 FROM edges o WHERE o.package_id = e.package_id AND o.kind = 'needs' AND o.target = e.target
          AND o.version_id NOT IN (SELECT id FROM going))
)
SELECT b.id, b.size_bytes, COUNT(*) AS going_files,
    (SELECT COUNT(*) FROM files f CROSS JOIN packages p
        WHERE f.blob_id = b.id AND p.id = f.package_id AND p.repository_id = @repository_id) AS all_files
FROM freed JOIN blobs b ON b.id = freed.blob_id
GROUP BY b.id, b.size_bytes;

-- name: LeastUsed :many
-- A cache's versions, and its files that no version has or needs. One that was
-- never used counts from when it was cached, which its id tells.
SELECT u.package, u.version, u.path, CAST(u.size_bytes AS BIGINT) AS size_bytes, CAST(u.used AS BIGINT) AS used FROM (
    SELECT p.name AS package, v.name AS version, '' AS path, 0 AS size_bytes,
        COALESCE((SELECT MAX(d.last_used_at) FROM version_downloads d WHERE d.version_id = v.id),
            v.id / CAST(@ids_per_milli AS BIGINT) + CAST(@id_epoch AS BIGINT)) AS used
    FROM packages p JOIN versions v ON v.package_id = p.id WHERE p.repository_id = @repository_id
    UNION ALL
    SELECT p.name, '', f.path, b.size_bytes, f.id / CAST(@ids_per_milli AS BIGINT) + CAST(@id_epoch AS BIGINT)
    FROM packages p JOIN files f ON f.package_id = p.id JOIN blobs b ON b.id = f.blob_id
    WHERE p.repository_id = @repository_id AND f.version_id IS NULL
      AND NOT EXISTS (SELECT 1 FROM edges e WHERE e.package_id = p.id AND e.kind = 'needs' AND e.target = f.path)
) u ORDER BY u.used, u.package, u.version LIMIT @page_size;

-- name: RenewRepositoryVersions :exec
UPDATE versions SET restored_at = @restored_at
WHERE deleted_at = 0 AND package_id IN (SELECT p.id FROM packages p WHERE p.repository_id = @repository_id);
