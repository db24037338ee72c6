-- name: Revisions :many
-- Takes a JSON object of [position, namespace id, repository id, package name] rows,
-- and answers each, in the order of their positions.
SELECT
    CAST(COALESCE((SELECT n.revision FROM namespaces n WHERE n.id = CAST(d.value ->> 1 AS BIGINT)), -1) AS BIGINT) AS namespace_revision,
    CAST(COALESCE((SELECT p.revision FROM packages p
        WHERE p.repository_id = CAST(d.value ->> 2 AS BIGINT) AND p.name = (d.value ->> 3)), 0) AS BIGINT) AS package_revision
FROM json_each(@asks) d
ORDER BY CAST(d.value ->> 0 AS BIGINT);

-- name: PackageByName :one
SELECT * FROM packages WHERE repository_id = @repository_id AND name = @name;

-- name: LiveVersions :many
SELECT id, name, series, listed_revision, changed_revision, publisher, created_at, deprecation, metadata
FROM versions WHERE package_id = $1 AND deleted_at = 0 ORDER BY id;

-- name: HasLiveVersion :one
SELECT EXISTS (SELECT 1 FROM versions WHERE package_id = $1 AND deleted_at = 0);

-- name: VersionReadme :one
SELECT readme FROM versions WHERE id = $1;

-- name: LiveTags :many
SELECT t.name, v.name AS version FROM tags t JOIN versions v ON v.id = t.version_id
WHERE t.package_id = $1 AND v.deleted_at = 0 ORDER BY t.name;

-- name: TaggedVersion :one
SELECT v.name FROM packages p JOIN tags t ON t.package_id = p.id JOIN versions v ON v.id = t.version_id
WHERE p.repository_id = @repository_id AND p.name = @package AND t.name = @tag AND v.deleted_at = 0;

-- name: FileByPath :one
SELECT sqlc.embed(f), sqlc.embed(b), COALESCE(v.name, '') AS version, COALESCE(v.deleted_at, f.deleted_at) <> 0 AS trashed
FROM packages p
JOIN files f ON f.package_id = p.id
JOIN blobs b ON b.id = f.blob_id
LEFT JOIN versions v ON v.id = f.version_id
WHERE p.repository_id = @repository_id AND p.name = @package AND f.path = @path;

-- name: BlobObjectKey :one
SELECT object_key FROM blobs WHERE id = $1;

-- name: HasCountedFile :one
SELECT EXISTS (SELECT 1 FROM files WHERE version_id = $1 AND counted);
