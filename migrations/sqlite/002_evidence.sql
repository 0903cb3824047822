-- PostgreSQL's file has the comments.

ALTER TABLE erasures RENAME times TO erasures;

CREATE TABLE protections (
    key        TEXT NOT NULL,
    since      TEXT NOT NULL,
    source     TEXT NOT NULL DEFAULT 'person',
    owner      TEXT NOT NULL DEFAULT '',
    slot       TEXT NOT NULL DEFAULT '',
    why        TEXT,
    pattern    TEXT,
    renewed_at TEXT,
    PRIMARY KEY (key, source, owner, slot)
) STRICT, WITHOUT ROWID;
INSERT INTO protections (key, since, why)
SELECT key, since, 'an import of blobtend 0.1.0 found it shared, or refused a row that may mean it' FROM protected;
DROP TABLE protected;
CREATE INDEX protections_by_owner ON protections (owner);
CREATE INDEX protections_by_glob ON protections (pattern) WHERE pattern IS NOT NULL;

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

INSERT INTO settings SELECT 'legacy_inherited', 'null' FROM settings WHERE name = 'legacy_template';
