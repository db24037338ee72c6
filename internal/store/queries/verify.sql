-- name: UsedBlobs :many
SELECT b.id, b.sha256, b.size_bytes, b.object_key FROM blobs b
WHERE b.id > @after AND EXISTS (SELECT 1 FROM repository_blobs l WHERE l.blob_id = b.id)
ORDER BY b.id LIMIT @page_size;

-- name: UsedBytes :one
SELECT CAST(COALESCE(SUM(b.size_bytes), 0) AS BIGINT) FROM blobs b
WHERE EXISTS (SELECT 1 FROM repository_blobs l WHERE l.blob_id = b.id);

-- name: FilesOfBlob :many
SELECT r.id AS repository_id, n.name AS namespace, r.name AS repository, p.name AS package, COALESCE(v.name, '') AS version, f.path
FROM blobs b
JOIN files f ON f.blob_id = b.id
JOIN packages p ON p.id = f.package_id
JOIN repositories r ON r.id = p.repository_id
JOIN namespaces n ON n.id = r.namespace_id
LEFT JOIN versions v ON v.id = f.version_id
WHERE b.id = @id AND b.object_key = @object_key;

-- name: BlobsByKey :many
SELECT b.object_key, b.sha256, b.size_bytes FROM blobs b
WHERE b.object_key > @after AND EXISTS (SELECT 1 FROM repository_blobs l WHERE l.blob_id = b.id)
ORDER BY b.object_key LIMIT @page_size;

-- name: Identity :one
SELECT installation_id, generation, key_fingerprint FROM instance;
