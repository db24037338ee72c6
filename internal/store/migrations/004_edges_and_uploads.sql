-- An edge leads from a version to a name in the same package, whose lock
-- guards it. A version "needs" the file at a path, and "attaches" to the
-- version of a name, which may be absent.
CREATE TABLE edges (
    version_id BIGINT NOT NULL REFERENCES versions (id) ON DELETE CASCADE,
    kind       TEXT COLLATE "C" NOT NULL,
    target     TEXT COLLATE "C" NOT NULL,
    package_id BIGINT NOT NULL REFERENCES packages (id),
    PRIMARY KEY (version_id, kind, target)
) /* WITHOUT ROWID */;
CREATE INDEX edges_by_target ON edges (package_id, kind, target);

-- The package is named, since it may not exist before the upload ends.
CREATE TABLE uploads (
    id            TEXT COLLATE "C" PRIMARY KEY,
    repository_id BIGINT NOT NULL REFERENCES repositories (id),
    package       TEXT COLLATE "C" NOT NULL,
    size_bytes    BIGINT NOT NULL DEFAULT 0,
    -- When it began, or last took a chunk.
    active_at     BIGINT NOT NULL
) /* WITHOUT ROWID */;

CREATE TABLE upload_chunks (
    upload_id  TEXT COLLATE "C" NOT NULL REFERENCES uploads (id) ON DELETE CASCADE,
    first_byte BIGINT NOT NULL,
    size_bytes BIGINT NOT NULL,
    sha256     TEXT NOT NULL,
    object_key TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (upload_id, first_byte)
) /* WITHOUT ROWID */;
