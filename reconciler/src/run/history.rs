//! Reads past runs, and forgets old sweeps that found nothing to do: a schedule makes one a minute.

use blobtend_domain::RunId;
use blobtend_projections::{Database, Setting};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::control::Steer;
use super::record::{Counts, Kind, Outcome, Run};
use crate::error::Result;

const KEPT_FOR: TimeDelta = TimeDelta::days(30);
/// Small, as every sweep reads a page, and most find one run to forget.
const PAGE: usize = 100;
/// Any more wait for the next sweep.
const PAGES_IN_A_RUN: usize = 100;

/// The last sweep that was looked at, so that those which stay are read only once.
#[derive(Serialize, Deserialize)]
pub(crate) struct PrunedUpTo(pub RunId);

impl Setting for PrunedUpTo {
    const NAME: &'static str = "runs_pruned_up_to";
}

/// The latest runs before this one, of one kind or of all, newest first.
pub async fn latest_runs(
    database: &Database,
    kind: Option<Kind>,
    before: RunId,
    limit: usize,
) -> Result<Vec<Run>> {
    Ok(database.runs(kind.map(Kind::as_str), before, limit).await?.into_iter().map(numbered).collect())
}

/// `None` if there is no such run.
pub async fn numbered_run(database: &Database, id: RunId) -> Result<Option<Run>> {
    Ok(database.run(id).await?.map(numbered))
}

/// The latest run of a kind that has one of these outcomes.
pub async fn last_run(database: &Database, kind: Kind, outcomes: &[Outcome]) -> Result<Option<Run>> {
    let outcomes: Vec<_> = outcomes.iter().map(|outcome| outcome.as_str()).collect();
    Ok(database.last_run(kind.as_str(), &outcomes).await?.map(numbered))
}

/// A summary is first written before its run has a number.
fn numbered((id, run): (RunId, Run)) -> Run {
    Run { id, ..run }
}

/// A run that ended well has counted every key that it deleted or removed. So no event, removal or
/// receipt names one that counted nothing.
fn was_uneventful(run: &Run) -> bool {
    run.outcome == Outcome::Done && run.counts == Counts::default() && run.needs.is_empty()
}

/// Call it last in a sweep, which then takes the place of any last good one that it forgets.
pub(crate) async fn forget_idle_sweeps(context: &Context<'_>) -> Result<()> {
    let (database, now) = (context.database, context.started_at);
    let cutoff = now - KEPT_FOR;
    // A date in the future came from a clock that was wrong, and must not hold up the rest.
    let is_recent = |run: &Run| (cutoff..=now).contains(&run.started_at);
    let is_spent = |run: &Run| run.started_at < cutoff && was_uneventful(run);

    let mut after = database.setting().await?.map_or(0, |PrunedUpTo(id)| id);
    for _ in 0..PAGES_IN_A_RUN {
        context.control.check()?;
        let page = database.runs_after(Kind::Sweep.as_str(), after, PAGE).await?;
        let old: Vec<_> = page.iter().take_while(|(_, run)| !run.as_ref().is_some_and(is_recent)).collect();
        let Some((last, _)) = old.last() else { break };
        let spent = old.iter().filter(|(_, run)| run.as_ref().is_some_and(is_spent));
        after = *last;
        // First, as it also vouches for the stamps of the runs that are forgotten.
        database.set(&PrunedUpTo(after)).await?;
        database.forget_runs(&spent.map(|(id, _)| *id).collect::<Vec<_>>()).await?;
        if old.len() < PAGE {
            break;
        }
    }
    Ok(())
}
