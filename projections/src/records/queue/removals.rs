//! The removal queue. A `Deleted` event adds an entry, and a finished entry stays as evidence.
//!
//! Entries are not leased, so a killed run blocks nothing. Two runs may remove the same dead key;
//! only the one that finishes the entry counts it.

use blobtend_domain::{Nominee, ObjectKey, OwnerId, RunId, Time};
use serde_json::json;

use crate::db::dialect::unpack;
use crate::error::Result;
use crate::records::hook::awaits_hook;
use crate::{Counter, Database, rfc3339};

/// An entry whose turn has come.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Due {
    /// What is to be removed.
    pub key: ObjectKey,
    /// How often that has failed.
    pub attempts: u64,
    /// Whether the run that queued it saw it in the store.
    pub seen: bool,
}

/// What the database says of an entry just before its bytes go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StillQueued {
    /// What is to be removed.
    pub key: ObjectKey,
    /// Whether the log has a `Deleted` for it.
    pub is_deleted: bool,
    /// Whether something else may use it.
    pub is_protected: bool,
    /// Whether the cache hook has yet to accept its owner's erase.
    pub awaits_hook: bool,
}

/// A removal that the store refused.
#[derive(Debug, Clone)]
pub struct Failure {
    /// What is still there.
    pub key: ObjectKey,
    /// The store's reason.
    pub error: String,
    /// Including this one.
    pub attempts: u64,
    /// `None` parks the entry.
    pub next_attempt_at: Option<Time>,
}

impl Database {
    /// The next keys that are due for removal, in key order.
    pub async fn due_removals(&self, owner: Option<&OwnerId>, after: &str, limit: usize) -> Result<Vec<Due>> {
        // An erase does not wait for a back-off.
        let sql = "
            SELECT string_agg(concat(key, '\x1f', attempts, '\x1f', CASE WHEN seen THEN 1 END), '\x1e') FROM (
                SELECT key, attempts, seen FROM blobtend.removals
                WHERE removed_at IS NULL AND key > $2 AND coalesce(owner = $1,
                    NOT parked AND coalesce(next_attempt_at <= (SELECT now FROM blobtend.clock), true))
                ORDER BY key LIMIT $3) AS due";
        let packed = self.sql(sql).maybe_text(owner).text(after).integer(limit).packed().await?;
        let mut due = Vec::new();
        for record in unpack(&packed) {
            let [key, attempts, seen] = record?;
            due.push(Due { key: key.parse()?, attempts: attempts.parse()?, seen: !seen.is_empty() });
        }
        due.sort_unstable();
        Ok(due)
    }

    /// Those of these keys that are still queued.
    pub async fn still_queued(&self, keys: &[&ObjectKey]) -> Result<Vec<StillQueued>> {
        self.entries_where("removed_at IS NULL", keys).await
    }

