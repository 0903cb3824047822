//! Commits a batch: events, projections and queue entries together. PostgreSQL's side is the
//! function `blobtend.append_batch`, in the migrations.

use chrono::TimeDelta;
use sqlx::{Connection, SqliteConnection};

use super::batch::{Batch, EventRow};
use crate::db::pool::Pool;
use crate::db::postgres::Connections;
use crate::error::Result;
use crate::{Database, rfc3339};

/// Events carry the time of their load. A writer that stalls longer than this decides again, so
/// that a retention window cannot start long before its event is visible.
const FRESH_FOR: TimeDelta = TimeDelta::seconds(60);

impl Database {
    /// Returns the stale entries, which were left out. After an error the outcome is unknown.
    pub(super) async fn append(&self, batch: &Batch<'_>) -> Result<Vec<usize>> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        let times = [batch.decided_at, batch.decided_at + FRESH_FOR].map(rfc3339);
        let stale = match &self.pool {
            Pool::Postgres(connections) => {
                append_postgres(connections, times, batch.to_json()?, &batch.events).await?
            }
            Pool::Sqlite(pool) => {
                // Its own task: dropped just after BEGIN, sqlx would leave the transaction open, and
                // whatever used that connection next would never be committed.
                let (pool, rows, events) =
                    (pool.clone(), batch.to_json()?, serde_json::to_string(&batch.events)?);
                #[cfg(feature = "test-hooks")]
                let simulator = self.simulator.clone();
                let append = tokio::spawn(async move {
                    #[cfg(feature = "test-hooks")]
                    if let Some(simulator) = simulator {
                        let mut connection = simulator.borrow("append").await?;
                        let stale = append_sqlite(&mut connection, times, rows, events).await;
                        simulator.give_back(connection)?;
                        return stale;
                    }
                    append_sqlite(&mut *pool.acquire().await?, times, rows, events).await
                });
                append.await.map_err(|_| sqlx::Error::WorkerCrashed)??
            }
        };
        Ok(stale.into_iter().map(|entry| entry as usize).collect())
    }
}

async fn append_postgres(
    connections: &Connections,
    times: [String; 2],
    rows: [String; 6],
    events: &[EventRow<'_>],
) -> Result<Vec<i64>> {
    // The events are most of the bytes. As arrays, the server need not parse them.
    fn column<'a, T>(events: &'a [EventRow<'_>], cell: impl Fn(&'a EventRow<'_>) -> T) -> Vec<T> {
        events.iter().map(cell).collect()
    }
    let call = sqlx::query_as(
        "SELECT blobtend.append_batch($1::timestamptz, $2::timestamptz, $3::jsonb, $4::jsonb, $5::jsonb, $6::jsonb,
                                $7::jsonb, $8::jsonb, $9, $10, $11, $12, $13, $14::json[], $15::json[], $16,
                                $17, $18, $19)",
    );
    let call = (times.into_iter().chain(rows).fold(call, |call, text| call.bind(text)))
        .bind(column(events, |event| event.entry))
        .bind(column(events, |event| event.owner))
        .bind(column(events, |event| event.sequence))
        .bind(column(events, |event| event.name))
        .bind(column(events, |event| event.version))
        .bind(column(events, |event| event.payload.as_str()))
        .bind(column(events, |event| event.metadata.as_str()))
        .bind(column(events, |event| event.hash.as_str()))
        .bind(column(events, |event| event.key))
        .bind(column(events, |event| event.key_position))
        .bind(column(events, |event| event.slot));
    let answers: Vec<(Vec<i64>,)> = connections.commit(call).await?;
    Ok(answers.into_iter().flat_map(|(stale,)| stale).collect())
}

