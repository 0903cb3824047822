//! The removal queue. A `Deleted` event adds an entry, and a finished entry stays as evidence.
//!
//! Entries are not leased, so a killed run blocks nothing. Two runs may remove the same dead key;
//! only the one that finishes the entry counts it.

use std::collections::HashSet;

use blobtend_domain::{Nominee, ObjectKey, OwnerId, RunId, Time};
use serde_json::json;

use super::update::{END_ENTRY, Update};
use crate::db::dialect::unpack;
use crate::error::Result;
use crate::records::hook::awaits_hook;
use crate::records::protections::is_protected;
use crate::{Counter, Database, rfc3339};

/// An entry whose turn has come.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Due {
    /// What is to be removed.
    pub key: ObjectKey,
    /// Which of the key's entries this is, from 1.
    pub round: u64,
    /// How often that has failed.
    pub attempts: u64,
    /// Whether the run that queued it saw it in the store.
    pub seen: bool,
    /// Whether it must be copied to the trash first.
    pub to_trash: bool,
}

/// What the database says of an entry just before its bytes go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StillQueued {
    /// What is to be removed.
    pub key: ObjectKey,
    /// Which of the key's entries this is.
    pub round: u64,
    /// What the log says of it.
    pub life: Life,
    /// Whether something else may use it.
    pub is_protected: bool,
    /// Whether the cache hook has yet to accept its owner's erase.
    pub awaits_hook: bool,
}

/// Where a queued key is in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Life {
    /// Its last event is a `Deleted`.
    Over,
    /// It was deleted, and another life has begun.
    Later,
    /// It was never deleted, so something has tampered with the queue.
    First,
}

