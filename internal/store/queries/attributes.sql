-- name: Attributes :many
SELECT name, value FROM attributes WHERE package_id = $1;

-- name: SetAttribute :exec
INSERT INTO attributes (package_id, name, value) VALUES ($1, $2, $3)
ON CONFLICT (package_id, name) DO UPDATE SET value = excluded.value;
