//! What a revert is asked, and what it tells its caller.

use blobtend_domain::{Actor, OwnerId, RunId, Slot};
use blobtend_storage::{Sorted, Spool};
use serde::{Deserialize, Serialize};

use crate::Result;

/// Which changes to undo. The default is all of them, for real.
#[derive(Debug, Clone, Default)]
pub struct RevertOptions {
    /// Only the slots that this actor has changed, and nobody else. It also matches `on_behalf_of`.
    pub actor: Option<Actor>,
    /// Only this owner's slots.
    pub owner: Option<OwnerId>,
    /// Say what would happen, and change nothing.
    pub dry_run: bool,
}

/// What became of the slots that have changed. Each counts once.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Reverted {
    /// Whether the counts only say what would happen.
    pub dry_run: bool,
    /// How the moment was understood.
    pub read_as: String,
    /// Slots that show again what they did then.
    pub reverted: u64,
    /// Those of them that had no image then.
    pub cleared: u64,
    /// Images that were copied back from the trash for that.
    pub restored: u64,
    /// The run that did so.
    pub restore_run: Option<RunId>,
    /// Slots that show it already.
    pub unchanged: u64,
    /// Slots that were left as they are; [`take_skips`](Self::take_skips) says why.
    pub skipped: u64,
    #[serde(skip)]
    pub(super) skips: Spool<NotReverted>,
}

/// A slot that was left as it is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NotReverted {
    /// Whose.
    pub owner: OwnerId,
    /// Which.
    pub slot: Slot,
    /// For a person.
    pub reason: String,
}

impl Reverted {
    /// Every skipped slot, by owner. They can be taken once.
    pub fn take_skips(&mut self) -> Result<Sorted<NotReverted>> {
        Ok(std::mem::take(&mut self.skips).into_sorted()?)
    }

    pub(super) fn skip(&mut self, owner: OwnerId, slot: Slot, reason: impl ToString) -> Result<()> {
        self.skipped += 1;
        Ok(self.skips.push(NotReverted { owner, slot, reason: reason.to_string() })?)
    }
}