/// The entries that a run has ended, without those that another ended first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Finished {
    /// How many.
    pub count: u64,
    /// Their size.
    pub bytes: u64,
    /// Those of them that have a copy in the trash.
    pub trashed: u64,
    /// The size of those.
    pub bytes_trashed: u64,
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
            SELECT string_agg(concat(key, '\x1f', round, '\x1f', attempts, '\x1f', CASE WHEN seen THEN 1 END, '\x1f',
                                     CASE WHEN to_trash THEN 1 END), '\x1e') FROM (
                SELECT key, round, attempts, seen, to_trash FROM blobtend.removals
                WHERE removed_at IS NULL AND key > $2 AND coalesce(owner = $1,
                    NOT parked AND coalesce(next_attempt_at <= (SELECT now FROM blobtend.clock), true))
                ORDER BY key LIMIT $3) AS due";
        let packed = self.sql(sql).maybe_text(owner).text(after).integer(limit).packed().await?;
        let mut due = Vec::new();
        for record in unpack(&packed) {
            let [key, round, attempts, seen, to_trash] = record?;
            let [seen, to_trash] = [seen, to_trash].map(|flag| !flag.is_empty());
            due.push(Due {
                key: key.parse()?,
                round: round.parse()?,
                attempts: attempts.parse()?,
                seen,
                to_trash,
            });
        }
        due.sort_unstable();
        Ok(due)
    }

    /// Those of these entries that are still open.
    pub async fn still_queued(&self, entries: &[Due]) -> Result<Vec<StillQueued>> {
        let keys: Vec<_> = entries.iter().map(|due| &due.key).collect();
        let mut open = self.entries_where("removed_at IS NULL", &keys).await?;
        let asked: HashSet<_> = entries.iter().map(|due| (&due.key, due.round)).collect();
        open.retain(|entry| asked.contains(&(&entry.key, entry.round)));
        Ok(open)
    }

    pub(super) async fn entries_where(
        &self,
        condition: &str,
        keys: &[&ObjectKey],
    ) -> Result<Vec<StillQueued>> {
        let sql = format!(
            "SELECT string_agg((
                SELECT concat(key, '\x1f', round, '\x1f',
                              (SELECT concat(max(CASE WHEN event_type = 'Deleted' THEN position END), '\x1f', max(position + 0))
                               FROM blobtend.events WHERE object_key = wanted.value),
                              '\x1f', CASE WHEN {} THEN 1 END, '\x1f', CASE WHEN {} THEN 1 END)
                FROM blobtend.removals WHERE key = wanted.value AND {condition} LIMIT 1), '\x1e')
            FROM jsonb_array_elements_text($1::jsonb) AS wanted",
            is_protected("wanted.value"),
            awaits_hook()
        );
        let packed = self.sql(&sql).json(keys).packed().await?;
        let read = |record: Result<[&str; 6]>| {
            let [key, round, deleted_at, last_event_at, flags @ ..] = record?;
            let [is_protected, awaits_hook] = flags.map(|flag| !flag.is_empty());
            let life = match deleted_at {
                "" => Life::First,
                _ if deleted_at == last_event_at => Life::Over,
                _ => Life::Later,
            };
            Ok(StillQueued { key: key.parse()?, round: round.parse()?, life, is_protected, awaits_hook })
        };
        unpack(&packed).map(read).collect()
    }

    /// Ends entries with the store's answer, or with `kept`.
    pub async fn finish_removals(&self, entries: &[&Due], answer: &str, run: RunId) -> Result<Finished> {
        let update = Update {
            set: &format!("{END_ENTRY}, answer = $3, removed_by = $4"),
            only_if: "removed_at IS NULL",
            returning: "size, restorable_since IS NOT NULL",
        };
        let entries = entries.iter().map(|due| (&due.key, due.round)).collect();
        let rows: Vec<(i64, bool)> =
            self.update_entries(entries, update, |it| it.text(answer).integer(run)).await?;
        let add = |sum: Finished, (size, is_trashed): (i64, bool)| Finished {
            count: sum.count + 1,
            bytes: sum.bytes.saturating_add(size.unsigned_abs()),
            trashed: sum.trashed + u64::from(is_trashed),
            bytes_trashed: sum.bytes_trashed.saturating_add(size.unsigned_abs() * u64::from(is_trashed)),
        };
        Ok(rows.into_iter().fold(Finished::default(), add))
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
             WHERE key = failure ->> 'key' AND attempts + 1 = (failure ->> 'attempts')::bigint AND {}
             RETURNING round",
            self.locked("removed_at IS NULL", "value ->> 'key' FROM jsonb_array_elements")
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
    ///
    /// With each comes whether it goes to the trash. It does not if its owner has just been erased.
    pub async fn requeue(
        &self,
        keys: &[(&OwnerId, &Nominee, bool)],
        run: RunId,
        seen_after: Time,
    ) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let sql = "
            INSERT INTO blobtend.removals (owner, key, size, seen, etag, to_trash, round, queued_at, queued_by)
            SELECT seen.value ->> 0, seen.value ->> 1, (seen.value ->> 2)::bigint, true, seen.value ->> 3,
                   (seen.value ->> 4)::boolean AND NOT EXISTS (
                       SELECT 1 FROM blobtend.erasures WHERE owner = seen.value ->> 0 AND erased_at >= $2::timestamptz),
                   1 + (SELECT count(*) FROM blobtend.removals WHERE key = seen.value ->> 1), $2::timestamptz, $3
            FROM jsonb_array_elements($1::jsonb) AS seen
            WHERE NOT EXISTS (SELECT 1 FROM blobtend.removals WHERE key = seen.value ->> 1
                              AND (removed_at IS NULL OR removed_at > $2::timestamptz))
            ORDER BY 2 ON CONFLICT DO NOTHING";
        let rows: Vec<_> =
            keys.iter().map(|(owner, it, to_trash)| (owner, &it.key, it.size, &it.etag, to_trash)).collect();
        self.sql(sql).json(rows).time(seen_after).integer(run).run().await
    }

    /// Calls off these keys' removals, so that their bytes stay. Returns how many there were.
    pub(in crate::records) async fn withdraw_removals(&self, keys: &[&ObjectKey]) -> Result<u64> {
        let sql = format!(
            "UPDATE blobtend.removals SET {END_ENTRY}, answer = 'withdrawn' WHERE {} RETURNING round",
            self.locked("removed_at IS NULL", "value FROM jsonb_array_elements_text")
        );
        Ok(self.sql(&sql).json(keys).column::<i64>().await?.len() as u64)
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
}
