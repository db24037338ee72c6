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

-- name: FileUses :many
-- The files that each version of a package has, and the parts that it needs.
SELECT v.name AS version, f.id AS file_id, f.blob_id FROM versions v JOIN files f ON f.version_id = v.id
WHERE v.package_id = @package_id
UNION ALL
SELECT v.name, f.id, f.blob_id FROM edges e
JOIN versions v ON v.id = e.version_id JOIN files f ON f.package_id = e.package_id AND f.path = e.target
WHERE e.package_id = @package_id AND e.kind = 'needs' AND f.version_id IS NULL;

-- name: BlobUses :many
-- A package's blobs, each with how many files of the repository name it.
SELECT b.id, b.size_bytes,
    (SELECT COUNT(*) FROM files f CROSS JOIN packages p
        WHERE f.blob_id = b.id AND p.id = f.package_id AND p.repository_id = @repository_id) AS files
FROM blobs b WHERE b.id IN (SELECT own.blob_id FROM files own WHERE own.package_id = @package_id);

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
