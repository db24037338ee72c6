-- name: InsertAuditEntry :exec
INSERT INTO audit_log (id, namespace_id, repository_id, repository, actor, token_id, action, target, detail)
VALUES (@id, @namespace_id, @repository_id, COALESCE((SELECT r.name FROM repositories r WHERE r.id = @repository_id), ''),
    @actor, @token_id, @action, @target, @detail);

-- name: AuditEntries :many
SELECT sqlc.embed(a), COALESCE(n.name, '') AS namespace FROM audit_log a LEFT JOIN namespaces n ON n.id = a.namespace_id
WHERE a.id < @before
  AND CAST(@actor AS TEXT) IN ('', a.actor) AND CAST(@action AS TEXT) IN ('', a.action)
ORDER BY a.id DESC LIMIT @page_size;

-- name: NamespaceAuditEntries :many
SELECT sqlc.embed(a), COALESCE(n.name, '') AS namespace FROM audit_log a LEFT JOIN namespaces n ON n.id = a.namespace_id
WHERE a.namespace_id = @namespace_id AND a.id < @before AND CAST(@repository_id AS BIGINT) IN (0, a.repository_id)
  AND CAST(@actor AS TEXT) IN ('', a.actor) AND CAST(@action AS TEXT) IN ('', a.action)
ORDER BY a.id DESC LIMIT @page_size;

-- name: ForgetAuditEntries :execrows
DELETE FROM audit_log WHERE id IN (SELECT a.id FROM audit_log a WHERE a.id < @before ORDER BY a.id LIMIT @page_size);

-- name: LastAuditEntry :one
SELECT CAST(COALESCE(MAX(id), 0) AS BIGINT) FROM audit_log;

-- name: AuditLogSkips :one
-- Whether an entry is missing although its age has not taken it.
SELECT EXISTS (SELECT 1 FROM audit_log a WHERE a.id < @id AND NOT EXISTS (SELECT 1 FROM audit_log b WHERE b.id = @id));
