//! Failed removals are tried again after later commands, without making those commands wait.

use std::time::Duration;

use blobtend_reconciler::{Control, Run, retry};
use chrono::TimeDelta;

use super::schedule::run_in_turn;
use crate::handle::background::Background;
use crate::{Blobtend, Job, LeaseTime, Result, Schedule};

/// A burst of commands leads to one look at the queue.
const DEBOUNCE: Duration = Duration::from_secs(1);
/// A younger entry that has not been tried is probably in the hands of the run that queued it.
const LEFT_BEHIND_AFTER: TimeDelta = TimeDelta::minutes(1);

impl Blobtend {
    /// Whether a failed removal is due again, or a run has left one in the queue untried.
    pub async fn has_overdue_removals(&self) -> Result<bool> {
        let database = self.db();
        Ok(database.has_overdue_removals(database.now().await? - LEFT_BEHIND_AFTER).await?)
    }

    /// Works through the queue if anything in it is overdue, unless some process on this database
    /// has done so in the last minute. Every change of a pointer calls this in the background.
    pub async fn retry_overdue_removals(&self, control: &Control) -> Result<Option<Run>> {
        if !self.has_overdue_removals().await? {
            return Ok(None);
        }
        let (schedule, lease) = (Schedule::EVERY_MINUTE, LeaseTime::default());
        let Ok(turn) = self.ask_for_turn(Job::Retry, &schedule, lease).await? else { return Ok(None) };
        let work = |control| async move { Ok(retry(&self.reconciler().await?, &control).await?) };
        run_in_turn(turn, control, work).await.map(Some)
    }

    pub(crate) fn retry_in_background(&self) {
        let Background { busy, control } = &self.shared.background;
        let Ok(busy) = busy.clone().try_lock_owned() else { return };
        let (blobtend, control) = (self.clone(), control.clone());
        tokio::spawn(async move {
            let _busy = busy;
            if tokio::time::timeout(DEBOUNCE, control.stopped()).await.is_err()
                && let Err(error) = blobtend.retry_overdue_removals(&control).await
            {
                tracing::debug!(%error, "failed removals wait for the next command or sweep");
            }
        });
    }
}
