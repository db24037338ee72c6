-- name: InsertPass :execrows
INSERT INTO passes (hash, purpose, user_id, user_revision, token_id, namespace_id, repository_id, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT DO NOTHING;

-- name: PassByHash :one
SELECT p.* FROM passes p JOIN users u ON u.id = p.user_id
WHERE p.hash = @hash AND p.expires_at > @now AND p.user_revision = u.passes_revision;

-- name: DeletePass :execrows
DELETE FROM passes WHERE hash = $1;

-- name: DeleteExpiredPasses :exec
DELETE FROM passes WHERE expires_at <= @now;

-- name: DeletePassesOfToken :exec
DELETE FROM passes WHERE token_id = $1;

-- name: EndPassesOfUser :exec
UPDATE users SET passes_revision = passes_revision + 1 WHERE id = $1;
