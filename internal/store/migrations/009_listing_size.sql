-- At least the size of the package's listings. Writes only add to it, and count anew once it is past the limit.
ALTER TABLE packages ADD COLUMN listed_bytes BIGINT NOT NULL DEFAULT 0;
