-- Waits for appends that are under way.
LOCK TABLE blobtend.log;

-- A process of format 1 that is still running reads these two before it appends or removes. Under
-- their new names it can do neither.
ALTER TABLE blobtend.erasures RENAME times TO erasures;
ALTER TABLE blobtend.protected RENAME TO protections;

-- A key has a row for each reason to keep it. Format 1 protected for good, so only a person lifts those.
ALTER TABLE blobtend.protections
    ADD source     text COLLATE "C" NOT NULL DEFAULT 'person', -- or restore, row, mention
    ADD owner      text COLLATE "C" NOT NULL DEFAULT '',       -- of the table's row, or of the restored file
    ADD slot       text COLLATE "C" NOT NULL DEFAULT '',
    ADD why        text,
    ADD pattern    text,                                       -- for LIKE, if the key is a glob
    ADD renewed_at timestamptz,                                -- by the last import that needed it
    DROP CONSTRAINT protected_pkey,
    ADD PRIMARY KEY (key, source, owner, slot);
UPDATE blobtend.protections SET why = 'an import of blobtend 0.1.0 found it shared, or refused a row that may mean it';
CREATE INDEX protections_by_owner ON blobtend.protections (owner);
CREATE INDEX protections_by_glob ON blobtend.protections (pattern) WHERE pattern IS NOT NULL;

-- A real run commits this and then writes it to the store, so that a copy of the database is refused.
ALTER TABLE blobtend.runs ADD stamp text;

ALTER TABLE blobtend.removals
    ADD judged_at timestamptz,                     -- when the run that queued it began to look
    ADD seen      boolean NOT NULL DEFAULT false,  -- whether that run saw it in the store
    ADD etag      text;                            -- of the file that is meant, if others may write its name

UPDATE blobtend.removals SET judged_at = (
    SELECT least(queued_at, min((summary::jsonb ->> 'started_at')::timestamptz))
    FROM blobtend.events JOIN blobtend.runs ON id = (payload -> 'Deleted' ->> 'run')::bigint
    WHERE object_key = removals.key AND event_type = 'Deleted' AND round = 1)
WHERE removed_at IS NULL;

-- Format 1 took any table with enough rows for a complete one, so its date is not carried over.
DELETE FROM blobtend.settings WHERE name = 'last_import';
INSERT INTO blobtend.settings SELECT 'imports', '{"complete_as_of":null}'
WHERE EXISTS (SELECT 1 FROM blobtend.events WHERE event_type = 'Selected' AND payload::text LIKE '%"imported":true%');

-- Format 1 did not record whether a database had moved, so this one may be a staging copy.
INSERT INTO blobtend.settings SELECT 'legacy_inherited', 'null' FROM blobtend.settings WHERE name = 'legacy_template';
