-- name: PackagesByName :many
SELECT p.id, p.name FROM packages p
WHERE p.repository_id = @repository_id AND p.name > @after
  AND EXISTS (SELECT 1 FROM versions v WHERE v.package_id = p.id AND v.deleted_at = 0)
ORDER BY p.name LIMIT @page_size;

-- name: PackagesByDownloads :many
SELECT t.package_id AS id, t.downloads_count AS rank FROM package_totals t
WHERE t.repository_id = @repository_id AND (t.downloads_count, t.package_id) < (CAST(@before_rank AS BIGINT), CAST(@before_id AS BIGINT))
  AND EXISTS (SELECT 1 FROM versions v WHERE v.package_id = t.package_id AND v.deleted_at = 0)
ORDER BY t.downloads_count DESC, t.package_id DESC LIMIT @page_size;

-- name: PackagesByUpdate :many
SELECT p.id, CAST(p.updated_at AS BIGINT) AS rank FROM packages p
WHERE p.repository_id = @repository_id AND (p.updated_at, p.id) < (CAST(@before_rank AS BIGINT), CAST(@before_id AS BIGINT))
  AND EXISTS (SELECT 1 FROM versions v WHERE v.package_id = p.id AND v.deleted_at = 0)
ORDER BY p.updated_at DESC, p.id DESC LIMIT @page_size;

-- name: RepositoryPeaks :many
-- No package of a repository ranks above its peak.
SELECT r.id,
    CAST(COALESCE((SELECT MAX(t.downloads_count) FROM package_totals t WHERE t.repository_id = r.id), 0) AS BIGINT) AS downloads,
    CAST(COALESCE((SELECT MAX(p.updated_at) FROM packages p WHERE p.repository_id = r.id), 0) AS BIGINT) AS updated
FROM json_each(@ids) d CROSS JOIN repositories r WHERE r.id = CAST(d.value ->> 0 AS BIGINT);

-- name: SummarisePackages :many
-- Leaves out those without a live version. The one that stands for a package is
-- that tagged latest, or else the last stored that is not about another.
SELECT p.id, p.repository_id, p.name, p.description, p.updated_at, l.id AS latest_id, l.name AS latest,
    CAST(p.versions_count - (SELECT COUNT(*) FROM versions v WHERE v.package_id = p.id AND v.deleted_at <> 0) AS BIGINT) AS versions_count,
    CAST(COALESCE((SELECT s.downloads_count FROM package_totals s WHERE s.repository_id = p.repository_id AND s.package_id = p.id), 0) AS BIGINT) AS downloads_count
FROM json_each(@ids) d CROSS JOIN packages p CROSS JOIN versions l
WHERE p.id = CAST(d.value ->> 0 AS BIGINT) AND l.id = COALESCE(
    (SELECT v.id FROM tags t JOIN versions v ON v.id = t.version_id WHERE t.package_id = p.id AND t.name = 'latest' AND v.deleted_at = 0),
    (SELECT v.id FROM versions v WHERE v.package_id = p.id AND v.deleted_at = 0
        AND NOT EXISTS (SELECT 1 FROM edges e WHERE e.version_id = v.id AND e.kind = 'attaches') ORDER BY v.id DESC LIMIT 1),
    (SELECT v.id FROM versions v WHERE v.package_id = p.id AND v.deleted_at = 0 ORDER BY v.id DESC LIMIT 1));

-- name: PackagesUpdatedSince :many
SELECT p.id, p.repository_id, p.name, p.search_text,
    EXISTS (SELECT 1 FROM versions v WHERE v.package_id = p.id AND v.deleted_at = 0) AS live
FROM repositories r CROSS JOIN packages p
WHERE p.repository_id = r.id AND p.updated_at >= @since;

-- name: TagsOfVersions :many
-- A cache knows a tag by where the upstream was last seen to have it.
SELECT t.version_id, t.name FROM json_each(@ids) d CROSS JOIN tags t WHERE t.version_id = CAST(d.value ->> 0 AS BIGINT)
UNION
SELECT v.id, SUBSTR(s.topic, 5) FROM json_each(@ids) d CROSS JOIN versions v CROSS JOIN sightings s
WHERE v.id = CAST(d.value ->> 0 AS BIGINT) AND s.package_id = v.package_id AND s.version = v.name AND s.topic LIKE 'tag %'
  AND NOT EXISTS (SELECT 1 FROM sightings n WHERE n.package_id = s.package_id AND n.topic = s.topic AND n.seen_at > s.seen_at)
ORDER BY 2;

-- name: FilesOfVersion :many
SELECT f.path, f.media_type, b.size_bytes, b.md5, b.sha1, b.sha256, b.sha512 FROM files f JOIN blobs b ON b.id = f.blob_id
WHERE f.version_id = @version_id ORDER BY f.path LIMIT @page_size;

-- name: AllRepositories :many
SELECT sqlc.embed(r), n.name AS namespace, n.deduplicated_size_bytes AS namespace_bytes
FROM repositories r JOIN namespaces n ON n.id = r.namespace_id
ORDER BY n.name, r.name;

-- name: Namesakes :many
-- Takes a JSON object of [package, repository] rows, and finds the package's name in that repository.
SELECT p.id, p.name, o.id AS namesake_id, o.repository_id FROM json_each(@pairs) d CROSS JOIN packages p CROSS JOIN packages o
WHERE p.id = CAST(d.value ->> 0 AS BIGINT) AND o.repository_id = CAST(d.value ->> 1 AS BIGINT) AND o.name = p.name
  AND EXISTS (SELECT 1 FROM versions v WHERE v.package_id = o.id AND v.deleted_at = 0);
