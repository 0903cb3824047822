//! Undo for pointers: makes slots show again what they did at some time.
//!
//! 1. `moves` reads which slots have changed since, and who changed them.
//! 2. `plan` finds what each showed, and whether that image is still to be had.
//! 3. The images that lie in the trash are restored, in one run.
//! 4. `commit` checks each image in the store, and asks its aggregate to go back.

mod commit;
mod moves;
mod plan;
mod report;

use blobtend_domain::Moment;
use blobtend_reconciler::{Control, Steer};

pub use report::{NotReverted, RevertOptions, Reverted};

use crate::{Blobtend, Result};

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
