-- A copy in the trash belongs to an entry of the queue, so one row's lock keeps a move, a purge, a
-- restore and an erase apart.
ALTER TABLE blobtend.removals
    ADD queued_by        bigint,                         -- the run that deleted the key
    ADD to_trash         boolean NOT NULL DEFAULT false, -- whether it can be undone; an erase ends that
    ADD trash_folder     text,                           -- committed before anything is copied there
    ADD copied_at        timestamptz,                    -- when the copy was checked
    ADD was_public       boolean NOT NULL DEFAULT false,
    ADD restorable_since timestamptz,                    -- a purge clears it first, and a restore needs it
    ADD restore_began_at timestamptz,
    ADD restored_at      timestamptz,
    ADD purged_at        timestamptz;

-- Those that format 1 left in the queue, unless they were erased, staged or uploaded through blobtend.
UPDATE blobtend.removals SET to_trash = true
WHERE removed_at IS NULL AND owner NOT IN (SELECT owner FROM blobtend.erasures WHERE erased_at >= queued_at)
  AND NOT EXISTS (SELECT 1 FROM blobtend.events WHERE object_key = removals.key
                  AND (payload -> 'Deleted' ->> 'reason' IN ('erased', 'staged', 'never_selected')
                       OR payload -> 'Verified' ->> 'content' IS NOT NULL));

CREATE INDEX removals_to_trash ON blobtend.removals (owner) WHERE to_trash;
CREATE INDEX trash_by_key ON blobtend.removals (key, round) WHERE trash_folder IS NOT NULL AND purged_at IS NULL;
CREATE INDEX trash_by_age ON blobtend.removals (restorable_since) WHERE restorable_since IS NOT NULL;
CREATE INDEX trash_to_purge ON blobtend.removals (key, round)
    WHERE trash_folder IS NOT NULL AND purged_at IS NULL AND restorable_since IS NULL AND removed_at IS NOT NULL;
