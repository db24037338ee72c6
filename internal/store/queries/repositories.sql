-- name: InsertNamespace :execrows
INSERT INTO namespaces (id, name, quota_bytes, created_at) VALUES ($1, $2, $3, $4)
ON CONFLICT DO NOTHING;

-- name: NamespaceByName :one
SELECT * FROM namespaces WHERE name = $1;

-- name: ListNamespaces :many
SELECT * FROM namespaces WHERE name > @after ORDER BY name LIMIT @page_size;

-- name: SetQuota :exec
UPDATE namespaces SET quota_bytes = @quota_bytes WHERE id = @id;

-- name: InsertRepository :execrows
INSERT INTO repositories (id, namespace_id, name, format, kind, settings, credentials, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT DO NOTHING;

-- name: RepositoryByName :one
SELECT sqlc.embed(r), n.revision AS namespace_revision FROM repositories r JOIN namespaces n ON n.id = r.namespace_id
WHERE n.name = @namespace AND r.name = @name;

-- name: ListRepositories :many
SELECT * FROM repositories WHERE namespace_id = @namespace_id AND name > @after AND NOT purging
ORDER BY name LIMIT @page_size;

-- name: RepositoryState :one
SELECT revision, deleted_at FROM repositories WHERE id = $1;

-- name: LiveRepositories :many
SELECT * FROM repositories WHERE namespace_id = $1 AND deleted_at = 0;

-- name: ReviseNamespace :exec
UPDATE namespaces SET revision = revision + 1 WHERE id = $1;

-- name: ReviseRepository :exec
UPDATE repositories SET revision = revision + 1 WHERE id = $1;

-- name: SetRepositorySettings :exec
UPDATE repositories SET settings = @settings, credentials = @credentials, revision = revision + 1 WHERE id = @id;

-- name: SetRepositoryDeleted :execrows
UPDATE repositories SET deleted_at = @deleted_at WHERE id = @id AND NOT purging;
