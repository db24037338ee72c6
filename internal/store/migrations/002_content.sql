CREATE TABLE packages (
    id             BIGINT PRIMARY KEY,
    repository_id  BIGINT NOT NULL REFERENCES repositories (id),
    name           TEXT COLLATE "C" NOT NULL,
    -- Raised by every write. It starts at the id, so a name that is purged
    -- and used again never repeats a revision.
    revision       BIGINT NOT NULL,
    -- Trashed versions included.
    versions_count BIGINT NOT NULL DEFAULT 0,
    -- Whether the name hides an upstream's: from its first version until it is released.
    held           BOOLEAN NOT NULL DEFAULT FALSE,
    description    TEXT NOT NULL DEFAULT '',
    -- The name, description and keywords in lower case.
    search_text    TEXT NOT NULL,
    created_at     BIGINT NOT NULL,
    updated_at     BIGINT NOT NULL,
    UNIQUE (repository_id, name)
);

CREATE TABLE versions (
    id               BIGINT PRIMARY KEY,
    package_id       BIGINT NOT NULL REFERENCES packages (id),
    name             TEXT COLLATE "C" NOT NULL,
    series           TEXT COLLATE "C" NOT NULL,
    -- The package's revision when the version last came into its listing,
    -- and when it last changed in any way.
    listed_revision  BIGINT NOT NULL,
    changed_revision BIGINT NOT NULL,
    publisher        TEXT NOT NULL,
    created_at       BIGINT NOT NULL,
    restored_at      BIGINT NOT NULL DEFAULT 0,
    deleted_at       BIGINT NOT NULL DEFAULT 0,
    -- NULL leaves the matter to the metadata.
    deprecation      TEXT,
    -- The large columns come last, where SQLite need not step over them.
    metadata         BYTEA,
    readme           BYTEA,
    UNIQUE (package_id, name)
);
CREATE INDEX versions_live ON versions (package_id, id) WHERE deleted_at = 0;
CREATE INDEX versions_by_series ON versions (package_id, series) WHERE series <> '';

-- Small facts about a package as a whole.
CREATE TABLE attributes (
    package_id BIGINT NOT NULL REFERENCES packages (id) ON DELETE CASCADE,
    name       TEXT COLLATE "C" NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (package_id, name)
) /* WITHOUT ROWID */;

-- Digests are lower-case hex, and empty where no format has needed them.
CREATE TABLE blobs (
    id           BIGINT PRIMARY KEY,
    namespace_id BIGINT NOT NULL REFERENCES namespaces (id),
    sha256       TEXT COLLATE "C" NOT NULL,
    size_bytes   BIGINT NOT NULL,
    object_key   TEXT COLLATE "C" NOT NULL,
    md5          TEXT NOT NULL,
    sha1         TEXT NOT NULL,
    sha512       TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    UNIQUE (namespace_id, sha256)
);

-- Inserting here decides, without a lock, whether a blob's size is new to a repository.
CREATE TABLE repository_blobs (
    blob_id       BIGINT NOT NULL REFERENCES blobs (id),
    repository_id BIGINT NOT NULL REFERENCES repositories (id),
    PRIMARY KEY (blob_id, repository_id)
) /* WITHOUT ROWID */;
CREATE INDEX repository_blobs_by_repository ON repository_blobs (repository_id, blob_id);

CREATE TABLE files (
    id         BIGINT PRIMARY KEY,
    package_id BIGINT NOT NULL REFERENCES packages (id),
    path       TEXT COLLATE "C" NOT NULL,
    version_id BIGINT REFERENCES versions (id),
    blob_id    BIGINT NOT NULL REFERENCES blobs (id),
    media_type TEXT NOT NULL,
    -- Whether delivering the file is a download.
    counted    BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    -- Set only on a file of no version; the others follow their version.
    deleted_at BIGINT NOT NULL DEFAULT 0,
    UNIQUE (package_id, path)
);
CREATE INDEX files_by_version ON files (version_id);
CREATE INDEX files_by_blob ON files (blob_id);

-- A tag on a trashed version is hidden, and returns with it.
CREATE TABLE tags (
    package_id BIGINT NOT NULL REFERENCES packages (id),
    name       TEXT COLLATE "C" NOT NULL,
    version_id BIGINT NOT NULL REFERENCES versions (id) ON DELETE CASCADE,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (package_id, name)
) /* WITHOUT ROWID */;
CREATE INDEX tags_by_version ON tags (version_id);
