-- Deltas that writes have committed and the drain has not yet applied.
CREATE TABLE journal (
    id      BIGINT PRIMARY KEY,
    family  TEXT NOT NULL,
    key_0   BIGINT NOT NULL,
    key_1   BIGINT NOT NULL,
    -- A JSON array with one number for each field of the family.
    amounts TEXT NOT NULL
);

CREATE TABLE applied_batches (
    id BIGINT PRIMARY KEY
);

-- History outlives a purged version, so only the repository is a foreign key.
CREATE TABLE version_downloads (
    version_id         BIGINT NOT NULL,
    -- Days since 1970-01-01, UTC.
    day                BIGINT NOT NULL,
    package_id         BIGINT NOT NULL,
    repository_id      BIGINT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    downloads_count    BIGINT NOT NULL,
    last_downloaded_at BIGINT NOT NULL,
    last_used_at       BIGINT NOT NULL,
    PRIMARY KEY (version_id, day)
) /* WITHOUT ROWID */;
CREATE INDEX version_downloads_by_package ON version_downloads (package_id, day);
CREATE INDEX version_downloads_by_repository ON version_downloads (repository_id, day);

-- Names the installation's keys in Redis, and its marker in the blob store.
ALTER TABLE instance ADD COLUMN installation_id BIGINT NOT NULL DEFAULT 0;
