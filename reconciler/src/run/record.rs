//! The record of a run.

use blobtend_domain::{Actor, OwnerId, Retention, RunId, Time};
use serde::{Deserialize, Serialize};

use super::shapes::ForeignShape;

/// The record of one cleanup job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// Its number, by which events and removals name it.
    pub id: RunId,
    /// Which job it was.
    pub kind: Kind,
    /// How it ended.
    pub outcome: Outcome,
    /// Who started it.
    pub actor: Actor,
    /// Whose images an erase was for.
    pub owner: Option<OwnerId>,
    /// Whether an erase got as far as its commit. From then on the images are not served.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
    /// Whether an erase has dealt with what the log did not know in its owner's folders.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub searched: bool,
    /// Whether a listing found that a recorded key leads through a link, which holds every unknown key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub linked_keys: bool,
    /// The window that it judged by.
    pub retention: Retention,
    /// By the database's clock.
    pub started_at: Time,
    /// `None` while it is under way, and if it was killed.
    pub finished_at: Option<Time>,
    /// What it found and did; while it is [`Outcome::Unfinished`], at least this much.
    #[serde(flatten)]
    pub counts: Counts,
    /// The commonest shapes among the foreign keys.
    #[serde(default)]
    pub foreign_shapes: Vec<ForeignShape>,
    /// The first 1,000 files that an erase left although they may be its owner's. `foreign` counts all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsure: Vec<UnsureFile>,
    /// What a person should do, including what stands between a dry run and a real one.
    pub needs: Vec<String>,
    /// Why it stopped early.
    pub error: Option<String>,
}

/// A file that may be an erased owner's, and that the erase has left.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnsureFile {
    /// As the store spells it.
    pub key: String,
    /// Why it was not taken.
    pub why: String,
}

/// The jobs that are recorded as runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Lists the store, and removes its orphans.
    Reconcile,
    /// A reconcile that changes nothing.
    DryRun,
    /// Removes what the log already knows is due.
    Sweep,
    /// Removes all of one owner's images.
    Erase,
    /// Only the queue, after a command.
    Retry,
    /// Removes legacy objects.
    Retire,
    /// A retire that changes nothing.
    DryRetire,
    /// An erase that changes nothing.
    DryErase,
    /// Copies files back from the trash.
    Restore,
    /// A restore that changes nothing.
    DryRestore,
    /// Empties the trash early.
    Purge,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Still under way, or killed.
    Unfinished,
    /// Finished, with nothing left for a person.
    Done,
    /// Finished, but something needs a person.
    Attention,
    /// Ownership was not proved, and nothing was removed.
    Refused,
    /// Told to stop. The next run carries on.
    Interrupted,
    /// Stopped by an error, which the run names.
    Failed,
}

/// Each listed object counts once: as live, retained, an orphan, foreign or changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// Objects that the store listed.
    pub listed: u64,
    /// In use, and in the store.
    pub live: u64,
    /// Those of them that are kept because their name is built on that of a recorded key.
    pub derived: u64,
    /// Not in use, and not yet due.
    pub retained: u64,
    /// Those of them that an import replaced, and that wait for a later one to confirm it.
    pub awaiting_import: u64,
    /// Including those that are held.
    pub orphans: u64,
    /// Orphans that are kept, as something else may use them.
    pub held: u64,
    /// Not blobtend's to remove.
    pub foreign: u64,
    /// Selected, and not in the store.
    pub missing: u64,
    /// Selected, and no longer the bytes that were verified.
    pub changed: u64,
    /// Keys on which a projection disagrees with the log.
    pub drifted: u64,
    /// Gone from their places, as the store has confirmed.
    pub removed: u64,
    /// Those of them that have a copy in the trash.
    pub trashed: u64,
    /// Copied back from the trash.
    pub restored: u64,
    /// Copies that left the trash for good.
    pub purged: u64,
    /// Copies that should have, and could not be removed.
    pub unpurged: u64,
    /// Files in the trash that the database has no record of. They are kept.
    pub stray_trash: u64,
    /// Refused by the store in this run.
    pub failed: u64,
    /// Queued keys that another program had written again, and that were kept.
    pub rewritten: u64,
    /// Queue entries that have failed, in this run or before, and will be tried again.
    pub retrying: u64,
    /// Queue entries that will not.
    pub parked: u64,
    /// Queue entries that are kept until the cache hook accepts their owner's erase.
    pub awaiting_hook: u64,
    /// Messages that this run sent to the cache hook.
    pub hook_accepted: u64,
    /// Those that it did not accept.
    pub hook_failed: u64,
    /// Of the orphans that are not held.
    pub orphan_bytes: u64,
    /// Removed or purged, and no longer stored.
    pub bytes_freed: u64,
    /// Moved to the trash, and so still stored.
    pub bytes_trashed: u64,
    /// Removed unseen, from a store that does not say whether a key was still there.
    pub bytes_unverified: u64,
    /// Removed from view, and still stored by a versioned bucket.
    pub bytes_hidden: u64,
    /// Deleted keys of which this run removed every old version.
    pub versions_removed: u64,
    /// Deleted keys whose old versions this run should have removed, and could not.
    pub versions_left: u64,
    /// Multipart uploads under the prefix that began before the window.
    pub abandoned_uploads: u64,
    /// Those of them that this run aborted.
    pub aborted_uploads: u64,
}

