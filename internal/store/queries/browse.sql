-- name: ListVersions :many
SELECT v.id, v.name, v.series, v.publisher, v.created_at, v.deprecation,
    CAST((SELECT COALESCE(SUM(b.size_bytes), 0) FROM files f JOIN blobs b ON b.id = f.blob_id WHERE f.version_id = v.id) AS BIGINT) AS size_bytes,
    CAST((SELECT COALESCE(SUM(d.downloads_count), 0) FROM version_downloads d WHERE d.version_id = v.id) AS BIGINT) AS downloads_count,
    CAST((SELECT COALESCE(MAX(d.last_downloaded_at), 0) FROM version_downloads d WHERE d.version_id = v.id) AS BIGINT) AS last_downloaded,
    CAST((SELECT COALESCE(MAX(d.last_used_at), 0) FROM version_downloads d WHERE d.version_id = v.id) AS BIGINT) AS last_used,
    CAST((SELECT COALESCE(SUM(d.downloads_count), 0) FROM edges e CROSS JOIN files f CROSS JOIN version_downloads d
        WHERE e.version_id = v.id AND e.kind = 'needs' AND f.package_id = e.package_id AND f.path = e.target AND d.version_id = f.version_id
    ) AS BIGINT) AS needed_downloads,
    CAST(COALESCE(
        (SELECT MIN(e.target) FROM edges e WHERE e.version_id = v.id AND e.kind = 'attaches'),
        (SELECT w.name FROM files f CROSS JOIN edges e CROSS JOIN versions w
            WHERE f.version_id = v.id AND e.package_id = f.package_id AND e.kind = 'needs' AND e.target = f.path AND w.id = e.version_id AND w.deleted_at = 0
            LIMIT 1),
        '') AS TEXT) AS belongs_to
FROM versions v
WHERE v.package_id = @package_id AND v.deleted_at = 0 AND v.id < @before
ORDER BY v.id DESC LIMIT @page_size;
