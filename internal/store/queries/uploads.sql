-- name: InsertUpload :exec
INSERT INTO uploads (id, repository_id, package, active_at) VALUES ($1, $2, $3, $4);

-- name: UploadSize :one
SELECT size_bytes FROM uploads WHERE id = @id AND repository_id = @repository_id AND package = @package;

-- name: GrowUpload :execrows
UPDATE uploads SET size_bytes = @new_size, active_at = @active_at WHERE id = @id AND size_bytes = @old_size;

-- name: InsertUploadChunk :exec
INSERT INTO upload_chunks (upload_id, first_byte, size_bytes, sha256, object_key) VALUES ($1, $2, $3, $4, $5);

-- name: UploadChunks :many
SELECT size_bytes, sha256, object_key FROM upload_chunks
WHERE upload_id = @upload_id AND first_byte < @before ORDER BY first_byte;

-- name: DeleteUpload :execrows
DELETE FROM uploads WHERE id = @id AND size_bytes = @size_bytes;
