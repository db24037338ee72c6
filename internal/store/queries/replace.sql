-- name: DropFile :exec
DELETE FROM files WHERE id = $1;

-- name: DropVersionFiles :many
DELETE FROM files WHERE version_id = $1 RETURNING blob_id;

-- name: RenewVersion :exec
UPDATE versions SET publisher = @publisher, created_at = @created_at, changed_revision = @revision WHERE id = @id;
