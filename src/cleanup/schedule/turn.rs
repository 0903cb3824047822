//! One process's turn at a scheduled job.

use std::time::Duration;

use blobtend_reconciler::{Control, Outcome, Run, Stopped, Turn, in_time};
use futures::FutureExt;

use super::due::wait_for;
use super::{Job, LeaseTime, Schedule};
use crate::{Blobtend, Error, Result};

/// How long a run that was told to stop may take to record what it did.
const PATIENCE: Duration = Duration::from_secs(10);

impl Blobtend {
    /// The turn, or how long there is no point in asking for it unless something changes.
    pub(crate) async fn ask_for_turn(
        &self,
        job: Job,
        schedule: &Schedule,
        length: LeaseTime,
    ) -> Result<Result<Turn, Duration>> {
        let database = self.db();
        let record = in_time(database, database.job(job.as_str())).await?;
        let wait = wait_for(&record, schedule);
        if !wait.is_zero() {
            return Ok(Err(wait));
        }
        Ok(Turn::take(database, &record, length.0).await?.ok_or(length.beat()))
    }
}

/// `work` is stopped when `shutdown` is, or when the lease is lost.
pub(crate) async fn run_in_turn<F>(
    turn: Turn,
    shutdown: &Control,
    work: impl FnOnce(Control) -> F,
) -> Result<Run>
where
    F: Future<Output = Result<Run>>,
{
    let control = shutdown.child();
    let given_up = async {
        tokio::select! {
            () = turn.keep_until_lost() => control.stop(),
            () = control.stopped() => {}
        }
        tokio::time::sleep(PATIENCE).await;
    };
    let result = tokio::select! {
        result = work(control.clone()) => result,
        () = given_up => Err(blobtend_reconciler::Error::Interrupted.into()),
    };
    // The count chooses the back-off: a run that was told to stop goes on at once, any other later.
    let attempts = match outcome(&result) {
        Outcome::Done | Outcome::Attention | Outcome::Refused => 0,
        _ if shutdown.stopped().now_or_never().is_some() => 1,
        _ => turn.attempts().max(2),
    };
    turn.end(attempts).await;
    result
}

/// How a run ended, even one that never got as far as a record.
pub(super) fn outcome(result: &Result<Run>) -> Outcome {
    match result {
        Ok(run) => run.outcome,
        Err(Error::Stopped(Stopped { cause: blobtend_reconciler::Error::Interrupted, .. })) => {
            Outcome::Interrupted
        }
        Err(error) => error.run().map_or(Outcome::Failed, |run| run.outcome),
    }
}
