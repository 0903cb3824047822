//! What `explain` answers.

use std::fmt;

use blobtend_domain::{OwnerId, Time};
use blobtend_projections::{Protection, QueueEntry, Recorded};
use serde::Serialize;

/// A key's whole life, and why it is kept or gone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// As the store spells it, so not always a valid key.
    pub key: String,
    /// By the log, or else by the key's shape.
    pub owner: Option<OwnerId>,
    /// The reason, in one word.
    pub verdict: Verdict,
    /// A full sentence.
    pub reason: String,
    /// From when a run may remove the bytes, or purge their copy. `None` if they are gone, or no date is set.
    pub removable_at: Option<Time>,
    /// Whether the store has it. `None` if the store was not asked, or did not answer.
    pub stored: Option<bool>,
    /// What else bears on it, such as what would stop a run. Each is a full sentence.
    pub notes: Vec<String>,
    /// Each reason for which nothing may delete it.
    pub protections: Vec<Protection>,
    /// Of all its lives, oldest first.
    pub events: Vec<Recorded>,
    /// Oldest first. There are several if the key came back.
    pub removals: Vec<QueueEntry>,
}

/// A run's verdicts, and what can become of a key after them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// A slot points at it, or its name is built on that of a recorded key.
    Live,
    /// Not in use, and not yet due.
    Retained,
    /// The next run deletes and removes it.
    Orphan,
    /// An orphan that something else may use.
    Held,
    /// Not blobtend's to remove.
    Foreign,
    /// Selected, and not in the store.
    Missing,
    /// Selected, and no longer the bytes that were verified.
    Changed,
    /// Dead in the log, and its bytes are in the queue.
    Deleted,
    /// Gone from its place, and it can be restored from the trash.
    Trashed,
    /// Removed from a versioned bucket, which still has its old versions.
    Hidden,
    /// Dead in the log, and the store has confirmed that it is gone.
    Removed,
    /// Not in the log, and not found in the store.
    Unknown,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
