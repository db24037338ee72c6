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
INSERT INTO repositories (id, namespace_id, name, format, kind, settings, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT DO NOTHING;

-- name: RepositoryByName :one
SELECT r.* FROM repositories r JOIN namespaces n ON n.id = r.namespace_id
WHERE n.name = @namespace AND r.name = @name;

-- name: ListRepositories :many
SELECT * FROM repositories WHERE namespace_id = @namespace_id AND name > @after
ORDER BY name LIMIT @page_size;

-- name: LockRepository :one
UPDATE repositories SET settings = settings WHERE id = $1 RETURNING *;

-- name: SetRepositorySettings :exec
UPDATE repositories SET settings = @settings WHERE id = @id;

-- name: SetRepositoryDeleted :exec
UPDATE repositories SET deleted_at = @deleted_at WHERE id = @id;
