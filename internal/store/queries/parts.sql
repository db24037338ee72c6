-- name: UpsertPart :execrows
INSERT INTO files (id, package_id, path, blob_id, media_type, counted, created_at, pending_at)
VALUES ($1, $2, $3, $4, $5, FALSE, $6, $6)
ON CONFLICT (package_id, path) DO UPDATE SET deleted_at = 0, created_at = excluded.created_at, pending_at = excluded.pending_at
WHERE files.blob_id = excluded.blob_id AND files.version_id IS NULL;

-- name: TrashPart :execrows
UPDATE files SET deleted_at = @deleted_at
WHERE package_id = @package_id AND path = @path AND version_id IS NULL AND deleted_at = 0;

-- name: RestorePart :exec
UPDATE files SET deleted_at = 0 WHERE id = $1;

-- name: PackageWithPart :one
SELECT p.name FROM packages p JOIN files f ON f.package_id = p.id
WHERE p.repository_id = @repository_id AND f.path = @path AND f.version_id IS NULL AND f.deleted_at = 0
LIMIT 1;

-- name: HoldBlob :one
-- Takes the lock that UpsertBlob takes, so no new file can name the blob meanwhile.
UPDATE blobs SET size_bytes = size_bytes WHERE id = $1 RETURNING size_bytes;
