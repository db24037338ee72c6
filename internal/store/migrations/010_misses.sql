-- What a remote repository's upstream lacked, while another member of a virtual one had it.
CREATE TABLE misses (
    repository_id BIGINT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    package       TEXT COLLATE "C" NOT NULL,
    -- A document's topic, or a file.
    entry         TEXT COLLATE "C" NOT NULL,
    -- The other member's package. The miss is of no use without it.
    holder_id     BIGINT NOT NULL REFERENCES packages (id) ON DELETE CASCADE,
    PRIMARY KEY (repository_id, package, entry)
) /* WITHOUT ROWID */;
CREATE INDEX misses_by_holder ON misses (holder_id);