async fn append_sqlite(
    connection: &mut SqliteConnection,
    times: [String; 2],
    rows: [String; 6],
    events: String,
) -> Result<Vec<i64>> {
    let [decided_at, fresh_until] = times;
    let [entries, new_objects, changed_objects, deleted_objects, pointers, answers] = rows;
    let nothing = "[]".to_owned();
    let erasing = if entries.contains(r#""erases":true"#) { &entries } else { &nothing };
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let find_stale = sqlx::query_scalar(STALE).bind(&entries).bind(fresh_until).bind(&events).bind(&answers);
    let stale: Vec<i64> = find_stale.fetch_all(&mut *transaction).await?;
    let stale_json = serde_json::to_string(&stale)?;
    for (write, rows) in [
        (INSERT_EVENTS, &events),
        (ADVANCE_LOG, &events),
        (DROP_OBJECTS, &deleted_objects),
        (QUEUE_REMOVALS, &deleted_objects),
        (INSERT_OBJECTS, &new_objects),
        (UPDATE_OBJECTS, &changed_objects),
        (MOVE_POINTERS, &pointers),
        (KEEP_ANSWERS, &answers),
        (RECORD_ERASURES, erasing),
        (ERASE_TRASH, erasing),
        (END_RESTORES, erasing),
        (ADD_TO_TOTALS, &entries),
    ] {
        if rows != "[]" {
            let write = format!("{FRESH_ROWS} {write}");
            sqlx::query(&write)
                .bind(rows)
                .bind(&stale_json)
                .bind(&decided_at)
                .execute(&mut *transaction)
                .await?;
        }
    }
    transaction.commit().await?;
    Ok(stale)
}

const STALE: &str = "
    SELECT new.value ->> 'entry' FROM json_each($1) AS new
    WHERE (SELECT now FROM clock) > $2
       OR new.value ->> 'sequence' <>
          coalesce((SELECT max(sequence) FROM events WHERE aggregate_id = new.value ->> 'owner'), 0)
       OR new.value ->> 'erasures' <>
          coalesce((SELECT erasures FROM erasures WHERE owner = new.value ->> 'owner'), 0)
    UNION ALL
    SELECT new.value ->> 'entry' FROM json_each($3) AS new
    WHERE new.value ->> 'key_position' IS NOT NULL AND new.value ->> 'key_position' <>
          coalesce((SELECT max(position + 0) FROM events WHERE object_key = new.value ->> 'key'), 0)
    UNION ALL
    SELECT new.value ->> 'entry' FROM json_each($4) AS new
    WHERE EXISTS (SELECT 1 FROM answers WHERE answers.id = new.value ->> 'id')";

const FRESH_ROWS: &str = "
    WITH fresh AS MATERIALIZED (
        SELECT key AS n, jsonb(value) AS new, $3 AS decided_at FROM json_each($1)
        WHERE $2 = '[]' OR value ->> 'entry' NOT IN (SELECT value FROM json_each($2)))";

const INSERT_EVENTS: &str = "
    INSERT INTO events
    SELECT 'Avatar', new ->> 'owner', new ->> 'sequence', new ->> 'name', new ->> 'version',
           new ->> 'payload', new ->> 'metadata', (SELECT position FROM log) + fresh.rank, decided_at,
           new ->> 'hash', new ->> 'key', new ->> 'slot'
    FROM (SELECT *, row_number() OVER (ORDER BY n) AS rank FROM fresh) AS fresh";

const ADVANCE_LOG: &str = "UPDATE log SET position = position + (SELECT count(*) FROM fresh)";

const INSERT_OBJECTS: &str = "
    INSERT INTO objects (key, owner, size, etag, content, selected, since)
    SELECT new ->> 'key', new ->> 'owner', new ->> 'size', new ->> 'etag', new ->> 'content',
           new ->> 'selected', new ->> 'since'
    FROM fresh";

const UPDATE_OBJECTS: &str = "
    UPDATE objects
    SET etag = coalesce(new ->> 'etag', etag), content = coalesce(new ->> 'content', content),
        selected = coalesce(new ->> 'selected', selected), since = coalesce(new ->> 'since', since)
    FROM fresh WHERE key = new ->> 'key'";

const DROP_OBJECTS: &str = "DELETE FROM objects WHERE key IN (SELECT new ->> 'key' FROM fresh)";

const QUEUE_REMOVALS: &str = "
    INSERT INTO removals (key, round, owner, size, queued_at, judged_at, seen, etag, queued_by, to_trash)
    SELECT new ->> 'key', 1 + (SELECT count(*) FROM removals WHERE key = new ->> 'key'),
           new ->> 'owner', new ->> 'size', decided_at, new ->> 'judged_at', new ->> 'seen', new ->> 'etag',
           new ->> 'queued_by', new ->> 'to_trash'
    FROM fresh WHERE new ->> 'is_queued'
    ON CONFLICT DO NOTHING";

const MOVE_POINTERS: &str = "
    INSERT INTO pointers
    SELECT new ->> 'owner', new ->> 'slot', new ->> 'key', new ->> 'revision' FROM fresh WHERE true
    ON CONFLICT (owner, slot) DO UPDATE SET key = excluded.key, revision = excluded.revision";

const KEEP_ANSWERS: &str = "
    INSERT INTO answers SELECT new ->> 'id', new ->> 'fingerprint', new ->> 'answer', decided_at FROM fresh";

const RECORD_ERASURES: &str = "
    INSERT INTO erasures SELECT new ->> 'owner', 1, decided_at FROM fresh WHERE new ->> 'erases'
    ON CONFLICT (owner) DO UPDATE SET erasures = erasures + 1, erased_at = excluded.erased_at";

const ERASE_TRASH: &str = "
    , erased AS (SELECT new ->> 'owner' AS id FROM fresh WHERE new ->> 'erases')
    UPDATE removals SET to_trash = false, restorable_since = NULL
    WHERE to_trash AND key IN (
        SELECT key FROM removals WHERE to_trash AND owner IN erased
        UNION SELECT object_key FROM events WHERE aggregate_id IN erased AND event_type = 'Uploaded')
    AND (owner IN erased OR (restore_began_at IS NOT NULL OR answer = 'withdrawn') AND removed_at <= (
        SELECT max(time) FROM events
        WHERE object_key = removals.key AND event_type = 'Uploaded' AND concat(aggregate_id) IN erased))";

const END_RESTORES: &str = "
    DELETE FROM protections
    WHERE source = 'restore' AND owner IN (SELECT new ->> 'owner' FROM fresh WHERE new ->> 'erases')";

const ADD_TO_TOTALS: &str = "
    UPDATE totals SET (objects, bytes, selected, selected_bytes) = (
        SELECT objects + coalesce(sum(new ->> 'objects'), 0), bytes + coalesce(sum(new ->> 'bytes'), 0),
               selected + coalesce(sum(new ->> 'selected'), 0),
               selected_bytes + coalesce(sum(new ->> 'selected_bytes'), 0)
        FROM fresh)";
