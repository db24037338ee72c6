-- name: DropFile :exec
DELETE FROM files WHERE id = $1;

-- name: DropVersionFiles :many
DELETE FROM files WHERE version_id = $1 RETURNING blob_id;

-- name: RenewVersion :exec
UPDATE versions SET publisher = @publisher, created_at = @created_at, changed_revision = @revision WHERE id = @id;

-- name: HoldBlob :one
-- Takes the lock that UpsertBlob takes, so no new file can name the blob meanwhile.
UPDATE blobs SET size_bytes = size_bytes WHERE id = $1 RETURNING size_bytes;

-- name: UnlinkUnusedBlob :execrows
DELETE FROM repository_blobs
WHERE repository_blobs.blob_id = @blob_id AND repository_blobs.repository_id = @repository_id AND NOT EXISTS (
    SELECT 1 FROM files f JOIN packages p ON p.id = f.package_id WHERE f.blob_id = @blob_id AND p.repository_id = @repository_id);
