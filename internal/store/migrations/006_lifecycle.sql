-- The blob store holds a marker for the present generation or the previous one.
ALTER TABLE instance ADD COLUMN generation BIGINT NOT NULL DEFAULT 0;
ALTER TABLE instance ADD COLUMN previous_generation BIGINT NOT NULL DEFAULT 0;
-- Objects up to this key have been checked for orphans.
ALTER TABLE instance ADD COLUMN swept_key TEXT COLLATE "C" NOT NULL DEFAULT '';

-- Set once the purge has begun, after which there is no way back.
ALTER TABLE repositories ADD COLUMN purging BOOLEAN NOT NULL DEFAULT FALSE;

-- The partial indexes below hold only candidates, so that a collection with
-- nothing to do reads nothing.

-- Whether it went to the trash only because another version did.
ALTER TABLE versions ADD COLUMN went_along BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX versions_due ON versions (deleted_at) WHERE deleted_at <> 0;
CREATE INDEX versions_trashed ON versions (package_id, deleted_at) WHERE deleted_at <> 0;

-- When a part was uploaded, until a version comes that needs it.
ALTER TABLE files ADD COLUMN pending_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX files_pending ON files (package_id, pending_at) WHERE pending_at <> 0;

-- When a file last let go of it, until collection has looked for others.
ALTER TABLE blobs ADD COLUMN released_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX blobs_released ON blobs (released_at) WHERE released_at <> 0;
CREATE INDEX blobs_by_object ON blobs (object_key);

-- Objects whose fate is open. A write that names an object, and a sweep that
-- takes it for an orphan, both insert its key here, so only one of them wins.
CREATE TABLE loose_objects (
    object_key TEXT COLLATE "C" PRIMARY KEY,
    -- claimed:   a blob or a chunk came to name it, and may still do so.
    -- collected: its blob is deleted, and it is next.
    -- orphaned:  nothing names it, and from now on nothing may.
    -- gone:      an orphan that is deleted. The row stops a late claim.
    state      TEXT NOT NULL
) /* WITHOUT ROWID */;
CREATE INDEX upload_chunks_by_object ON upload_chunks (object_key);
