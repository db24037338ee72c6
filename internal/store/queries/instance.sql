-- name: Instance :one
SELECT * FROM instance;

-- name: CountBoot :one
UPDATE instance SET boots = boots + 1 RETURNING boots;

-- name: LockInstance :one
UPDATE instance SET boots = boots RETURNING *;

-- name: SetAdminToken :exec
UPDATE instance SET admin_token_id = @admin_token_id, admin_token_hash = @admin_token_hash;

-- name: ChooseStorage :execrows
UPDATE instance SET storage_chosen = TRUE WHERE NOT storage_chosen;

-- name: SetKeyFingerprint :exec
UPDATE instance SET key_fingerprint = @key_fingerprint;
