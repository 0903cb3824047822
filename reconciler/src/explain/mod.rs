//! One key's whole life, and what a run would make of it now. It changes nothing.
//!
//! The rules are `plan`'s and `hold`'s. Here they are asked about the log's word, and one HEAD stands
//! in for the listing.
//!
//! `case` gathers what is known of a name, `judge` plans for it, and `verdicts` puts that in words.

mod case;
mod judge;
mod verdicts;

use std::fmt;

use blobtend_domain::{OwnerId, Prefix, Retention, Time};
use blobtend_projections::{Database, QueueEntry, Recorded};
use serde::Serialize;

use crate::Reconciler;
use crate::error::Result;
use crate::plan::Policy;
use case::{Case, without_the_store};

/// A key's whole life, and why it is kept or gone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Explanation {
    /// As the store spells it, so not always a valid key.
    pub key: String,
    /// By the log, or else by the key's shape.
    pub owner: Option<OwnerId>,
    /// The reason, in one word.
    pub verdict: Verdict,
    /// A full sentence.
    pub reason: String,
    /// From when a run may remove the bytes. `None` if they are gone, or no date is set.
    pub removable_at: Option<Time>,
    /// Whether the store has it. `None` if the store was not asked, or did not answer.
    pub stored: Option<bool>,
    /// What else bears on it, such as what would stop a run. Each is a full sentence.
    pub notes: Vec<String>,
    /// Oldest first.
    pub events: Vec<Recorded>,
    /// Oldest first. There are several if the key came back.
    pub removals: Vec<QueueEntry>,
}

/// A run's verdicts, and what can become of a key after them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A slot points at it.
    Live,
    /// Not in use, and inside the retention window.
    Retained,
    /// The next run deletes and removes it.
    Orphan,
    /// An orphan that the log does not know, and that may be something else's.
    Held,
    /// Not blobtend's to remove.
    Foreign,
    /// Selected, and not in the store.
    Missing,
    /// Selected, and no longer the bytes that were verified.
    Changed,
    /// Dead in the log, and its bytes are in the queue.
    Deleted,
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

/// Explains keys, even without a store.
pub struct Inquiry<'a> {
    /// Whose log and queue are asked.
    pub database: &'a Database,
    /// Gives a name its shape.
    pub prefix: &'a Prefix,
    /// The window to judge by.
    pub retention: Retention,
    /// Or why the store cannot be opened.
    pub reconciler: Result<Reconciler, String>,
}

impl Inquiry<'_> {
    /// `name` is as the store spells it. Changes nothing.
    pub async fn explain(&self, name: &str) -> Result<Explanation> {
        let (database, began_at) = (self.database, self.database.now().await?);
        let policy = Policy {
            prefix: self.prefix.clone(),
            patterns: database.setting().await?.unwrap_or_default(),
            legacy: database.setting().await?,
            retention: self.retention,
            now: began_at,
        };
        let found = Explanation {
            key: name.to_owned(),
            owner: None,
            verdict: Verdict::Unknown,
            reason: String::new(),
            removable_at: None,
            stored: None,
            notes: Vec::from_iter(self.reconciler.as_ref().err().map(without_the_store)),
            events: Vec::new(),
            removals: Vec::new(),
        };
        let (reconciler, key) = (self.reconciler.as_ref().ok(), name.parse().ok());
        let mut case = Case { database, reconciler, policy, key, listed: None, began_at, found };
        case.gather().await?;
        case.judge().await?;
        Ok(case.found)
    }
}
