//! One process's turn at a job: the lease is taken, kept alive beside the run, and given back.

use std::time::Duration;

use blobtend_projections::{Database, Lease};
use blobtend_reconciler::{Control, Outcome, Run, Stopped};
use futures::FutureExt;
use tokio::time::Instant;

use super::due::wait_for;
use super::{Job, LeaseTime, Schedule};
use crate::handle::patience::{PATIENCE, in_time};
use crate::{Blobtend, Error, Result};

pub(crate) struct Turn<'a> {
    database: &'a Database,
    job: Job,
    lease: Lease,
    length: LeaseTime,
}

impl Blobtend {
    /// The turn, or how long there is no point in asking for it unless something changes.
    pub(crate) async fn ask_for_turn(
        &self,
        job: Job,
        schedule: &Schedule,
        length: LeaseTime,
    ) -> Result<Result<Turn<'_>, Duration>> {
        let database = self.db();
        let record = in_time(database, database.job(job.as_str())).await?;
        let wait = wait_for(&record, schedule);
        if !wait.is_zero() {
            return Ok(Err(wait));
        }
        let lease = in_time(database, database.take_lease(&record, length.0)).await?;
        if lease.is_some() && record.holder.is_some() {
            tracing::info!(job = job.as_str(), "taking over from a process that fell silent");
        }
        Ok(lease.map(|lease| Turn { database, job, lease, length }).ok_or(length.beat()))
    }
}

impl Turn<'_> {
    /// `work` is stopped when `shutdown` is, or when the lease is lost.
    pub async fn run<F>(self, shutdown: &Control, work: impl FnOnce(Control) -> F) -> Result<Run>
    where
        F: Future<Output = Result<Run>>,
    {
        let control = shutdown.child();
        let given_up = async {
            tokio::select! {
                () = self.beat() => control.stop(),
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
            _ => self.lease.attempts.max(2),
        };
        if let Err(error) = in_time(self.database, self.database.end_lease(&self.lease, attempts)).await {
            tracing::debug!(job = self.job.as_str(), %error, "the lease is left to run out");
        }
        result
    }

    /// Returns when the job is, or may be, in another process's hands.
    async fn beat(&self) {
        let mut renewed = Instant::now();
        loop {
            tokio::time::sleep(self.length.beat()).await;
            match in_time(self.database, self.database.renew_lease(&self.lease)).await {
                Ok(true) => renewed = Instant::now(),
                Err(_) if renewed.elapsed() < self.length.0 => {}
                Ok(false) | Err(_) => break,
            }
        }
        tracing::warn!(job = self.job.as_str(), "the lease is lost, so the run stops");
    }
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
