-- name: DropFile :exec
DELETE FROM files WHERE id = $1;

-- name: RenameVersion :exec
UPDATE versions SET name = @name WHERE id = @id;

-- name: RenameVersionFiles :exec
UPDATE files SET path = SUBSTR(path, 1, LENGTH(path) - LENGTH(CAST(@old_suffix AS TEXT))) || CAST(@new_suffix AS TEXT)
WHERE version_id = @version_id;

-- name: RenewVersion :exec
UPDATE versions SET publisher = @publisher, created_at = @created_at, changed_revision = @revision WHERE id = @id;
