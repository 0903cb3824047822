//! What the trash holds.

use blobtend_domain::{ObjectKey, OwnerId, RunId, Time, TrashPeriod};
use blobtend_projections::{Database, QueueEntry, TrashFilter};
use serde::Serialize;

use crate::error::Result;

/// A copy that can be restored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TrashedFile {
    /// Where the file was.
    pub key: ObjectKey,
    /// Whose `Deleted` event sent it there.
    pub owner: OwnerId,
    /// In bytes.
    pub size: u64,
    /// Where the copy is.
    pub trash_key: String,
    /// The run that moved it.
    pub run: Option<RunId>,
    /// When that was.
    pub trashed_at: Option<Time>,
    /// Whether anyone could read it, which a restore by hand must allow again.
    pub was_public: bool,
    /// When it was last copied back.
    pub restored_at: Option<Time>,
    /// From when a run purges it. `None` while something references it and it is not restored.
    pub purge_at: Option<Time>,
    #[serde(skip)]
    entry: QueueEntry,
}

/// The next copies after this one, in key order: of all runs, or of one.
pub async fn trashed_files(
    database: &Database,
    run: Option<RunId>,
    after: Option<&TrashedFile>,
    limit: usize,
) -> Result<Vec<TrashedFile>> {
    let period: TrashPeriod = database.setting().await?.unwrap_or_default();
    let entries = database.trash(TrashFilter::Restorable(run), after.map(|file| &file.entry), limit).await?;
    let protected = database.protected_among(&Vec::from_iter(entries.iter().map(|entry| &entry.key))).await?;
    let file = |entry: QueueEntry| TrashedFile {
        key: entry.key.clone(),
        owner: entry.owner.clone(),
        size: entry.size,
        trash_key: entry.trash_key().unwrap_or_default(),
        run: entry.removed_by,
        trashed_at: entry.removed_at.or(entry.kept_at),
        was_public: entry.was_public,
        restored_at: entry.restored_at,
        purge_at: entry.purge_at(period, protected.contains(entry.key.as_str())),
        entry,
    };
    Ok(entries.into_iter().map(file).collect())
}
