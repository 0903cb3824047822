//! Commits a batch: events, projections and queue entries together. PostgreSQL's side is the
//! function `blobtend.append`, in the migrations.

use chrono::TimeDelta;
use sqlx::{PgPool, SqlitePool};

use super::batch::Batch;
use crate::database::Pool;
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
            Pool::Postgres(pool) => append_postgres(pool, times, batch.to_json()?).await?,
            Pool::Sqlite(pool) => {
                // Its own task: dropped just after BEGIN, sqlx would leave the transaction open, and
                // whatever used that connection next would never be committed.
                let (pool, rows) = (pool.clone(), batch.to_json()?);
                let append = tokio::spawn(async move { append_sqlite(&pool, times, rows).await });
                append.await.map_err(|_| sqlx::Error::WorkerCrashed)??
            }
        };
        Ok(stale.into_iter().map(|entry| entry as usize).collect())
    }
}

async fn append_postgres(pool: &PgPool, times: [String; 2], rows: [String; 6]) -> Result<Vec<i64>> {
    let call = sqlx::query_scalar(
        "SELECT blobtend.append($1::timestamptz, $2::timestamptz,
                                $3::jsonb, $4::jsonb, $5::jsonb, $6::jsonb, $7::jsonb, $8::jsonb)",
    );
    // `fetch_all` waits for the commit, which comes after the row.
    let answers: Vec<Vec<i64>> =
        times.into_iter().chain(rows).fold(call, |call, text| call.bind(text)).fetch_all(pool).await?;
    Ok(answers.concat())
}

async fn append_sqlite(pool: &SqlitePool, times: [String; 2], rows: [String; 6]) -> Result<Vec<i64>> {
    let [decided_at, fresh_until] = times;
    let [entries, events, new_objects, changed_objects, deleted_objects, pointers] = rows;
    let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await?;
    let find_stale = sqlx::query_scalar(STALE).bind(&entries).bind(fresh_until);
    let stale: Vec<i64> = find_stale.fetch_all(&mut *transaction).await?;
    let stale_json = serde_json::to_string(&stale)?;
    for (write, rows) in [
        (INSERT_EVENTS, &events),
        (ADVANCE_LOG, &events),
        (INSERT_OBJECTS, &new_objects),
        (UPDATE_OBJECTS, &changed_objects),
        (DROP_OBJECTS, &deleted_objects),
        (QUEUE_REMOVALS, &deleted_objects),
        (MOVE_POINTERS, &pointers),
        (RECORD_ERASURES, &entries),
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
          coalesce((SELECT times FROM erasures WHERE owner = new.value ->> 'owner'), 0)
       OR EXISTS (SELECT 1 FROM json_each(new.value, '$.new_keys') AS fresh
                  CROSS JOIN events ON object_key = fresh.value)";

const FRESH_ROWS: &str = "
    WITH fresh AS MATERIALIZED (
        SELECT key AS n, jsonb(value) AS new, $3 AS decided_at FROM json_each($1)
        WHERE $2 = '[]' OR value ->> 'entry' NOT IN (SELECT value FROM json_each($2)))";

const INSERT_EVENTS: &str = "
    INSERT INTO events
    SELECT 'Avatar', new ->> 'owner', new ->> 'sequence', new ->> 'type', new ->> 'version',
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
    INSERT INTO removals (key, owner, size, queued_at)
    SELECT new ->> 'key', new ->> 'owner', new ->> 'size', decided_at FROM fresh WHERE true
    ON CONFLICT DO NOTHING";

const MOVE_POINTERS: &str = "
    INSERT INTO pointers
    SELECT new ->> 'owner', new ->> 'slot', new ->> 'key', new ->> 'revision' FROM fresh WHERE true
    ON CONFLICT (owner, slot) DO UPDATE SET key = excluded.key, revision = excluded.revision";

const RECORD_ERASURES: &str = "
    INSERT INTO erasures SELECT new ->> 'owner', 1, decided_at FROM fresh WHERE new ->> 'erases'
    ON CONFLICT (owner) DO UPDATE SET times = times + 1, erased_at = excluded.erased_at";

const ADD_TO_TOTALS: &str = "
    UPDATE totals SET (objects, bytes, selected, selected_bytes) = (
        SELECT objects + coalesce(sum(new ->> 'objects'), 0), bytes + coalesce(sum(new ->> 'bytes'), 0),
               selected + coalesce(sum(new ->> 'selected'), 0),
               selected_bytes + coalesce(sum(new ->> 'selected_bytes'), 0)
        FROM fresh)";
