-- name: InsertUser :execrows
INSERT INTO users (id, name, password_hash, administrator, created_at)
VALUES ($1, $2, $3, $4, $5)
ON CONFLICT DO NOTHING;

-- name: UserByName :one
SELECT * FROM users WHERE name = $1;

-- name: UserByID :one
SELECT * FROM users WHERE id = $1;

-- name: ListUsers :many
SELECT * FROM users WHERE name > @after ORDER BY name LIMIT @page_size;

-- name: UpdateUser :one
UPDATE users SET
    password_hash = COALESCE(NULLIF(CAST(@password_hash AS TEXT), ''), password_hash),
    administrator = COALESCE(sqlc.narg(administrator), administrator),
    disabled = COALESCE(sqlc.narg(disabled), disabled)
WHERE id = @id RETURNING *;

-- name: DeleteUser :exec
DELETE FROM users WHERE id = $1;

-- name: InsertGrant :one
INSERT INTO grants (id, user_id, namespace_id, repository_id, role, created_at)
VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (user_id, namespace_id, COALESCE(repository_id, 0), role) DO UPDATE SET role = excluded.role
RETURNING id, created_at;

-- name: GrantsOfUser :many
SELECT * FROM grants WHERE user_id = $1;

-- name: GrantByID :one
SELECT * FROM grants WHERE id = @id AND namespace_id = @namespace_id;

-- name: ListGrants :many
SELECT g.id, u.name AS user_name, COALESCE(r.name, '') AS repository, g.role, g.created_at
FROM grants g
JOIN users u ON u.id = g.user_id
LEFT JOIN repositories r ON r.id = g.repository_id
WHERE g.namespace_id = @namespace_id AND g.id > @after
  AND (CAST(@repository_id AS BIGINT) = 0 OR g.repository_id = @repository_id)
ORDER BY g.id LIMIT @page_size;

-- name: DeleteGrant :exec
DELETE FROM grants WHERE id = $1;
