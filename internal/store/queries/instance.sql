-- name: Instance :one
SELECT * FROM instance;

-- name: CountBoot :one
UPDATE instance SET boots = boots + 1 RETURNING boots;

-- name: LockInstance :one
UPDATE instance SET boots = boots RETURNING *;

-- name: SetAdminToken :exec
UPDATE instance SET admin_token_id = @admin_token_id, admin_token_hash = @admin_token_hash;
