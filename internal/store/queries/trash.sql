-- name: Companions :many
-- The live versions that are there only for the sake of a trashed one: those
-- attached to it, and the untagged ones that it needs.
SELECT v.name FROM edges e JOIN versions v ON v.id = e.version_id
WHERE e.package_id = @package_id AND e.kind = 'attaches' AND e.target = @name AND v.deleted_at = 0
UNION
SELECT v.name FROM edges e
JOIN files f ON f.package_id = e.package_id AND f.path = e.target
JOIN versions v ON v.id = f.version_id
WHERE e.version_id = @version_id AND e.kind = 'needs' AND v.deleted_at = 0
  AND NOT EXISTS (SELECT 1 FROM tags t WHERE t.version_id = v.id);

-- name: TrashedAttachments :many
SELECT v.name FROM edges e JOIN versions v ON v.id = e.version_id
WHERE e.package_id = @package_id AND e.kind = 'attaches' AND e.target = @subject AND v.deleted_at <> 0 AND v.went_along;

-- name: LastTrashed :many
SELECT v.name FROM versions v
WHERE v.package_id = @package_id AND v.deleted_at <> 0 AND v.changed_revision = (
    SELECT MAX(t.changed_revision) FROM versions t WHERE t.package_id = @package_id AND t.deleted_at <> 0)
ORDER BY v.id;

-- name: ListTrash :many
-- CROSS JOIN has SQLite begin with the trash, not with all packages.
SELECT v.id, p.name AS package, v.name, v.deleted_at, v.went_along,
    CAST((SELECT COALESCE(SUM(b.size_bytes), 0) FROM files f JOIN blobs b ON b.id = f.blob_id WHERE f.version_id = v.id) AS BIGINT) AS size_bytes
FROM versions v CROSS JOIN packages p
WHERE p.id = v.package_id AND p.repository_id = @repository_id AND CAST(@package AS TEXT) IN ('', p.name) AND v.deleted_at <> 0
  AND (v.deleted_at < @before_at OR v.deleted_at = @before_at AND v.id < @before_id)
ORDER BY v.deleted_at DESC, v.id DESC LIMIT @page_size;

-- name: ListPendingParts :many
SELECT f.id, p.name AS package, f.path, b.size_bytes, f.pending_at
FROM files f JOIN packages p ON p.id = f.package_id JOIN blobs b ON b.id = f.blob_id
WHERE p.repository_id = @repository_id AND f.pending_at <> 0 AND f.id > @after
  AND NOT EXISTS (SELECT 1 FROM edges e WHERE e.package_id = f.package_id AND e.kind = 'needs' AND e.target = f.path)
ORDER BY f.id LIMIT @page_size;
