//! Purges the trash before its time.

use blobtend_domain::RunId;
use blobtend_projections::TrashFilter;

use crate::reconciler::{Reconciler, enter};
use crate::remove::{Pace, expire_trash, purge};
use crate::run::{Control, Kind, Phase, Run, Steer, Stopped};

/// Removes every copy for good, or those of one run, except what is referenced and not yet restored.
pub async fn empty_trash(
    reconciler: &Reconciler,
    of_run: Option<RunId>,
    control: &Control,
) -> Result<Run, Stopped> {
    let (context, mut journal) = reconciler.start(Kind::Purge, None, control).await?;
    let work = async {
        enter(&context, &mut journal.findings).await?;
        control.begin(Phase::Removing);
        expire_trash(&context, context.started_at, of_run, &mut journal.findings).await?;
        purge(&context, None, &mut Pace::new(&context, reconciler.removal), &mut journal).await?;
        if !context.database.trash(TrashFilter::Restorable(of_run), None, 1).await?.is_empty() {
            let kept = "files that something references stay in the trash; `blobtend trash list` says why";
            journal.findings.needs.push(kept.to_owned());
        }
        Ok(())
    };
    let result = control.supervise(work).await;
    journal.close(result).await
}
