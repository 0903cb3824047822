//! The removal queue as people and reports see it.

use std::collections::HashMap;

use blobtend_domain::{ObjectKey, OwnerId, RunId, Time, TrashPeriod};
use chrono::TimeDelta;
use serde::Serialize;

use crate::Database;
use crate::error::Result;
use crate::records::hook::awaits_hook;

/// The removal of a deleted key's bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct QueueEntry {
    /// What is to be removed.
    #[sqlx(try_from = "String")]
    pub key: ObjectKey,
    /// Whose `Deleted` event queued it.
    #[sqlx(try_from = "String")]
    pub owner: OwnerId,
    /// In bytes.
    #[sqlx(try_from = "i64")]
    pub size: u64,
    /// By the database's clock, like the other times.
    pub queued_at: Time,
    /// How often its removal has failed.
    #[sqlx(try_from = "i64")]
    pub attempts: u64,
    /// What the store said when it last refused.
    pub last_error: Option<String>,
    /// When the back-off after a failure ends.
    pub next_attempt_at: Option<Time>,
    /// No longer retried.
    pub parked: bool,
    /// Why the cache hook has yet to accept its owner's erase. Until it has, the bytes stay.
    #[sqlx(default)]
    pub awaiting_hook: Option<String>,
    /// When the store confirmed the removal.
    pub removed_at: Option<Time>,
    /// The run that ended the entry.
    pub removed_by: Option<RunId>,
    /// What the store said when it confirmed the removal.
    pub answer: Option<String>,
    /// When the entry ended without a removal: the name had been written again, or was protected.
    #[sqlx(default)]
    pub kept_at: Option<Time>,
    /// Whether a protection or a restore called the removal off.
    #[sqlx(default)]
    pub withdrawn: bool,
    /// Whether the removal can be undone. An erase of the owner ends that.
    pub to_trash: bool,
    /// The copy in the trash has this before its key.
    pub trash_folder: Option<String>,
    /// When the copy was checked.
    pub copied_at: Option<Time>,
    /// When its time in the trash began. `None` unless it can be restored.
    pub restorable_since: Option<Time>,
    /// When the last restore ended.
    pub restored_at: Option<Time>,
    /// When the copy was removed.
    pub purged_at: Option<Time>,
    /// When the last restore began.
    #[serde(skip)]
    pub restore_began_at: Option<Time>,
    /// Whether anyone could read the file.
    #[serde(skip)]
    pub was_public: bool,
    /// Which of the key's entries this is, from 1.
    #[serde(skip)]
    #[sqlx(try_from = "i64")]
    pub round: u64,
    /// When the run that queued it began to look, if that was before `queued_at`.
    #[serde(skip)]
    pub judged_at: Option<Time>,
    /// Of the file that is meant, where another program may write the name again.
    #[serde(skip)]
    pub etag: Option<String>,
}

impl QueueEntry {
    /// Whether it was still in the queue at some time after this one.
    pub fn was_open_after(&self, time: Time) -> bool {
        self.removed_at.or(self.kept_at).is_none_or(|ended| ended > time)
    }

    /// Where its copy lies, or would, unless that is purged.
    pub fn trash_key(&self) -> Option<String> {
        self.trash_folder
            .as_ref()
            .filter(|_| self.purged_at.is_none())
            .map(|folder| format!("{folder}{}", self.key))
    }

    /// Whether a file that was seen under the name at this time may begin another life. A removal that
    /// is called off may have been sent already, which only a copy or some time makes harmless.
    pub(crate) fn frees_name_by(&self, seen_at: Time) -> bool {
        if self.withdrawn {
            return self.to_trash || !self.may_be_under_way(seen_at);
        }
        self.kept_at.is_some() || self.restored_at.is_some() || self.removed_at.is_some_and(|at| at < seen_at)
    }

    /// Whether a run may still be acting on it, under a proof from before it was called off.
    pub fn may_be_under_way(&self, now: Time) -> bool {
        self.withdrawn && self.kept_at.is_some_and(|at| now - at < TimeDelta::minutes(2))
    }

    /// Whether its file was restored, or never left.
    pub fn was_spared(&self) -> bool {
        self.restore_began_at.is_some() || self.withdrawn
    }

