-- name: InsertAuditEntry :exec
INSERT INTO audit_log (id, namespace_id, repository_id, repository, actor, token_id, action, target, detail)
VALUES (@id, @namespace_id, @repository_id, COALESCE((SELECT r.name FROM repositories r WHERE r.id = @repository_id), ''),
    @actor, @token_id, @action, @target, @detail);

-- name: AuditEntries :many
SELECT sqlc.embed(a), COALESCE(n.name, '') AS namespace FROM audit_log a LEFT JOIN namespaces n ON n.id = a.namespace_id
WHERE a.id < @before AND a.id >= @oldest
  AND CAST(@actor AS TEXT) IN ('', a.actor) AND CAST(@action AS TEXT) IN ('', a.action)
ORDER BY a.id DESC LIMIT @page_size;

-- name: NamespaceAuditEntries :many
-- Given an equality, PostgreSQL may walk the whole log by id for a quiet place.
-- The IN and the order, here and below, leave it only that place's index.
SELECT sqlc.embed(a), COALESCE(n.name, '') AS namespace FROM audit_log a LEFT JOIN namespaces n ON n.id = a.namespace_id
WHERE a.namespace_id IN (@namespace_id, @namespace_id) AND a.id < @before AND a.id >= @oldest
  AND CAST(@actor AS TEXT) IN ('', a.actor) AND CAST(@action AS TEXT) IN ('', a.action)
ORDER BY a.namespace_id DESC, a.id DESC LIMIT @page_size;

-- name: RepositoryAuditEntries :many
SELECT sqlc.embed(a), COALESCE(n.name, '') AS namespace FROM audit_log a LEFT JOIN namespaces n ON n.id = a.namespace_id
WHERE a.repository_id IN (@repository_id, @repository_id) AND a.id < @before AND a.id >= @oldest
  AND CAST(@actor AS TEXT) IN ('', a.actor) AND CAST(@action AS TEXT) IN ('', a.action)
ORDER BY a.repository_id DESC, a.id DESC LIMIT @page_size;

-- name: AuditEntryBack :one
-- The entry of a place that lies some steps before an id, or zero.
SELECT CAST(COALESCE(CASE
    WHEN CAST(@repository_id AS BIGINT) <> 0 THEN
        (SELECT a.id FROM audit_log a WHERE a.repository_id IN (@repository_id, @repository_id) AND a.id < @before ORDER BY a.repository_id DESC, a.id DESC LIMIT 1 OFFSET @steps)
    WHEN CAST(@namespace_id AS BIGINT) <> 0 THEN
        (SELECT a.id FROM audit_log a WHERE a.namespace_id IN (@namespace_id, @namespace_id) AND a.id < @before ORDER BY a.namespace_id DESC, a.id DESC LIMIT 1 OFFSET @steps)
    ELSE (SELECT a.id FROM audit_log a WHERE a.id < @before ORDER BY a.id DESC LIMIT 1 OFFSET @steps)
END, 0) AS BIGINT);

-- name: ForgetAuditEntries :execrows
DELETE FROM audit_log WHERE id IN (SELECT a.id FROM audit_log a WHERE a.id < @before ORDER BY a.id LIMIT @page_size);

-- name: LastAuditEntry :one
SELECT CAST(COALESCE(MAX(id), 0) AS BIGINT) FROM audit_log;

-- name: AuditLogSkips :one
-- Whether an entry is missing although its age has not taken it.
SELECT EXISTS (SELECT 1 FROM audit_log a WHERE a.id < @id AND NOT EXISTS (SELECT 1 FROM audit_log b WHERE b.id = @id));
