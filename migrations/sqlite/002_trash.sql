-- PostgreSQL's file has the comments.

ALTER TABLE removals ADD queued_by INTEGER;
ALTER TABLE removals ADD to_trash INTEGER NOT NULL DEFAULT 0;
ALTER TABLE removals ADD trash_folder TEXT;
ALTER TABLE removals ADD copied_at TEXT;
ALTER TABLE removals ADD was_public INTEGER NOT NULL DEFAULT 0;
ALTER TABLE removals ADD restorable_since TEXT;
ALTER TABLE removals ADD restore_began_at TEXT;
ALTER TABLE removals ADD restored_at TEXT;
ALTER TABLE removals ADD purged_at TEXT;

UPDATE removals SET to_trash = true
WHERE removed_at IS NULL AND owner NOT IN (SELECT owner FROM erasures WHERE erased_at >= queued_at)
  AND NOT EXISTS (SELECT 1 FROM events WHERE object_key = removals.key
                  AND (payload -> 'Deleted' ->> 'reason' IN ('erased', 'staged', 'never_selected')
                       OR payload -> 'Verified' ->> 'content' IS NOT NULL));

CREATE INDEX removals_to_trash ON removals (owner) WHERE to_trash;
CREATE INDEX trash_by_key ON removals (key, round) WHERE trash_folder IS NOT NULL AND purged_at IS NULL;
CREATE INDEX trash_by_age ON removals (restorable_since) WHERE restorable_since IS NOT NULL;
CREATE INDEX trash_to_purge ON removals (key, round)
    WHERE trash_folder IS NOT NULL AND purged_at IS NULL AND restorable_since IS NULL AND removed_at IS NOT NULL;
