-- name: RepositoryWithNamespace :one
SELECT sqlc.embed(r), n.name AS namespace FROM repositories r JOIN namespaces n ON n.id = r.namespace_id WHERE r.id = $1;

-- name: DueVersions :many
SELECT id FROM versions WHERE package_id = @package_id AND deleted_at <> 0 AND deleted_at <= @before
ORDER BY deleted_at LIMIT @page_size;

-- name: SomeVersions :many
SELECT id FROM versions WHERE package_id = @package_id LIMIT @page_size;

-- name: EraseVersionFiles :many
DELETE FROM files WHERE version_id IN (SELECT CAST(t.value ->> 0 AS BIGINT) FROM json_each(@ids) t) RETURNING blob_id;

-- name: EraseNeeds :many
DELETE FROM edges WHERE version_id IN (SELECT CAST(t.value ->> 0 AS BIGINT) FROM json_each(@ids) t) AND kind = 'needs'
RETURNING target;

-- name: EraseVersions :many
DELETE FROM versions WHERE id IN (SELECT CAST(t.value ->> 0 AS BIGINT) FROM json_each(@ids) t) RETURNING name, deleted_at;

-- name: EraseUnneededParts :many
DELETE FROM files
WHERE files.package_id = @package_id AND files.path IN (SELECT t.value ->> 0 FROM json_each(@paths) t)
  AND files.version_id IS NULL AND files.pending_at = 0
  AND NOT EXISTS (SELECT 1 FROM edges e WHERE e.package_id = files.package_id AND e.kind = 'needs' AND e.target = files.path)
RETURNING blob_id;

-- name: EraseSomeFiles :many
DELETE FROM files WHERE id IN (SELECT f.id FROM files f WHERE f.package_id = @package_id LIMIT @page_size) RETURNING blob_id;

-- name: OverdueParts :many
SELECT path, pending_at FROM files WHERE package_id = @package_id AND pending_at <> 0 AND pending_at <= @before
ORDER BY pending_at LIMIT @page_size;

-- name: SettleParts :exec
UPDATE files SET pending_at = 0
WHERE package_id = @package_id AND path IN (SELECT t.value ->> 0 FROM json_each(@paths) t) AND pending_at <> 0;

-- name: SetVersionsCount :exec
UPDATE packages SET versions_count = @versions_count WHERE id = @id;

-- name: ReleaseBlobs :many
-- Takes the lock that UpsertBlob takes, so no new file can name them meanwhile.
UPDATE blobs SET released_at = CASE WHEN released_at > @released_at THEN released_at ELSE @released_at END
WHERE id IN (SELECT CAST(t.value ->> 0 AS BIGINT) FROM json_each(@ids) t)
RETURNING id, size_bytes;

-- name: UnlinkUnusedBlobs :many
-- CROSS JOIN keeps SQLite from walking the repository's packages.
DELETE FROM repository_blobs
WHERE repository_blobs.blob_id IN (SELECT CAST(t.value ->> 0 AS BIGINT) FROM json_each(@ids) t)
  AND repository_blobs.repository_id + 0 = CAST(@repository_id AS BIGINT)
  AND NOT EXISTS (
    SELECT 1 FROM files f CROSS JOIN packages p
    WHERE f.blob_id = repository_blobs.blob_id AND p.id = f.package_id AND p.repository_id = repository_blobs.repository_id)
RETURNING blob_id;

-- name: DropEmptyPackage :exec
DELETE FROM packages
WHERE packages.id = @id AND NOT EXISTS (SELECT 1 FROM versions v WHERE v.package_id = @id)
  AND NOT EXISTS (SELECT 1 FROM files f WHERE f.package_id = @id)
  AND NOT EXISTS (SELECT 1 FROM attributes a WHERE a.package_id = @id)
  AND NOT (packages.held AND CAST(@hosted AS BOOLEAN)) AND NOT EXISTS (SELECT 1 FROM documents d WHERE d.package_id = @id);

-- name: DropPackage :exec
DELETE FROM packages WHERE id = $1;

-- name: BeginRepositoryPurge :execrows
-- No name has a tilde, so this frees the one that it had.
UPDATE repositories SET purging = TRUE, name = '~' || CAST(id AS TEXT)
WHERE id = @id AND NOT purging AND deleted_at <> 0 AND deleted_at <= @before;

-- name: DeleteRepositoryGrants :exec
DELETE FROM grants WHERE repository_id = $1;

-- name: DeleteRepositoryTokens :exec
DELETE FROM tokens WHERE repository_id = $1;

-- name: DeleteRepositoryUploads :exec
DELETE FROM uploads WHERE repository_id = $1;

-- name: DropRepository :exec
DELETE FROM repositories WHERE repositories.id = @id AND repositories.purging
  AND NOT EXISTS (SELECT 1 FROM packages p WHERE p.repository_id = @id);
