-- What an upstream last sent on one topic of a package.
CREATE TABLE documents (
    package_id          BIGINT NOT NULL REFERENCES packages (id) ON DELETE CASCADE,
    topic               TEXT COLLATE "C" NOT NULL,
    -- A new id whenever the listings that are built from it must be built again.
    generation          BIGINT NOT NULL,
    repository_revision BIGINT NOT NULL,
    etag                TEXT NOT NULL,
    last_modified       TEXT NOT NULL,
    sha256              TEXT NOT NULL,
    fetched_at          BIGINT NOT NULL,
    -- As it was sent, compressed with S2.
    body                BYTEA NOT NULL,
    PRIMARY KEY (package_id, topic)
);

-- When a version was first known to exist upstream, by each topic that named it.
CREATE TABLE sightings (
    package_id BIGINT NOT NULL REFERENCES packages (id) ON DELETE CASCADE,
    topic      TEXT COLLATE "C" NOT NULL,
    version    TEXT COLLATE "C" NOT NULL,
    seen_at    BIGINT NOT NULL,
    PRIMARY KEY (package_id, topic, version)
) /* WITHOUT ROWID */;
CREATE INDEX sightings_by_version ON sightings (package_id, version, seen_at);
