//! What becomes of a plan.

use blobtend_domain::{Sharing, TrashPeriod};

use crate::decide::decide;
use crate::error::Result;
use crate::hook::tell_of_erases;
use crate::observe::confirm;
use crate::plan::Plan;
use crate::remove::{
    HiddenKeys, Pace, RemovalOptions, count_queue, expire_trash, purge, remove_due, remove_versions,
};
use crate::run::{Context, Findings, Journal, Kind, Phase, Steer};

/// A dry run's last step.
pub(crate) async fn preview(context: &Context<'_>, plan: Plan, findings: &mut Findings) -> Result<()> {
    plan.preview(findings)?;
    count_queue(context.database, None, &mut findings.counts).await
}

/// Deletes what the aggregates agree on, and removes all that is due in the queue.
pub(crate) async fn carry_out<'run>(
    context: &Context<'run>,
    plan: Plan,
    sharing: Sharing,
    removal: RemovalOptions,
    journal: &mut Journal,
) -> Result<Pace<'run>> {
    let spared = decide(context, plan, sharing, &mut journal.findings).await?;
    confirm(context, spared, false, &mut journal.findings).await?;

    context.control.begin(Phase::Removing);
    let (database, mut pace) = (context.database, Pace::new(context, removal));
    // Any run finishes what erases have left, after the removals that need not wait.
    let erased = database.erased_owners_in_queue().await?;
    remove_due(context, &mut pace, journal).await?;
    let awaiting: Vec<_> =
        erased.iter().filter(|(_, awaits)| *awaits).map(|(owner, _)| owner.clone()).collect();
    if !awaiting.is_empty() {
        tell_of_erases(context, &awaiting, &mut journal.findings).await?;
        remove_due(context, &mut pace, journal).await?;
    }
    let hidden = match journal.run.kind {
        _ if removal.remove_versions => HiddenKeys::All,
        // Also those that an earlier run hid, and then failed to remove.
        Kind::Reconcile => HiddenKeys::ErasedBy(database.erased_owners_with_hidden_keys().await?),
        _ => HiddenKeys::ErasedBy(erased.into_iter().map(|(owner, _)| owner).collect()),
    };
    remove_versions(context, hidden, &mut pace, &mut journal.findings).await?;
    let period: TrashPeriod = database.setting().await?.unwrap_or_default();
    expire_trash(context, period.window().cutoff(context.now()), None, &mut journal.findings).await?;
    purge(context, None, &mut pace, journal).await?;
    count_queue(database, None, &mut journal.findings.counts).await?;
    Ok(pace)
}
