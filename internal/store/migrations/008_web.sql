-- Raised by a new password and by disabling, which ends the user's passes.
ALTER TABLE users ADD COLUMN passes_revision BIGINT NOT NULL DEFAULT 0;

-- A pass is a short-lived secret that stands for a user: a browser's session, a
-- sign-in link, or the answer to a client that waits for its login.
CREATE TABLE passes (
    hash          BYTEA PRIMARY KEY,
    purpose       TEXT NOT NULL,
    user_id       BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    user_revision BIGINT NOT NULL,
    -- The token that the user signed in with, whose limits hold.
    token_id      BIGINT REFERENCES tokens (id) ON DELETE CASCADE,
    -- What a client's login is for.
    namespace_id  BIGINT NOT NULL,
    repository_id BIGINT NOT NULL,
    expires_at    BIGINT NOT NULL
) /* WITHOUT ROWID */;
CREATE INDEX passes_by_token ON passes (token_id);
CREATE INDEX passes_by_expiry ON passes (expires_at);

-- Sums of version_downloads, kept in its transactions, so that no list or chart
-- has to add up versions.
CREATE TABLE repository_days (
    repository_id   BIGINT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    day             BIGINT NOT NULL,
    downloads_count BIGINT NOT NULL,
    PRIMARY KEY (repository_id, day)
) /* WITHOUT ROWID */;

CREATE TABLE package_days (
    repository_id   BIGINT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    package_id      BIGINT NOT NULL,
    day             BIGINT NOT NULL,
    downloads_count BIGINT NOT NULL,
    PRIMARY KEY (repository_id, package_id, day)
) /* WITHOUT ROWID */;

-- Not a column of packages, whose rows are locked by publishes.
CREATE TABLE package_totals (
    repository_id   BIGINT NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    package_id      BIGINT NOT NULL,
    downloads_count BIGINT NOT NULL,
    PRIMARY KEY (repository_id, package_id)
) /* WITHOUT ROWID */;
CREATE INDEX package_totals_by_count ON package_totals (repository_id, downloads_count, package_id);

INSERT INTO package_days SELECT repository_id, package_id, day, SUM(downloads_count) FROM version_downloads
WHERE downloads_count > 0 GROUP BY repository_id, package_id, day;
INSERT INTO package_totals SELECT repository_id, package_id, SUM(downloads_count) FROM package_days GROUP BY repository_id, package_id;
INSERT INTO repository_days SELECT repository_id, day, SUM(downloads_count) FROM package_days GROUP BY repository_id, day;
DROP INDEX version_downloads_by_package;

CREATE INDEX packages_by_update ON packages (repository_id, updated_at, id);
