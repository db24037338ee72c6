-- name: RenewDocuments :exec
UPDATE documents SET generation = @generation WHERE package_id = @package_id;

-- name: PackagesWithOldDocuments :many
SELECT p.name FROM packages p
WHERE p.repository_id = @repository_id AND p.versions_count = 0
  AND EXISTS (SELECT 1 FROM documents d WHERE d.package_id = p.id AND d.fetched_at <= @before);

-- name: DeleteOldDocuments :exec
DELETE FROM documents WHERE package_id = @package_id AND fetched_at <= @before;
