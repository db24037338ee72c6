-- No foreign keys: an entry outlives what it is about.
CREATE TABLE audit_log (
    id            BIGINT PRIMARY KEY,
    -- Zero where the entry is about no namespace, or no repository.
    namespace_id  BIGINT NOT NULL,
    repository_id BIGINT NOT NULL,
    repository    TEXT NOT NULL,
    actor         TEXT NOT NULL,
    token_id      BIGINT NOT NULL,
    action        TEXT NOT NULL,
    target        TEXT NOT NULL,
    detail        TEXT NOT NULL
);
CREATE INDEX audit_log_by_namespace ON audit_log (namespace_id, id);