    pub(super) async fn entries_where(
        &self,
        condition: &str,
        keys: &[&ObjectKey],
    ) -> Result<Vec<StillQueued>> {
        let sql = format!(
            "SELECT string_agg((
                SELECT concat(key, '\x1f', (SELECT max(position + 0) FROM blobtend.events
                                            WHERE object_key = wanted.value AND event_type = 'Deleted'),
                              '\x1f', (SELECT 1 FROM blobtend.protections WHERE protections.key = wanted.value),
                              '\x1f', CASE WHEN {} THEN 1 END)
                FROM blobtend.removals WHERE key = wanted.value AND {condition} LIMIT 1), '\x1e')
            FROM jsonb_array_elements_text($1::jsonb) AS wanted",
            awaits_hook()
        );
        let packed = self.sql(&sql).json(keys).packed().await?;
        let read = |record: Result<[&str; 4]>| {
            let [key, flags @ ..] = record?;
            let [is_deleted, is_protected, awaits_hook] = flags.map(|flag| !flag.is_empty());
            Ok(StillQueued { key: key.parse()?, is_deleted, is_protected, awaits_hook })
        };
        unpack(&packed).map(read).collect()
    }

    /// Finishes entries that the store confirmed. Returns how many, and their bytes, leaving out
    /// those that another run finished first.
    pub async fn finish_removals(&self, keys: &[&ObjectKey], answer: &str, run: RunId) -> Result<(u64, u64)> {
        if keys.is_empty() {
            return Ok((0, 0));
        }
        let sql = format!(
            "UPDATE blobtend.removals
             SET removed_at = (SELECT now FROM blobtend.clock), answer = $2, removed_by = $3,
                 parked = false, next_attempt_at = NULL
             WHERE {} RETURNING size",
            self.unfinished_among_listed()
        );
        let sizes: Vec<i64> = self.sql(&sql).json(keys).text(answer).integer(run).column().await?;
        Ok((sizes.len() as u64, sizes.into_iter().map(i64::unsigned_abs).fold(0, u64::saturating_add)))
    }

    /// Ends entries without a removal. Returns how many, as [`finish_removals`](Self::finish_removals) does.
    pub async fn keep_after_all(&self, keys: &[&ObjectKey], run: RunId) -> Result<u64> {
        Ok(self.finish_removals(keys, "kept", run).await?.0)
    }

    /// Counts an attempt against each key, unless another run has just counted the same one.
    pub async fn fail_removals(&self, failures: &[Failure]) -> Result<()> {
        if failures.is_empty() {
            return Ok(());
        }
        let row = |failure: &Failure| {
            let (error, next) = (failure.error.replace('\0', " "), failure.next_attempt_at.map(rfc3339));
            json!({ "key": failure.key, "error": error, "attempts": failure.attempts, "next": next })
        };
        let sql = format!(
            "UPDATE blobtend.removals
             SET attempts = attempts + 1, last_error = failure ->> 'error',
                 next_attempt_at = (failure ->> 'next')::timestamptz, parked = (failure ->> 'next') IS NULL
             FROM (SELECT value AS failure FROM jsonb_array_elements($1::jsonb)) AS failures
             WHERE key = failure ->> 'key' AND attempts + 1 = (failure ->> 'attempts')::bigint
               AND removed_at IS NULL AND key = ANY (ARRAY(
                SELECT key FROM blobtend.removals
                WHERE removed_at IS NULL AND key = ANY (ARRAY(SELECT value ->> 'key' FROM jsonb_array_elements($1::jsonb)))
                ORDER BY key {}))
             RETURNING round",
            self.locking()
        );
        let counted: Vec<i64> =
            self.sql(&sql).json(failures.iter().map(row).collect::<Vec<_>>()).column().await?;
        self.add_to(Counter::FailedRemovals, counted.len()).await
    }

    /// Whether a failed removal is due again, or one has been left untried since `queued_by`.
    pub async fn has_overdue_removals(&self, queued_by: Time) -> Result<bool> {
        let sql = "
            SELECT EXISTS (SELECT 1 FROM blobtend.removals WHERE removed_at IS NULL AND key > '' AND NOT parked
                AND coalesce(next_attempt_at <= (SELECT now FROM blobtend.clock), queued_at <= $1::timestamptz))";
        self.sql(sql).time(queued_by).value().await
    }

    /// Queues deleted keys again, as of `seen_after`, that a listing begun then still showed. A key
    /// that was removed since then is left alone: the listing is simply older.
    pub async fn requeue(&self, keys: &[(&OwnerId, &Nominee)], seen_after: Time) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let sql = "
            INSERT INTO blobtend.removals (owner, key, size, seen, etag, round, queued_at)
            SELECT seen.value ->> 0, seen.value ->> 1, (seen.value ->> 2)::bigint, true, seen.value ->> 3,
                   1 + (SELECT count(*) FROM blobtend.removals WHERE key = seen.value ->> 1), $2::timestamptz
            FROM jsonb_array_elements($1::jsonb) AS seen
            WHERE NOT EXISTS (SELECT 1 FROM blobtend.removals WHERE key = seen.value ->> 1
                              AND (removed_at IS NULL OR removed_at > $2::timestamptz))
            ORDER BY 2 ON CONFLICT DO NOTHING";
        let rows: Vec<_> = keys.iter().map(|(owner, it)| (owner, &it.key, it.size, &it.etag)).collect();
        self.sql(sql).json(rows).time(seen_after).run().await
    }

    /// Drops these keys' unfinished entries, so that their bytes stay.
    pub(in crate::records) async fn withdraw_removals(&self, keys: &[ObjectKey]) -> Result<()> {
        let sql = format!("DELETE FROM blobtend.removals WHERE {}", self.unfinished_among_listed());
        self.sql(&sql).json(keys).run().await
    }

    /// The owners who have been erased and have entries that are not parked, and whether those await
    /// the cache hook.
    pub async fn erased_owners_in_queue(&self) -> Result<Vec<(OwnerId, bool)>> {
        let sql = format!(
            "SELECT owner, {} FROM (
                SELECT DISTINCT owner FROM blobtend.removals WHERE removed_at IS NULL AND key > '' AND NOT parked
                AND owner IN (SELECT owner FROM blobtend.erasures)) AS removals",
            awaits_hook()
        );
        let owners: Vec<(String, bool)> = self.sql(&sql).all().await?;
        owners.into_iter().map(|(owner, awaits)| Ok((owner.try_into()?, awaits))).collect()
    }

    /// Makes failed and parked entries due at once, with a fresh set of attempts. Returns how many.
    pub async fn retry_removals(&self, key: Option<&ObjectKey>) -> Result<u64> {
        let sql = format!(
            "UPDATE blobtend.removals SET attempts = 0, parked = false, next_attempt_at = NULL
             WHERE removed_at IS NULL AND key = ANY (ARRAY(
                SELECT key FROM blobtend.removals
                WHERE removed_at IS NULL AND attempts > 0 AND coalesce(key = $1, true) ORDER BY key {}))
             RETURNING round",
            self.locking()
        );
        Ok(self.sql(&sql).maybe_text(key).column::<i64>().await?.len() as u64)
    }

    /// A condition that picks and locks the unfinished entries of the keys in `$1`.
    fn unfinished_among_listed(&self) -> String {
        format!(
            "removed_at IS NULL AND key = ANY (ARRAY(
                SELECT key FROM blobtend.removals
                WHERE removed_at IS NULL AND key = ANY (ARRAY(SELECT value FROM jsonb_array_elements_text($1::jsonb)))
                ORDER BY key {}))",
            self.locking()
        )
    }

    /// Runs at once lock rows in key order, so that they cannot deadlock. SQLite locks the file.
    pub(in crate::records) fn locking(&self) -> &'static str {
        if self.is_postgres() { "FOR UPDATE" } else { "" }
    }
}
