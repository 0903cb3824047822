-- PostgreSQL's file has the comments.

ALTER TABLE erasures RENAME times TO erasures;
ALTER TABLE protected RENAME TO protections;

ALTER TABLE runs ADD stamp TEXT;

ALTER TABLE removals ADD judged_at TEXT;
ALTER TABLE removals ADD seen INTEGER NOT NULL DEFAULT 0;
ALTER TABLE removals ADD etag TEXT;

UPDATE removals SET judged_at = (
    SELECT min(queued_at, min(summary ->> 'started_at'))
    FROM events JOIN runs ON id = payload -> 'Deleted' ->> 'run'
    WHERE object_key = removals.key AND event_type = 'Deleted' AND round = 1)
WHERE removed_at IS NULL;

DELETE FROM settings WHERE name = 'last_import';
INSERT INTO settings SELECT 'imports', '{"complete_as_of":null}'
WHERE EXISTS (SELECT 1 FROM events WHERE event_type = 'Selected' AND payload LIKE '%"imported":true%');
