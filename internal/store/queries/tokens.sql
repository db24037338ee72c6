-- name: InsertToken :exec
INSERT INTO tokens (id, user_id, parent_id, depth, name, hash, namespace_id, repository_id, role, metrics_only, created_at, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12);

-- name: TokenByHash :one
SELECT * FROM tokens WHERE hash = $1;

-- name: TokenByID :one
SELECT * FROM tokens WHERE id = $1;

-- name: DescribeTokens :many
SELECT sqlc.embed(t), COALESCE(n.name, '') AS namespace, COALESCE(r.name, '') AS repository
FROM tokens t
LEFT JOIN namespaces n ON n.id = t.namespace_id
LEFT JOIN repositories r ON r.id = t.repository_id
WHERE t.user_id = @user_id AND t.id > @after
ORDER BY t.id LIMIT @page_size;

-- name: ReplaceTokenHash :execrows
UPDATE tokens SET hash = @hash WHERE id = @id;

-- name: DeleteToken :exec
DELETE FROM tokens WHERE id = $1;

-- name: DeleteTokensMadeForOthers :exec
DELETE FROM tokens WHERE tokens.user_id <> @user_id AND parent_id IN (SELECT p.id FROM tokens p WHERE p.user_id = @user_id);
