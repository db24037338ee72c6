-- The one row that describes the installation.
CREATE TABLE instance (
    id               BIGINT PRIMARY KEY CHECK (id = 1),
    boots            BIGINT NOT NULL DEFAULT 0,
    -- A program that knows fewer migrations than this must not run. A
    -- migration raises it only when older programs would misread the data.
    needs_schema     BIGINT NOT NULL DEFAULT 1,
    admin_token_id   BIGINT NOT NULL DEFAULT 0,
    admin_token_hash BYTEA,
    -- Whether a blob store holds the installation's marker.
    storage_chosen   BOOLEAN NOT NULL DEFAULT FALSE,
    -- Derived from the secret key, which it does not reveal.
    key_fingerprint  TEXT NOT NULL DEFAULT '',
    -- Batch ids up to this one have left applied_batches.
    batch_horizon    BIGINT NOT NULL DEFAULT 0
);
INSERT INTO instance (id) VALUES (1);

CREATE TABLE namespaces (
    id                      BIGINT PRIMARY KEY,
    name                    TEXT COLLATE "C" NOT NULL UNIQUE,
    -- Raised by each change of one of its repositories.
    revision                BIGINT NOT NULL DEFAULT 1,
    quota_bytes             BIGINT NOT NULL DEFAULT 0,
    components_count        BIGINT NOT NULL DEFAULT 0,
    deduplicated_size_bytes BIGINT NOT NULL DEFAULT 0,
    created_at              BIGINT NOT NULL,
    last_reconciled_at      BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE repositories (
    id                 BIGINT PRIMARY KEY,
    namespace_id       BIGINT NOT NULL REFERENCES namespaces (id),
    name               TEXT COLLATE "C" NOT NULL,
    format             TEXT NOT NULL,
    kind               TEXT NOT NULL,
    -- JSON: everything that a manager can change.
    settings           TEXT NOT NULL,
    -- Raised by each change of the settings, and by a purge.
    revision           BIGINT NOT NULL DEFAULT 1,
    -- The upstream's, encrypted.
    credentials        BYTEA,
    artifacts_count    BIGINT NOT NULL DEFAULT 0,
    size_bytes         BIGINT NOT NULL DEFAULT 0,
    downloads_count    BIGINT NOT NULL DEFAULT 0,
    created_at         BIGINT NOT NULL,
    last_updated_at    BIGINT NOT NULL DEFAULT 0,
    last_reconciled_at BIGINT NOT NULL DEFAULT 0,
    deleted_at         BIGINT NOT NULL DEFAULT 0,
    UNIQUE (namespace_id, name)
);

CREATE TABLE users (
    id            BIGINT PRIMARY KEY,
    name          TEXT COLLATE "C" NOT NULL UNIQUE,
    password_hash TEXT NOT NULL,
    administrator BOOLEAN NOT NULL,
    disabled      BOOLEAN NOT NULL DEFAULT FALSE,
    created_at    BIGINT NOT NULL
);

CREATE TABLE grants (
    id            BIGINT PRIMARY KEY,
    user_id       BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    namespace_id  BIGINT NOT NULL REFERENCES namespaces (id) ON DELETE CASCADE,
    repository_id BIGINT REFERENCES repositories (id) ON DELETE CASCADE,
    role          TEXT NOT NULL,
    created_at    BIGINT NOT NULL
);
CREATE UNIQUE INDEX grants_by_user ON grants (user_id, namespace_id, COALESCE(repository_id, 0), role);
CREATE INDEX grants_by_namespace ON grants (namespace_id, id);

CREATE TABLE tokens (
    id            BIGINT PRIMARY KEY,
    user_id       BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    -- The token that made this one, and how many such steps lie behind it.
    parent_id     BIGINT REFERENCES tokens (id) ON DELETE CASCADE,
    depth         BIGINT NOT NULL,
    name          TEXT NOT NULL,
    hash          BYTEA NOT NULL UNIQUE,
    namespace_id  BIGINT REFERENCES namespaces (id) ON DELETE CASCADE,
    repository_id BIGINT REFERENCES repositories (id) ON DELETE CASCADE,
    role          TEXT NOT NULL,
    metrics_only  BOOLEAN NOT NULL,
    created_at    BIGINT NOT NULL,
    expires_at    BIGINT NOT NULL
);
CREATE INDEX tokens_by_user ON tokens (user_id, id);
CREATE INDEX tokens_by_parent ON tokens (parent_id);
