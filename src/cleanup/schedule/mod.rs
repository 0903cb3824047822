//! Runs the cleanup jobs unattended. Any number of processes may: the database says whose turn it is.

mod due;
mod job;
mod turn;
mod when;

use std::time::Duration;

use blobtend_reconciler::{Control, Outcome, ReconcileOptions, Reconciler, Run, reconcile, sweep};

use crate::{Blobtend, Result};

pub use job::Job;
pub(crate) use turn::run_in_turn;
pub use when::{LeaseTime, Schedule};

/// When the jobs run. The default is a sweep every minute and a reconcile every night.
#[derive(Debug, Clone)]
pub struct Timetable {
    /// When to remove what the log knows is due.
    pub sweep: Schedule,
    /// When to list the store.
    pub reconcile: Schedule,
    /// As in [`ReconcileOptions`], for every reconcile.
    pub allow_unknown: Option<u64>,
    /// How long a process may be silent before another takes over its job.
    pub lease: LeaseTime,
}

impl Default for Timetable {
    fn default() -> Self {
        let (sweep, reconcile) = (Schedule::EVERY_MINUTE, Schedule::nightly());
        Self { sweep, reconcile, allow_unknown: None, lease: LeaseTime::default() }
    }
}

impl Blobtend {
    /// Takes this process's turns at the jobs, and at delivering to the cache hook, until `control`
    /// is stopped, through any outage.
    /// `observe` hears how each turn ended, even one that could not be recorded.
    pub async fn keep_timetable(
        &self,
        timetable: &Timetable,
        control: &Control,
        observe: impl Fn(Job, Outcome) + Clone + Send + Sync + 'static,
    ) {
        // A task each, so that a reconcile that is busy sorting holds up no sweep.
        let mut tasks = tokio::task::JoinSet::new();
        for (job, schedule) in [(Job::Sweep, &timetable.sweep), (Job::Reconcile, &timetable.reconcile)] {
            if !schedule.is_off() {
                let (schedule, timetable) = (schedule.clone(), timetable.clone());
                let worker = Worker { blobtend: self.clone(), job, schedule, timetable };
                tasks.spawn(worker.work(control.clone(), observe.clone()));
            }
        }
        tasks.spawn(self.clone().keep_delivering(timetable.lease, control.clone()));
        control.stopped().await;
        while tasks.join_next().await.is_some() {}
    }
}

struct Worker {
    blobtend: Blobtend,
    job: Job,
    schedule: Schedule,
    timetable: Timetable,
}

impl Worker {
    async fn work(self, control: Control, observe: impl Fn(Job, Outcome)) {
        let (job, lease) = (self.job.as_str(), self.timetable.lease);
        let (mut pause, mut is_cut_off) = (Duration::ZERO, false);
        loop {
            let ask = async {
                tokio::time::sleep(pause).await;
                self.blobtend.ask_for_turn(self.job, &self.schedule, lease).await
            };
            let answer = tokio::select! {
                biased;
                () = control.stopped() => return,
                answer = ask => answer,
            };
            match (&answer, std::mem::replace(&mut is_cut_off, answer.is_err())) {
                (Err(error), false) => tracing::error!(job, %error, "the job waits for the database"),
                (Ok(_), true) => tracing::info!(job, "the database is back"),
                _ => {}
            }
            pause = match answer {
                Ok(Ok(turn)) => {
                    let result = run_in_turn(turn, &control, |control| self.perform(control)).await;
                    complain(job, &result);
                    observe(self.job, turn::outcome(&result));
                    Duration::ZERO
                }
                Ok(Err(wait)) => wait.min(lease.beat()),
                Err(_) => lease.beat(),
            };
        }
    }

    async fn perform(&self, control: Control) -> Result<Run> {
        if self.job == Job::Reconcile {
            let options =
                ReconcileOptions { allow_unknown: self.timetable.allow_unknown, ..Default::default() };
            return Ok(reconcile(&self.reconciler().await?, options, &control).await?);
        }
        if let Err(error) = self.restore_mark().await {
            tracing::warn!(%error, "the mark could not be put back");
        }
        Ok(sweep(&self.reconciler().await?, &control).await?)
    }

    /// The hook's backlog has a task of its own here, so that a long one holds up no sweep.
    async fn reconciler(&self) -> Result<Reconciler> {
        Ok(Reconciler { delivers_backlog: false, ..self.blobtend.reconciler().await? })
    }

    /// Another database's `claim` drops our mark, and would then remove images that we still serve.
    /// An address that has never written has none to protect, and must not stop the right database.
    async fn restore_mark(&self) -> Result<()> {
        if self.blobtend.db().marks().await?.own.is_some() {
            self.blobtend.ownership().await?.leave_mark().await?;
        }
        Ok(())
    }
}

/// Nobody reads a scheduled run's exit code, so what it would have said goes to the log.
fn complain(job: &str, result: &Result<Run>) {
    match result {
        Ok(run) => {
            run.needs.iter().for_each(|need| tracing::warn!(job, run = run.id, need, "a person is needed"))
        }
        Err(_) if turn::outcome(result) == Outcome::Interrupted => {}
        Err(error) => {
            tracing::error!(job, run = error.run().map(|run| run.id), %error, "the run did not finish")
        }
    }
}
