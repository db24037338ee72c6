-- name: AppendJournal :exec
INSERT INTO journal (id, family, key_0, key_1, amounts) VALUES ($1, $2, $3, $4, $5);

-- name: OldestJournalEntry :one
SELECT CAST(COALESCE(MIN(id), 0) AS BIGINT) FROM journal WHERE family = $1;

-- name: NewestJournalEntry :one
SELECT CAST(COALESCE(MAX(id), 0) AS BIGINT) FROM journal WHERE family = $1;

-- name: PendingJournal :many
SELECT * FROM journal WHERE family = $1 AND key_0 = $2 AND key_1 = $3;

-- name: ClaimJournal :many
DELETE FROM journal
WHERE id IN (SELECT j.id FROM journal j WHERE j.family = @family ORDER BY j.id LIMIT @page_size)
RETURNING *;

-- name: RecordBatch :execrows
INSERT INTO applied_batches (id) VALUES ($1) ON CONFLICT DO NOTHING;

-- name: RecordedBatches :many
-- Takes a JSON object of [id] rows.
SELECT b.id FROM json_each(@ids) d CROSS JOIN applied_batches b WHERE b.id = CAST(d.value ->> 0 AS BIGINT);

-- name: BatchHorizon :one
SELECT batch_horizon FROM instance;

-- name: NthNewestBatch :one
SELECT id FROM applied_batches ORDER BY id DESC LIMIT 1 OFFSET @n;

-- name: RaiseBatchHorizon :exec
UPDATE instance SET batch_horizon = @horizon WHERE batch_horizon < @horizon;

-- name: ForgetBatches :exec
DELETE FROM applied_batches WHERE id <= @horizon;

-- name: AddRepositoryScoped :execrows
UPDATE repositories SET
    artifacts_count = artifacts_count + @artifacts,
    size_bytes = size_bytes + @size_bytes,
    last_updated_at = CASE WHEN last_updated_at < @updated_at THEN @updated_at ELSE last_updated_at END
WHERE namespace_id = @namespace_id AND id = @id;

-- name: AddNamespaceScoped :execrows
UPDATE namespaces SET
    components_count = components_count + @components,
    deduplicated_size_bytes = deduplicated_size_bytes + @size_bytes
WHERE id = @id;

-- name: AddRepositoryDownloads :execrows
UPDATE repositories SET downloads_count = downloads_count + @downloads
WHERE namespace_id = @namespace_id AND id = @id AND deleted_at = 0;

-- name: AddVersionDownloads :many
-- Takes a JSON object of [version, day, downloads, last download, last use] rows.
-- CROSS JOIN fixes the order of the tables for SQLite.
INSERT INTO version_downloads (version_id, day, package_id, repository_id, downloads_count, last_downloaded_at, last_used_at)
SELECT v.id, CAST(d.value ->> 1 AS BIGINT), p.id, r.id,
    CAST(d.value ->> 2 AS BIGINT), CAST(d.value ->> 3 AS BIGINT), CAST(d.value ->> 4 AS BIGINT)
FROM json_each(@deltas) d
CROSS JOIN versions v
CROSS JOIN packages p
CROSS JOIN repositories r
WHERE v.id = CAST(d.value ->> 0 AS BIGINT) AND p.id = v.package_id AND r.id = p.repository_id AND r.deleted_at = 0
ORDER BY 1, 2
ON CONFLICT (version_id, day) DO UPDATE SET
    downloads_count = version_downloads.downloads_count + excluded.downloads_count,
    last_downloaded_at = CASE WHEN excluded.last_downloaded_at > version_downloads.last_downloaded_at
        THEN excluded.last_downloaded_at ELSE version_downloads.last_downloaded_at END,
    last_used_at = CASE WHEN excluded.last_used_at > version_downloads.last_used_at
        THEN excluded.last_used_at ELSE version_downloads.last_used_at END
RETURNING version_id, day, package_id, repository_id;

-- name: NameInstallation :one
UPDATE instance SET installation_id = COALESCE(NULLIF(installation_id, 0), CAST(@proposal AS BIGINT)) RETURNING installation_id;

-- name: RecountRepository :one
SELECT r.id, r.namespace_id, n.name AS namespace, r.name, r.artifacts_count, r.size_bytes, r.last_reconciled_at,
    (SELECT COUNT(*) FROM packages p JOIN versions v ON v.package_id = p.id
        WHERE p.repository_id = r.id AND v.deleted_at = 0) AS counted_artifacts,
    (SELECT CAST(COALESCE(SUM(b.size_bytes), 0) AS BIGINT) FROM repository_blobs l JOIN blobs b ON b.id = l.blob_id
        WHERE l.repository_id = r.id) AS counted_bytes
FROM repositories r JOIN namespaces n ON n.id = r.namespace_id
WHERE r.id = (SELECT MIN(later.id) FROM repositories later WHERE later.id > @after_id);

-- name: RepairRepository :execrows
UPDATE repositories SET
    artifacts_count = artifacts_count + @artifacts, size_bytes = size_bytes + @size_bytes, last_reconciled_at = @now
WHERE id = @id AND last_reconciled_at = @seen;

-- name: OverdueRepositories :one
SELECT COUNT(*) FROM repositories WHERE last_reconciled_at < @before AND created_at < @before;

-- name: RecountNamespace :one
SELECT n.id, n.name, n.components_count, n.deduplicated_size_bytes, n.last_reconciled_at,
    (SELECT COUNT(*) FROM repositories r JOIN packages p ON p.repository_id = r.id JOIN versions v ON v.package_id = p.id
        WHERE r.namespace_id = n.id) AS counted_components,
    (SELECT CAST(COALESCE(SUM(b.size_bytes), 0) AS BIGINT) FROM blobs b WHERE b.namespace_id = n.id) AS counted_bytes
FROM namespaces n
WHERE n.id = (SELECT MIN(later.id) FROM namespaces later WHERE later.id > @after_id);

-- name: RepairNamespace :execrows
UPDATE namespaces SET
    components_count = components_count + @components, deduplicated_size_bytes = deduplicated_size_bytes + @size_bytes,
    last_reconciled_at = @now
WHERE id = @id AND last_reconciled_at = @seen;

-- name: OverdueNamespaces :one
SELECT COUNT(*) FROM namespaces WHERE last_reconciled_at < @before AND created_at < @before;
