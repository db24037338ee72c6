-- name: RepositoriesOfFormat :many
SELECT n.name AS namespace, sqlc.embed(r) FROM repositories r JOIN namespaces n ON n.id = r.namespace_id
WHERE r.format = @format AND r.deleted_at = 0;
