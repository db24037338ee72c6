-- name: LockPackage :one
INSERT INTO packages (id, repository_id, name, revision, search_text, created_at, updated_at)
VALUES (@id, @repository_id, @name, @id, @search_text, @created_at, @created_at)
ON CONFLICT (repository_id, name) DO UPDATE SET revision = packages.revision + 1
RETURNING id, revision, versions_count, listed_bytes, held, description, search_text;

-- name: UpdatePackage :exec
UPDATE packages SET versions_count = $2, description = $3, search_text = $4, updated_at = $5, held = $6, listed_bytes = $7 WHERE id = $1;

-- name: ListedBytes :one
SELECT CAST(COALESCE(SUM(size + CAST(@overhead AS BIGINT)), 0) AS BIGINT) FROM (
    SELECT OCTET_LENGTH(v.name) + COALESCE(OCTET_LENGTH(v.metadata), 0) + COALESCE(OCTET_LENGTH(v.deprecation), 0) AS size
    FROM versions v WHERE v.package_id = @package_id
    UNION ALL
    SELECT OCTET_LENGTH(t.name) FROM tags t WHERE t.package_id = @package_id
) entries;

-- name: VersionByName :one
SELECT * FROM versions WHERE package_id = @package_id AND name = @name;

-- name: InsertVersion :exec
INSERT INTO versions (id, package_id, name, series, listed_revision, changed_revision, publisher, created_at, metadata, readme)
VALUES (@id, @package_id, @name, @series, @revision, @revision, @publisher, @created_at, @metadata, @readme);

-- name: TrashVersion :exec
UPDATE versions SET deleted_at = @deleted_at, went_along = @went_along, changed_revision = @revision WHERE id = @id;

-- name: RestoreVersion :exec
UPDATE versions SET deleted_at = 0, restored_at = @restored_at, listed_revision = @revision, changed_revision = @revision
WHERE id = @id;

-- name: DeprecateVersion :exec
UPDATE versions SET deprecation = @deprecation, changed_revision = @revision WHERE id = @id;

-- name: UpsertBlob :one
-- On a duplicate this locks the older row, and adds the digests that it lacks.
INSERT INTO blobs (id, namespace_id, sha256, size_bytes, object_key, md5, sha1, sha512, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (namespace_id, sha256) DO UPDATE SET
    md5 = COALESCE(NULLIF(blobs.md5, ''), excluded.md5),
    sha1 = COALESCE(NULLIF(blobs.sha1, ''), excluded.sha1),
    sha512 = COALESCE(NULLIF(blobs.sha512, ''), excluded.sha512)
RETURNING id, object_key;

-- name: ReplaceBlobObject :execrows
UPDATE blobs SET object_key = @new_key WHERE id = @id AND object_key = @old_key;

-- name: LinkBlob :execrows
INSERT INTO repository_blobs (blob_id, repository_id) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: InsertFile :exec
INSERT INTO files (id, package_id, path, version_id, blob_id, media_type, counted, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: SetTag :execrows
INSERT INTO tags (package_id, name, version_id, updated_at) VALUES ($1, $2, $3, $4)
ON CONFLICT (package_id, name) DO UPDATE SET version_id = excluded.version_id, updated_at = excluded.updated_at
WHERE tags.version_id <> excluded.version_id;

-- name: DeleteTag :execrows
DELETE FROM tags WHERE package_id = @package_id AND name = @name;

-- name: TagsOfVersion :many
SELECT name FROM tags WHERE version_id = $1;

-- name: DeleteTagsOfVersion :exec
DELETE FROM tags WHERE version_id = $1;
