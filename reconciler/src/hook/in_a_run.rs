//! The hook's part in a run. A hook that fails ends no run: it goes into the record.

use std::time::{Duration, Instant};

use blobtend_domain::OwnerId;

use super::courier::{Courier, Delivered};
use crate::error::{Error, Result};
use crate::reconciler::Reconciler;
use crate::run::{Context, Findings, Phase, Steer};

/// How long a run goes on sending erased owners' messages. What is left follows with the backlog.
const PATIENCE: Duration = Duration::from_secs(10);

/// Tells the hook of these owners ahead of the backlog.
pub(crate) async fn tell_of_erases(
    context: &Context<'_>,
    owners: &[OwnerId],
    findings: &mut Findings,
) -> Result<()> {
    // Whoever asked for the run should wait for one timeout at most.
    if findings.counts.hook_failed > 0 {
        return Ok(());
    }
    let Some(courier) = Courier::open(context.database, Some(context.store)).await? else { return Ok(()) };
    note(courier.tell(owners, Some(Instant::now() + PATIENCE), context.control).await?, findings);
    Ok(())
}

/// Comes last, so that no removal waits for it, and also after a failure: pointers go on moving while
/// the store is down.
pub(crate) async fn then_deliver_backlog(
    reconciler: &Reconciler,
    context: &Context<'_>,
    result: Result<()>,
    findings: &mut Findings,
) -> Result<()> {
    let Context { database, store, control, .. } = *context;
    if !reconciler.delivers_backlog || matches!(result, Err(Error::Unproved(_))) || control.check().is_err() {
        return result;
    }
    control.begin(Phase::Delivering);
    let turn = Courier::take_a_turn(database, Some(store), control).await;
    result.and(turn.map(|delivered| note(delivered.unwrap_or_default(), findings)))
}

fn note(delivered: Delivered, Findings { counts, needs, .. }: &mut Findings) {
    if let Some(error) = delivered.last_error.filter(|_| counts.hook_failed == 0) {
        needs.push(format!("the cache hook is failing, and will be tried again: {error}"));
    }
    needs.extend(delivered.withheld.filter(|why| !needs.contains(why)));
    counts.hook_accepted += delivered.accepted;
    counts.hook_failed += delivered.failed;
}
