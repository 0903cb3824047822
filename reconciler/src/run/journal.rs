//! Keeps a run's record: before it does anything, as it removes, and when it ends.

use std::io::Write;

use blobtend_domain::{Actor, OwnerId, Retention};
use blobtend_projections::Database;

use super::findings::Findings;
use super::record::{Counts, Kind, Outcome, Run};
use super::report;
use crate::error::{Error, Result};

/// A run that did not reach its end.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct Stopped {
    /// Why it stopped.
    pub cause: Error,
    /// What it had done by then. `None` if it never started.
    pub run: Option<Box<Run>>,
}

impl From<Error> for Stopped {
    fn from(cause: Error) -> Self {
        Self { cause, run: None }
    }
}

pub(crate) struct Journal {
    database: Database,
    /// Its counts and needs are filled in from the findings.
    pub run: Run,
    pub findings: Findings,
    report: Option<Box<dyn Write + Send>>,
}

impl Journal {
    /// Records the run before it does anything, so that one that is killed still shows.
    pub async fn open(
        database: &Database,
        kind: Kind,
        actor: Actor,
        owner: Option<OwnerId>,
        retention: Retention,
        stamp: Option<&str>,
    ) -> Result<Self> {
        let mut run = Run {
            id: 0,
            kind,
            outcome: Outcome::Unfinished,
            actor,
            owner,
            erased: false,
            searched: false,
            linked_keys: false,
            retention,
            started_at: database.now().await?,
            finished_at: None,
            counts: Counts::default(),
            foreign_shapes: Vec::new(),
            unsure: Vec::new(),
            needs: Vec::new(),
            error: None,
        };
        run.id = database.insert_run(kind.as_str(), run.outcome.as_str(), &run, stamp).await?;
        Ok(Self { database: database.clone(), run, findings: Findings::default(), report: None })
    }

    /// Comes before the first finding.
    pub fn report_to(&mut self, report: Option<Box<dyn Write + Send>>) {
        (self.findings, self.report) = (Findings::new(report.is_some()), report);
    }

    /// Records the counts so far, which are all that a run that is killed leaves.
    pub async fn save(&mut self) -> Result<()> {
        self.run.counts = self.findings.counts.clone();
        Ok(self.database.update_run(self.run.id, self.run.outcome.as_str(), &self.run).await?)
    }

    /// A run that stopped early still reports what it found.
    pub async fn close(mut self, mut result: Result<()>) -> Result<Run, Stopped> {
        if let Some((to, lines)) = self.report.take().zip(self.findings.lines.take()) {
            result = result.and(report::write(&self.database, lines, self.run.started_at, to).await);
        }
        (self.run.counts, self.run.needs) = (self.findings.counts.clone(), self.findings.advice());
        self.run.outcome = outcome(&self.run, &result);
        self.run.error = result.as_ref().err().map(Error::to_string);
        let recorded = self.save_as_finished().await;
        if let (Ok(()), Err(cause)) = (&result, &recorded) {
            (self.run.outcome, self.run.error) = (Outcome::Failed, Some(cause.to_string()));
        }
        self.run.log();
        match result.and(recorded) {
            Ok(()) => Ok(self.run),
            Err(cause) => Err(Stopped { cause, run: Some(Box::new(self.run)) }),
        }
    }

    async fn save_as_finished(&mut self) -> Result<()> {
        let database = self.database.clone();
        self.run.finished_at = Some(database.now().await?);
        self.save().await
    }
}

fn outcome(run: &Run, result: &Result<()>) -> Outcome {
    match result {
        Ok(()) if run.counts.needs_attention() => Outcome::Attention,
        // These promise that nothing is left, so whatever they kept takes a person.
        Ok(()) if matches!(run.kind, Kind::Erase | Kind::Purge) && !run.needs.is_empty() => {
            Outcome::Attention
        }
        // A file that had to be healed was removed wrongly.
        Ok(()) if run.kind == Kind::Reconcile && run.counts.restored > 0 => Outcome::Attention,
        Ok(()) => Outcome::Done,
        Err(Error::Unproved(_)) if run.counts.removed == 0 => Outcome::Refused,
        Err(Error::Interrupted) => Outcome::Interrupted,
        Err(_) => Outcome::Failed,
    }
}

#[cfg(test)]
mod tests {
    use blobtend_projections::DatabaseLocation;
    use futures::FutureExt;

    use super::super::control::{Control, Steer, spawn};
    use super::super::history::numbered_run;
    use super::*;

    #[tokio::test]
    async fn a_run_that_panics_is_recorded_as_failed() {
        let folder = tempfile::tempdir().unwrap();
        let database =
            Database::open(&DatabaseLocation::Sqlite(folder.path().join("events.db"))).await.unwrap();
        let bug = || async { panic!("a bug") };
        for work in [spawn(bug()).boxed(), bug().boxed()] {
            let journal =
                Journal::open(&database, Kind::Sweep, Actor::default(), None, Retention::default(), None);
            let result = Control::default().supervise(work).await;
            let id = journal.await.unwrap().close(result).await.unwrap_err().run.unwrap().id;
            let recorded = numbered_run(&database, id).await.unwrap().unwrap();
            assert_eq!(recorded.outcome, Outcome::Failed);
            assert!(recorded.error.unwrap().contains("panicked"));
        }
    }
}
