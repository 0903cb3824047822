-- Waits for appends that are under way.
LOCK TABLE blobtend.log;

-- A process of format 1 that is still running reads these two before it appends or removes. Under
-- their new names it can do neither.
ALTER TABLE blobtend.erasures RENAME times TO erasures;
ALTER TABLE blobtend.protected RENAME TO protections;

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
