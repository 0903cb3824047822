//! Forgets old sweeps that found nothing to do, of which a schedule makes one a minute.

use blobtend_domain::RunId;
use blobtend_projections::Setting;
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::job::Job;
use crate::{Counts, Kind, Outcome, Run};

const KEPT_FOR: TimeDelta = TimeDelta::days(30);
/// Small, as every sweep reads a page, and most find one run to forget.
const PAGE: usize = 100;
/// Any more wait for the next sweep.
const PAGES_IN_A_RUN: usize = 100;

/// The last sweep that was looked at, so that those which stay are read only once.
#[derive(Serialize, Deserialize)]
struct PrunedUpTo(RunId);

impl Setting for PrunedUpTo {
    const NAME: &'static str = "runs_pruned_up_to";
}

impl Run {
    /// A run that ended well has counted every key that it deleted or removed. So no event, removal
    /// or receipt names one that counted nothing.
    fn was_uneventful(&self) -> bool {
        self.outcome == Outcome::Done && self.counts == Counts::default() && self.needs.is_empty()
    }
}

impl Job<'_> {
    /// Call it last in a sweep, which then takes the place of any last good one that it forgets.
    pub async fn forget_idle_sweeps(&self) -> Result<()> {
        let (database, now) = (self.database, self.run.started_at);
        let cutoff = now - KEPT_FOR;
        // A date in the future came from a clock that was wrong, and must not hold up the rest.
        let is_recent = |run: &Run| (cutoff..=now).contains(&run.started_at);
        let is_spent = |run: &Run| run.started_at < cutoff && run.was_uneventful();

        let mut after = database.setting().await?.map_or(0, |PrunedUpTo(id)| id);
        for _ in 0..PAGES_IN_A_RUN {
            self.control.check()?;
            let page = database.runs_after(Kind::Sweep.as_str(), after, PAGE).await?;
            let old: Vec<_> =
                page.iter().take_while(|(_, run)| !run.as_ref().is_some_and(is_recent)).collect();
            let Some((last, _)) = old.last() else { break };
            let spent = old.iter().filter(|(_, run)| run.as_ref().is_some_and(is_spent));
            database.forget_runs(&spent.map(|(id, _)| *id).collect::<Vec<_>>()).await?;
            after = *last;
            database.set(&PrunedUpTo(after)).await?;
            if old.len() < PAGE {
                break;
            }
        }
        Ok(())
    }
}
