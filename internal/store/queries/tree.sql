-- name: PackageNamesBetween :many
SELECT p.name FROM packages p
WHERE p.repository_id = @repository_id AND p.name >= @low AND p.name < @high
  AND EXISTS (SELECT 1 FROM versions v WHERE v.package_id = p.id AND v.deleted_at = 0)
ORDER BY p.name LIMIT @page_size;

-- name: FilePathsBetween :many
SELECT f.path FROM files f LEFT JOIN versions v ON v.id = f.version_id
WHERE f.package_id = (SELECT p.id FROM packages p WHERE p.repository_id = @repository_id AND p.name = @package)
  AND f.path >= @low AND f.path < @high AND COALESCE(v.deleted_at, 0) = 0
ORDER BY f.path LIMIT @page_size;
