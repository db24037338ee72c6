-- name: ListPackages :many
SELECT p.name, p.description, p.updated_at,
    (SELECT COUNT(*) FROM versions v WHERE v.package_id = p.id AND v.deleted_at = 0) AS versions_count,
    CAST((SELECT COALESCE(SUM(d.downloads_count), 0) FROM version_downloads d WHERE d.package_id = p.id) AS BIGINT) AS downloads_count
FROM packages p
WHERE p.repository_id = @repository_id AND p.name > @after
  AND EXISTS (SELECT 1 FROM versions v WHERE v.package_id = p.id AND v.deleted_at = 0)
ORDER BY p.name LIMIT @page_size;

-- name: ListVersions :many
SELECT v.id, v.name, v.publisher, v.created_at, v.deprecation,
    CAST((SELECT COALESCE(SUM(b.size_bytes), 0) FROM files f JOIN blobs b ON b.id = f.blob_id WHERE f.version_id = v.id) AS BIGINT) AS size_bytes,
    CAST((SELECT COALESCE(SUM(d.downloads_count), 0) FROM version_downloads d WHERE d.version_id = v.id) AS BIGINT) AS downloads_count,
    CAST((SELECT COALESCE(MAX(d.last_downloaded_at), 0) FROM version_downloads d WHERE d.version_id = v.id) AS BIGINT) AS last_downloaded,
    CAST((SELECT COALESCE(MAX(d.last_used_at), 0) FROM version_downloads d WHERE d.version_id = v.id) AS BIGINT) AS last_used
FROM versions v
WHERE v.package_id = @package_id AND v.deleted_at = 0 AND v.id < @before
ORDER BY v.id DESC LIMIT @page_size;

-- name: RepositoryDownloads :many
SELECT day, CAST(SUM(downloads_count) AS BIGINT) AS downloads FROM version_downloads
WHERE repository_id = @repository_id AND day > @after AND downloads_count > 0
GROUP BY day ORDER BY day LIMIT @page_size;

-- name: PackageDownloads :many
SELECT day, CAST(SUM(downloads_count) AS BIGINT) AS downloads FROM version_downloads
WHERE package_id = @package_id AND day > @after AND downloads_count > 0
GROUP BY day ORDER BY day LIMIT @page_size;

-- name: SearchPackages :many
-- Finds the packages whose text matches every LIKE pattern in a JSON object,
-- best names first. The first pattern stands alone because it is far cheaper so.
SELECT p.name, COUNT(*) OVER () AS total
FROM packages p
WHERE p.repository_id = @repository_id
  AND p.search_text LIKE CAST(@first_pattern AS TEXT) ESCAPE '!'
  AND NOT EXISTS (SELECT 1 FROM json_each(@patterns) w WHERE p.search_text NOT LIKE (w.value ->> 0) ESCAPE '!')
  AND EXISTS (SELECT 1 FROM versions v WHERE v.package_id = p.id AND v.deleted_at = 0)
ORDER BY LOWER(p.name) = CAST(@phrase AS TEXT) DESC, LOWER(p.name) LIKE CAST(@first_pattern AS TEXT) ESCAPE '!' DESC, p.name
LIMIT @page_size;
