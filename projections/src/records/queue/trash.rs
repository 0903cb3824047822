//! The copies that entries of the queue have in the trash. Each step is one commit:
//!
//! ```text
//! begin_copies ─► record_copies ─► finish_removals ─► expire_trash ─► finish_purges
//!                                     ▲        │      (or an erase)
//!                       finish_restores ◄─ begin_restores
//! ```

use blobtend_domain::{ObjectKey, OwnerId, RunId, Time};
use serde::Serialize;

use super::entries::COLUMNS;
use super::update::{END_ENTRY, NOW, Update};
use crate::error::Result;
use crate::records::protections::is_protected;
use crate::{Database, Due, QueueEntry};

const IN_TRASH: &str = "trash_folder IS NOT NULL AND purged_at IS NULL";
const TO_PURGE: &str = "trash_folder IS NOT NULL AND purged_at IS NULL AND restorable_since IS NULL AND removals.removed_at IS NOT NULL";

/// A copy that has just been made or checked.
#[derive(Debug, Clone, Serialize)]
pub struct CheckedCopy {
    /// Of the original.
    pub key: ObjectKey,
    /// That of its entry.
    pub round: u64,
    /// In bytes.
    pub size: u64,
    /// The original's.
    pub etag: Option<String>,
    /// Whether anyone could read the original.
    pub was_public: bool,
}

/// Which entries to give.
#[derive(Debug, Clone, Copy)]
pub enum TrashFilter<'a> {
    /// With a copy that can be restored: all, or those that this run deleted or removed.
    Restorable(Option<RunId>),
    /// Those that this run deleted, and that have yet to be moved.
    NotYetMoved(RunId),
    /// With a copy that is due, of a file that was restored or never left: all, or one run's.
    Spared(Time, Option<RunId>),
    /// With a copy that is to go now: all, or those of the keys that this owner has had.
    ToPurge(Option<&'a OwnerId>),
}

/// What the trash holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct TrashTotals {
    /// Copies.
    #[sqlx(try_from = "i64")]
    pub files: u64,
    /// Their size.
    #[sqlx(try_from = "i64")]
    pub bytes: u64,
    /// Those that have expired or were erased, and are still there.
    #[sqlx(try_from = "i64")]
    pub to_purge: u64,
}

impl Database {
    /// Gives each entry that is still to go to the trash a folder there, unless it has one.
    pub async fn begin_copies(&self, entries: &[&Due], folder: &str) -> Result<Vec<QueueEntry>> {
        let set = "trash_folder = coalesce(trash_folder, $3)";
        let update = Update { set, only_if: "removed_at IS NULL AND to_trash", returning: COLUMNS };
        let entries = entries.iter().map(|due| (&due.key, due.round)).collect();
        self.update_entries(entries, update, |it| it.text(folder)).await
    }

    /// Only then may their originals go. A copy that came too late for its entry is purged.
    pub async fn record_copies(&self, copies: &[&CheckedCopy]) -> Result<()> {
        if copies.is_empty() {
            return Ok(());
        }
        let if_open =
            |column, value| format!("{column} = CASE WHEN removed_at IS NULL THEN {value} ELSE {column} END");
        let sql = format!(
            "UPDATE blobtend.removals SET purged_at = NULL, {}, {}, {}, {}
             FROM (SELECT value AS checked FROM jsonb_array_elements($1::jsonb)) AS copies
             WHERE key = checked ->> 'key' AND round = (checked ->> 'round')::bigint AND {} AND {}",
            if_open("copied_at", NOW),
            if_open("size", "(checked ->> 'size')::bigint"),
            if_open("etag", "checked ->> 'etag'"),
            if_open("was_public", "(checked ->> 'was_public')::boolean"),
            self.locked("true", "value ->> 'key' FROM jsonb_array_elements"),
            self.durably()
        );
        self.sql(&sql).json(copies).run().await
    }

