-- name: TakeReleasedBlobs :many
-- Locks them as a new file would, so the next statement sees all their files.
UPDATE blobs SET released_at = 0
WHERE blobs.id IN (
    SELECT b.id FROM blobs b WHERE b.released_at <> 0 AND b.released_at <= @before ORDER BY b.released_at LIMIT @page_size
) AND blobs.released_at <= @before
RETURNING id;

-- name: DeleteUnusedBlobs :many
DELETE FROM blobs
WHERE blobs.id IN (SELECT CAST(t.value ->> 0 AS BIGINT) FROM json_each(@ids) t)
  AND NOT EXISTS (SELECT 1 FROM repository_blobs l WHERE l.blob_id = blobs.id)
RETURNING namespace_id, size_bytes, object_key;

-- name: UnusedBlobs :many
SELECT b.namespace_id, COUNT(*) AS blobs, CAST(SUM(b.size_bytes) AS BIGINT) AS size_bytes FROM blobs b
WHERE b.released_at <> 0 AND b.released_at <= @before AND NOT EXISTS (SELECT 1 FROM repository_blobs l WHERE l.blob_id = b.id)
GROUP BY b.namespace_id;

-- name: DueTrash :many
SELECT p.repository_id, p.name, d.due FROM (
    SELECT v.package_id, COUNT(*) AS due FROM versions v WHERE v.deleted_at <> 0 AND v.deleted_at <= @before GROUP BY v.package_id
) d JOIN packages p ON p.id = d.package_id;

-- name: DueParts :many
SELECT p.repository_id, p.name, d.due FROM (
    SELECT f.package_id, COUNT(*) AS due FROM files f WHERE f.pending_at <> 0 AND f.pending_at <= @before GROUP BY f.package_id
) d JOIN packages p ON p.id = d.package_id;

-- name: DueRepositories :many
SELECT id FROM repositories WHERE purging OR deleted_at <> 0 AND deleted_at <= @before;

-- name: PackageNames :many
SELECT name FROM packages WHERE repository_id = @repository_id AND name > @after ORDER BY name LIMIT @page_size;

-- name: IdleUploads :one
SELECT COUNT(*) FROM uploads WHERE active_at <= @before;

-- name: DeleteIdleUploads :execrows
-- The outer test runs again on a row that took a chunk meanwhile.
DELETE FROM uploads
WHERE uploads.id IN (SELECT u.id FROM uploads u WHERE u.active_at <= @before LIMIT @page_size) AND uploads.active_at <= @before;

-- name: LiveRepositoryIDs :many
SELECT id FROM repositories WHERE deleted_at = 0 ORDER BY id;
