-- Each of the first three takes a JSON object of [repository, package, day, downloads] rows.

-- name: AddPackageDays :exec
INSERT INTO package_days (repository_id, package_id, day, downloads_count)
SELECT CAST(d.value ->> 0 AS BIGINT), CAST(d.value ->> 1 AS BIGINT), CAST(d.value ->> 2 AS BIGINT), CAST(d.value ->> 3 AS BIGINT)
FROM json_each(@deltas) d WHERE TRUE ORDER BY 1, 2, 3
ON CONFLICT (repository_id, package_id, day) DO UPDATE SET downloads_count = package_days.downloads_count + excluded.downloads_count;

-- name: AddPackageTotals :exec
INSERT INTO package_totals (repository_id, package_id, downloads_count)
SELECT CAST(d.value ->> 0 AS BIGINT), CAST(d.value ->> 1 AS BIGINT), CAST(d.value ->> 3 AS BIGINT)
FROM json_each(@deltas) d WHERE TRUE ORDER BY 1, 2
ON CONFLICT (repository_id, package_id) DO UPDATE SET downloads_count = package_totals.downloads_count + excluded.downloads_count;

-- name: AddRepositoryDays :exec
INSERT INTO repository_days (repository_id, day, downloads_count)
SELECT CAST(d.value ->> 0 AS BIGINT), CAST(d.value ->> 2 AS BIGINT), CAST(d.value ->> 3 AS BIGINT)
FROM json_each(@deltas) d WHERE TRUE ORDER BY 1, 2
ON CONFLICT (repository_id, day) DO UPDATE SET downloads_count = repository_days.downloads_count + excluded.downloads_count;

-- name: RepositoryDays :many
SELECT s.day, CAST(SUM(s.downloads_count) AS BIGINT) AS downloads FROM json_each(@ids) d CROSS JOIN repository_days s
WHERE s.repository_id = CAST(d.value ->> 0 AS BIGINT) AND s.day > @after
GROUP BY s.day ORDER BY s.day LIMIT @page_size;

-- name: PackageDays :many
SELECT day, downloads_count AS downloads FROM package_days
WHERE repository_id = @repository_id AND package_id = @package_id AND day > @after
ORDER BY day LIMIT @page_size;

-- name: VersionDays :many
-- Counts the versions that it needs as well, since an index is downloaded through its images.
SELECT s.day, CAST(SUM(s.downloads_count) AS BIGINT) AS downloads FROM version_downloads s
WHERE s.day > @after AND s.downloads_count > 0 AND s.version_id IN (
    SELECT CAST(@version_id AS BIGINT)
    UNION ALL
    SELECT f.version_id FROM edges e JOIN files f ON f.package_id = e.package_id AND f.path = e.target
    WHERE e.version_id = @version_id AND e.kind = 'needs')
GROUP BY s.day ORDER BY s.day LIMIT @page_size;