impl Counts {
    /// Whether any count calls for a person.
    pub fn needs_attention(&self) -> bool {
        [self.held, self.missing, self.changed, self.drifted, self.failed, self.retrying, self.parked]
            != [0; 7]
            || [self.versions_left, self.awaiting_hook, self.hook_failed, self.rewritten] != [0; 4]
            || [self.unpurged, self.stray_trash] != [0; 2]
    }
}

impl Kind {
    /// As JSON and metrics spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reconcile => "reconcile",
            Self::DryRun => "dry_run",
            Self::Sweep => "sweep",
            Self::Erase => "erase",
            Self::Retry => "retry",
            Self::Retire => "retire",
            Self::DryRetire => "dry_retire",
            Self::DryErase => "dry_erase",
            Self::Restore => "restore",
            Self::DryRestore => "dry_restore",
            Self::Purge => "purge",
        }
    }

    /// As a person reads it.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::DryRun => "dry run",
            Self::DryRetire => "dry retire",
            Self::DryErase => "dry erase",
            Self::DryRestore => "dry restore",
            _ => self.as_str(),
        }
    }

    /// Whether it only says what would happen.
    pub fn is_dry(self) -> bool {
        matches!(self, Self::DryRun | Self::DryRetire | Self::DryErase | Self::DryRestore)
    }
}

impl Outcome {
    /// Those of a run that reached its end.
    pub const FINISHED: &[Self] = &[Self::Done, Self::Attention];
    /// Those of a run that is known to be over.
    pub const OVER: &[Self] = &[Self::Done, Self::Attention, Self::Refused, Self::Interrupted, Self::Failed];

    /// As JSON and metrics spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unfinished => "unfinished",
            Self::Done => "done",
            Self::Attention => "attention",
            Self::Refused => "refused",
            Self::Interrupted => "interrupted",
            Self::Failed => "failed",
        }
    }

    /// As a person reads it.
    pub fn in_words(self) -> &'static str {
        if self == Self::Attention { "needs attention" } else { self.as_str() }
    }
}

impl Run {
    /// At `info` whatever the outcome: the caller has the run, and says what is wrong with it.
    pub(crate) fn log(&self) {
        let counts = &self.counts;
        tracing::info!(
            run = self.id,
            kind = self.kind.as_str(),
            outcome = self.outcome.as_str(),
            seconds = self.finished_at.map(|end| (end - self.started_at).as_seconds_f64()),
            listed = counts.listed,
            live = counts.live,
            derived = counts.derived,
            retained = counts.retained,
            awaiting_import = counts.awaiting_import,
            orphans = counts.orphans,
            held = counts.held,
            foreign = counts.foreign,
            missing = counts.missing,
            changed = counts.changed,
            drifted = counts.drifted,
            removed = counts.removed,
            trashed = counts.trashed,
            restored = counts.restored,
            purged = counts.purged,
            failed = counts.failed,
            rewritten = counts.rewritten,
            retrying = counts.retrying,
            parked = counts.parked,
            awaiting_hook = counts.awaiting_hook,
            hook_accepted = counts.hook_accepted,
            hook_failed = counts.hook_failed,
            bytes_freed = counts.bytes_freed,
            bytes_trashed = counts.bytes_trashed,
            bytes_hidden = counts.bytes_hidden,
            versions_removed = counts.versions_removed,
            versions_left = counts.versions_left,
            aborted_uploads = counts.aborted_uploads,
            error = self.error,
            "run ended"
        );
    }
}
