-- name: NamespaceQuota :one
SELECT quota_bytes FROM namespaces WHERE id = $1;

-- name: HoldNamespace :exec
UPDATE namespaces SET quota_bytes = quota_bytes WHERE id = $1;

-- name: NamespaceUse :many
-- One statement, so that no drain moves an amount between the two readings.
SELECT n.quota_bytes, n.deduplicated_size_bytes, COALESCE(j.amounts, '[0,0]') AS amounts
FROM namespaces n LEFT JOIN journal j ON j.family = @family AND j.key_0 = n.id
WHERE n.id = @id;

-- name: HoldsBlob :one
SELECT EXISTS (SELECT 1 FROM blobs WHERE namespace_id = @namespace_id AND sha256 = @sha256);
