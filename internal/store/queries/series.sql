-- name: SeriesFiles :many
-- Both engines need to be told that the series is not empty to use its index.
SELECT v.name, v.created_at AS published_at, f.path, f.created_at
FROM packages p JOIN versions v ON v.package_id = p.id JOIN files f ON f.version_id = v.id
WHERE p.repository_id = @repository_id AND p.name = @package AND v.series = @series AND v.series <> '' AND v.deleted_at = 0;
