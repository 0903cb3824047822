//! Undo for pointers: makes slots show again what they did at some time.
//!
//! 1. `moves` reads which slots have changed since, and who changed them.
//! 2. `plan` finds what each showed, and whether that image is still to be had.
//! 3. The images that lie in the trash are restored, in one run.
//! 4. `commit` checks each image in the store, and asks its aggregate to go back.

mod commit;
mod moves;
mod plan;

use blobtend_domain::{Actor, Moment, OwnerId, RunId, Slot};
use blobtend_reconciler::{Control, Steer};
use blobtend_storage::{Sorted, Spool};
use serde::{Deserialize, Serialize};

use crate::{Blobtend, Result};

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
    skips: Spool<NotReverted>,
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

    fn skip(&mut self, owner: OwnerId, slot: Slot, reason: impl ToString) -> Result<()> {
        self.skipped += 1;
        Ok(self.skips.push(NotReverted { owner, slot, reason: reason.to_string() })?)
    }
}

impl Blobtend {
    /// Selects again what each slot showed at that moment, as [`slots_at`](Self::slots_at) gives it. It never
    /// undoes an erase. If it is cut off, running it again does the rest.
    pub async fn revert(&self, to: &Moment, options: RevertOptions, control: &Control) -> Result<Reverted> {
        let work = async {
            let cut = moves::Cut::at(self, *to).await?;
            let mut done =
                Reverted { dry_run: options.dry_run, read_as: cut.read_as.clone(), ..Reverted::default() };
            let moves = moves::since(self.db(), &cut, &options, control).await?;
            let plan::Plan { steps, in_trash } = plan::make(self.db(), moves, &mut done, control).await?;
            let began_at = self.db().now().await?;
            if let Some(keys) = in_trash {
                let run = self.restore_keys(keys, options.dry_run, control).await?.run;
                (done.restored, done.restore_run) = (run.counts.restored, Some(run.id));
            }
            commit::commit(self, steps, &cut, began_at, &mut done, control).await?;
            Ok(done)
        };
        control.supervise(work).await
    }
}