    /// The next entries after this one, by key and then oldest first.
    pub async fn trash(
        &self,
        filter: TrashFilter<'_>,
        after: Option<&QueueEntry>,
        limit: usize,
    ) -> Result<Vec<QueueEntry>> {
        let (condition, value) = match filter {
            TrashFilter::Restorable(run) => (
                format!("{IN_TRASH} AND restorable_since IS NOT NULL AND {}", of_run("$4")),
                run.map(|run| run.to_string()),
            ),
            TrashFilter::NotYetMoved(run) => (
                format!("removals.removed_at IS NULL AND to_trash AND {}", of_run("$4")),
                Some(run.to_string()),
            ),
            TrashFilter::Spared(_, run) => (
                format!(
                    "restorable_since <= $5::timestamptz AND {}
                     AND (restored_at IS NOT NULL OR restore_began_at IS NULL AND removals.answer = 'withdrawn')",
                    of_run("$4")
                ),
                run.map(|run| run.to_string()),
            ),
            TrashFilter::ToPurge(owner) => (
                format!(
                    "{TO_PURGE} AND ($4 IS NULL OR (SELECT true FROM blobtend.events
                                     WHERE object_key = removals.key AND concat(aggregate_id) = $4 LIMIT 1))"
                ),
                owner.map(OwnerId::to_string),
            ),
        };
        let sql = format!(
            "SELECT {COLUMNS} FROM blobtend.removals WHERE {condition} AND (key, round) > ($1, $2)
             ORDER BY key, round LIMIT $3"
        );
        let (key, round) = after.map_or(("", 0), |entry| (entry.key.as_str(), entry.round));
        let statement = self.sql(&sql).text(key).integer(round).integer(limit).maybe_text(value);
        match filter {
            TrashFilter::Spared(cutoff, _) => statement.time(cutoff.max(Time::UNIX_EPOCH)).all().await,
            _ => statement.all().await,
        }
    }

    /// Of everyone, or of one owner.
    pub async fn trash_totals(&self, owner: Option<&OwnerId>) -> Result<TrashTotals> {
        let sql = format!(
            "SELECT count(*) AS files, coalesce(sum(size), 0)::bigint AS bytes,
                    count(*) FILTER (WHERE restorable_since IS NULL AND removed_at IS NOT NULL) AS to_purge
             FROM blobtend.removals WHERE {IN_TRASH} AND key > '' AND copied_at IS NOT NULL AND coalesce(owner = $1, true)"
        );
        self.sql(&sql).maybe_text(owner).one().await
    }

    /// Gives up some copies that have been in the trash since `cutoff`; from then on nothing restores
    /// them. Returns how many. It leaves out what is referenced, and what a restore has touched.
    pub async fn expire_trash(&self, cutoff: Time, run: Option<RunId>) -> Result<u64> {
        let due = format!(
            "restorable_since <= $1::timestamptz AND {}
             AND restore_began_at IS NULL AND answer <> 'withdrawn' AND NOT {}",
            of_run("$2"),
            is_protected("removals.key")
        );
        let sql = format!(
            "UPDATE blobtend.removals SET restorable_since = NULL WHERE {due} AND key = ANY (ARRAY(
                SELECT key FROM blobtend.removals WHERE key = ANY (ARRAY(
                    SELECT key FROM blobtend.removals WHERE {due} ORDER BY restorable_since LIMIT 4000))
                ORDER BY key, round {})) AND {} RETURNING round",
            self.locking(),
            self.durably()
        );
        let expired =
            self.sql(&sql).time(cutoff.max(Time::UNIX_EPOCH)).maybe_text(run).column::<i64>().await?;
        Ok(expired.len() as u64)
    }

    /// Gives up [spared](TrashFilter::Spared) files' copies, unless a restore has begun since `cutoff`.
    pub async fn expire_spared(&self, entries: &[&QueueEntry], cutoff: Time) -> Result<()> {
        let only_if = &format!("restorable_since <= $3::timestamptz AND {}", self.durably());
        let update = Update { set: "restorable_since = NULL", only_if, returning: "round" };
        self.update_entries::<(i64,)>(ids(entries), update, |it| it.time(cutoff)).await.map(drop)
    }

    /// Records that copies are gone. Returns their entries, without those that another run recorded first.
    pub async fn finish_purges(&self, entries: &[&QueueEntry]) -> Result<Vec<QueueEntry>> {
        let update = Update { set: &format!("purged_at = {NOW}"), only_if: TO_PURGE, returning: COLUMNS };
        self.update_entries(ids(entries), update, |it| it).await
    }

    /// For copies that the store shows although they were purged before `listed_after`.
    pub async fn purge_again(&self, entries: &[&QueueEntry], listed_after: Time) -> Result<()> {
        let update =
            Update { set: "purged_at = NULL", only_if: "purged_at < $3::timestamptz", returning: "round" };
        self.update_entries::<(i64,)>(ids(entries), update, |it| it.time(listed_after)).await.map(drop)
    }

    /// Protects the keys, calls off their removals, and keeps their copies from being purged. Returns
    /// the entries for which that came in time.
    pub async fn begin_restores(&self, entries: &[&QueueEntry]) -> Result<Vec<QueueEntry>> {
        let (open, ended): (Vec<&QueueEntry>, Vec<_>) =
            entries.iter().partition(|entry| entry.restorable_since.is_none());
        let withdraw = Update {
            set: &format!("{END_ENTRY}, answer = 'withdrawn'"),
            only_if: "removed_at IS NULL AND to_trash",
            returning: "round",
        };
        self.update_entries::<(i64,)>(ids(&open), withdraw, |it| it).await?;
        let begin = Update {
            set: &format!(
                "restore_began_at = {NOW}, restored_at = NULL,
                 restorable_since = CASE WHEN restorable_since IS NOT NULL THEN {NOW} END"
            ),
            only_if: "to_trash AND (restorable_since IS NOT NULL OR answer = 'withdrawn')",
            returning: COLUMNS,
        };
        let begun: Vec<QueueEntry> =
            self.update_entries(ids(&[open, ended].concat()), begin, |it| it).await?;

        // Under the rows' locks, so that an erase either stops this or sees the protection and ends it.
        let protect = format!(
            "INSERT INTO blobtend.protections (key, source, owner, since)
             SELECT DISTINCT key, 'restore', owner, {NOW} FROM blobtend.removals WHERE {} ON CONFLICT DO NOTHING",
            self.locked("to_trash AND restore_began_at IS NOT NULL", "value FROM jsonb_array_elements_text")
        );
        self.sql(&protect).json(Vec::from_iter(begun.iter().map(|entry| &entry.key))).run().await?;
        Ok(begun)
    }

    /// Records that files are back. Returns their keys, without those whose owners were erased meanwhile.
    pub async fn finish_restores(&self, entries: &[&QueueEntry]) -> Result<Vec<String>> {
        let set = &format!("restored_at = {NOW}, restore_began_at = coalesce(restore_began_at, {NOW})");
        let update = Update { set, only_if: "to_trash", returning: "key" };
        Ok(self.update_entries(ids(entries), update, |it| it).await?.into_iter().map(|(key,)| key).collect())
    }

    /// For restores that no repeat could finish. What lies under their names is not theirs to protect.
    pub async fn abandon_restores(&self, entries: &[&QueueEntry]) -> Result<()> {
        let update =
            Update { set: "restore_began_at = NULL", only_if: "restored_at IS NULL", returning: "key" };
        let keys: Vec<(String,)> = self.update_entries(ids(entries), update, |it| it).await?;
        if keys.is_empty() {
            return Ok(());
        }
        let sql = "DELETE FROM blobtend.protections WHERE source = 'restore'
                   AND key = ANY (ARRAY(SELECT value ->> 0 FROM jsonb_array_elements($1::jsonb)))
                   AND NOT EXISTS (SELECT 1 FROM blobtend.removals
                                   WHERE removals.key = protections.key AND restore_began_at IS NOT NULL)";
        self.sql(sql).json(keys).run().await
    }
}

/// A condition, for a value that is a run's number or NULL.
fn of_run(value: &str) -> String {
    format!("({value} IS NULL OR {value} IN (concat(removed_by), concat(queued_by)))")
}

fn ids<'a>(entries: &[&'a QueueEntry]) -> Vec<(&'a ObjectKey, u64)> {
    entries.iter().map(|entry| entry.id()).collect()
}
