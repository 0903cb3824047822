-- A process of format 1 that had already decided a command finds nothing to call.
DROP FUNCTION blobtend.append;

-- Commits a batch of decided commands, and returns the entries that were stale and left out.
--
-- A function, so that an append is one statement: a client that stalls holds no lock. The plans
-- are pinned to indexes, as a plan cached while a table was small would scan it for ever.
CREATE FUNCTION blobtend.append_batch(
    decided_at timestamptz, fresh_until timestamptz,
    entries jsonb, new_objects jsonb, changed_objects jsonb, deleted_objects jsonb, moved_pointers jsonb,
    new_answers jsonb,
    -- The events, a column at a time.
    their_entries bigint[], owners text[], sequences bigint[], types text[], versions text[],
    payloads json[], metadatas json[], hashes text[], keys text[], key_positions bigint[], slots text[]
) RETURNS bigint[] LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    head bigint;
    appended bigint;
    stale bigint[];
    erased text[];
    copied text[];
BEGIN
    -- Bytes are removed on the strength of this commit, so it must survive a crash.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    -- Held until the commit: positions have no gaps and become visible in order.
    SELECT position INTO STRICT head FROM blobtend.log FOR UPDATE;

    stale := ARRAY(
        SELECT entry
        FROM jsonb_to_recordset(entries) AS new(entry bigint, owner text, sequence bigint, erasures bigint)
        WHERE (SELECT now FROM blobtend.clock) > fresh_until
           OR new.sequence <> coalesce((SELECT max(sequence) FROM blobtend.events WHERE aggregate_id = new.owner), 0)
           OR new.erasures <> coalesce((SELECT erased.erasures FROM blobtend.erasures AS erased WHERE owner = new.owner), 0)
        UNION ALL
        SELECT entry FROM unnest(their_entries, keys, key_positions) AS new(entry, key, key_position)
        WHERE key_position IS NOT NULL AND key_position <>
              coalesce((SELECT max(position + 0) FROM blobtend.events WHERE object_key = new.key), 0));

    IF new_answers <> '[]' THEN
        stale := stale || ARRAY(
            SELECT entry FROM jsonb_to_recordset(new_answers) AS new(entry bigint, id text)
            WHERE (SELECT true FROM blobtend.answers WHERE id = new.id));
        INSERT INTO blobtend.answers
        SELECT id, fingerprint, answer, decided_at
        FROM jsonb_to_recordset(new_answers) AS new(entry bigint, id text, fingerprint text, answer text)
        WHERE entry <> ALL (stale);
    END IF;

    INSERT INTO blobtend.events
    SELECT 'Avatar', owner, sequence, type, version, payload, metadata,
           head + row_number() OVER (), decided_at, hash, key, slot
    -- In a select list, unnest streams; in FROM, it would first copy every row.
    FROM (SELECT unnest(their_entries), unnest(owners), unnest(sequences), unnest(types), unnest(versions),
                 unnest(payloads), unnest(metadatas), unnest(hashes), unnest(keys), unnest(slots))
        AS new(entry, owner, sequence, type, version, payload, metadata, hash, key, slot)
    WHERE entry <> ALL (stale);
    GET DIAGNOSTICS appended = ROW_COUNT;
    UPDATE blobtend.log SET position = head + appended;

    -- First, as a key's next life can begin in the same commit.
    IF deleted_objects <> '[]' THEN
        WITH deleted AS (
            SELECT * FROM jsonb_to_recordset(deleted_objects) AS new(
                entry bigint, key text, owner text, size bigint, is_queued boolean, judged_at timestamptz,
                seen boolean, etag text, queued_by bigint, to_trash boolean)
            WHERE entry <> ALL (stale)
        ), dropped AS (
            DELETE FROM blobtend.objects AS old USING deleted WHERE old.key = deleted.key
        )
        INSERT INTO blobtend.removals (key, round, owner, size, queued_at, judged_at, seen, etag, queued_by, to_trash)
        SELECT key, 1 + (SELECT count(*) FROM blobtend.removals WHERE key = deleted.key),
               owner, size, decided_at, judged_at, seen, etag, queued_by, to_trash
        FROM deleted WHERE is_queued
        ON CONFLICT DO NOTHING;
    END IF;

    INSERT INTO blobtend.objects
    SELECT key, owner, size, etag, content, selected, since
    FROM jsonb_to_recordset(new_objects) AS new(
        entry bigint, key text, owner text, size bigint, etag text, content text,
        selected boolean, since bigint)
    WHERE entry <> ALL (stale);

    IF changed_objects <> '[]' THEN
        UPDATE blobtend.objects AS old
        SET etag = coalesce(new.etag, old.etag), content = coalesce(new.content, old.content),
            selected = coalesce(new.selected, old.selected), since = coalesce(new.since, old.since)
        FROM jsonb_to_recordset(changed_objects) AS new(
            entry bigint, key text, etag text, content text, selected boolean, since bigint)
        WHERE old.key = new.key AND entry <> ALL (stale);
    END IF;

    INSERT INTO blobtend.pointers
    SELECT owner, slot, key, revision
    FROM jsonb_to_recordset(moved_pointers) AS new(entry bigint, owner text, slot text, key text, revision bigint)
    WHERE entry <> ALL (stale)
    ON CONFLICT (owner, slot) DO UPDATE SET key = excluded.key, revision = excluded.revision;

    IF entries @> '[{"erases": true}]' THEN
        erased := ARRAY(
            SELECT owner FROM jsonb_to_recordset(entries) AS new(entry bigint, owner text, erases boolean)
            WHERE erases AND entry <> ALL (stale));
        INSERT INTO blobtend.erasures AS old SELECT unnest(erased), 1, decided_at
        ON CONFLICT (owner) DO UPDATE SET erasures = old.erasures + 1, erased_at = excluded.erased_at;

        -- Their own copies, and those of the restored files that then became theirs.
        copied := ARRAY(
            SELECT key FROM blobtend.removals WHERE to_trash AND owner = ANY (erased)
            UNION SELECT object_key FROM blobtend.events WHERE aggregate_id = ANY (erased) AND event_type = 'Uploaded');
        -- Locked in key order, as runs lock them.
        PERFORM FROM blobtend.removals WHERE to_trash AND key = ANY (copied) ORDER BY key, round FOR UPDATE;
        UPDATE blobtend.removals SET to_trash = false, restorable_since = NULL
        WHERE to_trash AND key = ANY (copied) AND (owner = ANY (erased)
            OR (restore_began_at IS NOT NULL OR answer = 'withdrawn') AND removed_at <= (
                SELECT max(time) FROM blobtend.events
                WHERE object_key = removals.key AND event_type = 'Uploaded' AND concat(aggregate_id) = ANY (erased)));
        DELETE FROM blobtend.protections WHERE source = 'restore' AND owner = ANY (erased);
    END IF;

    UPDATE blobtend.totals AS old SET (objects, bytes, selected, selected_bytes) = (
        SELECT old.objects + coalesce(sum(objects), 0), old.bytes + coalesce(sum(bytes), 0),
               old.selected + coalesce(sum(selected), 0), old.selected_bytes + coalesce(sum(selected_bytes), 0)
        FROM jsonb_to_recordset(entries) AS new(
            entry bigint, objects bigint, bytes bigint, selected bigint, selected_bytes bigint)
        WHERE entry <> ALL (stale));

    RETURN stale;
END $$;