    /// From when a run purges its copy. `None` while something needs the file and it is not restored.
    pub fn purge_at(&self, period: TrashPeriod, is_protected: bool) -> Option<Time> {
        let is_wanted = self.restored_at.is_none() && (is_protected || self.restore_began_at.is_some());
        self.restorable_since.filter(|_| !is_wanted).map(|since| period.window().end(since))
    }

    pub(super) fn id(&self) -> (&ObjectKey, u64) {
        (&self.key, self.round)
    }
}

/// The entries that are not finished. Each counts once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct QueueCounts {
    /// Not yet tried.
    #[sqlx(try_from = "i64")]
    pub waiting: u64,
    /// Failed, and to be tried again.
    #[sqlx(try_from = "i64")]
    pub retrying: u64,
    /// Failed too often, and left for a person.
    #[sqlx(try_from = "i64")]
    pub parked: u64,
    /// Kept until the cache hook has accepted an erase.
    #[sqlx(try_from = "i64")]
    pub awaiting_hook: u64,
}

/// Those of a [`QueueEntry`]. In the table, `removed_at` ends an entry whose bytes were kept too.
pub(super) const COLUMNS: &str = "
    key, round, owner, size, queued_at, attempts, last_error, next_attempt_at, parked, removed_by, judged_at, etag,
    to_trash, trash_folder, copied_at, was_public, restorable_since, restore_began_at, restored_at, purged_at,
    nullif(nullif(answer, 'kept'), 'withdrawn') AS answer, coalesce(answer = 'withdrawn', false) AS withdrawn,
    CASE WHEN answer IN ('kept', 'withdrawn') THEN NULL ELSE removed_at END AS removed_at,
    CASE WHEN answer IN ('kept', 'withdrawn') THEN removed_at END AS kept_at";

fn select_entries() -> String {
    format!(
        "SELECT {COLUMNS}, CASE WHEN removed_at IS NULL AND {} THEN coalesce(
            (SELECT last_error FROM blobtend.hook_places WHERE owner = removals.owner),
            'it has not been told yet') END AS awaiting_hook
         FROM blobtend.removals",
        awaits_hook()
    )
}

impl Database {
    /// Unfinished entries, in key order.
    pub async fn queue(&self, after: &str, limit: usize) -> Result<Vec<QueueEntry>> {
        let sql = format!(
            "{} WHERE removals.removed_at IS NULL AND key > $1 ORDER BY key LIMIT $2",
            select_entries()
        );
        self.sql(&sql).text(after).integer(limit).all().await
    }

    /// Every entry for these keys, finished or not, by key and then oldest first.
    pub async fn removals_of(&self, keys: &[&ObjectKey]) -> Result<Vec<QueueEntry>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "{} WHERE key = ANY (ARRAY(SELECT value FROM jsonb_array_elements_text($1::jsonb))) ORDER BY key, round",
            select_entries()
        );
        self.sql(&sql).json(keys).all().await
    }

    /// The latest entry of each of these keys that has one.
    pub async fn latest_removals(&self, keys: &[&ObjectKey]) -> Result<HashMap<ObjectKey, QueueEntry>> {
        Ok(self.removals_of(keys).await?.into_iter().map(|entry| (entry.key.clone(), entry)).collect())
    }

    /// Counts one owner's unfinished entries, or everyone's.
    pub async fn queue_counts(&self, owner: Option<&OwnerId>) -> Result<QueueCounts> {
        let sql = format!(
            "SELECT count(*) FILTER (WHERE attempts = 0 AND NOT awaits_hook) AS waiting,
                    count(*) FILTER (WHERE attempts > 0 AND NOT parked AND NOT awaits_hook) AS retrying,
                    count(*) FILTER (WHERE parked) AS parked,
                    count(*) FILTER (WHERE awaits_hook AND NOT parked) AS awaiting_hook
             FROM (SELECT attempts, parked, {} AS awaits_hook FROM blobtend.removals
                   WHERE removed_at IS NULL AND key > '' AND coalesce(owner = $1, true)) AS entries",
            awaits_hook()
        );
        self.sql(&sql).maybe_text(owner).one().await
    }
}
