//! A run under way: how it starts, shows progress, is stopped, and is recorded.

use std::sync::Arc;
use std::time::Duration;

use blobtend_domain::{OwnerId, Time};
use blobtend_projections::{Database, Metadata};
use blobtend_storage::Store;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::error::Result;
use crate::pace::Pace;
use crate::report::Findings;
use crate::{Counts, Error, Kind, Outcome, Reconciler, Run, Stopped};

/// How long a stopped run may wait for the answers to requests that it has already sent.
const GRACE: Duration = Duration::from_secs(3);

/// Lets a caller follow a run and stop it. Clones control the same run.
#[derive(Debug, Clone, Default)]
pub struct Control {
    stop: CancellationToken,
    progress: Arc<watch::Sender<Progress>>,
}

/// How far a job has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// What it is doing.
    pub phase: Phase,
    /// Objects dealt with in this phase.
    pub done: u64,
}

/// One step of a job. No job takes them all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    /// Proving ownership of the prefix.
    #[default]
    Proving,
    /// Reading a table, or the log.
    Reading,
    /// Listing the store.
    Listing,
    /// Committing a table's rows.
    Importing,
    /// Copying legacy objects to new keys.
    Copying,
    /// Looking again at what the listing left in doubt.
    Confirming,
    /// Committing `Deleted` events.
    Deciding,
    /// Removing bytes.
    Removing,
    /// Sending messages to the cache hook.
    Delivering,
}

impl Control {
    /// The run ends as [`Outcome::Interrupted`], having recorded what it did.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Waits until [`stop`](Self::stop) is called.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    /// Controls another run, which stops with this one and can also be stopped alone.
    pub fn child(&self) -> Self {
        Self { stop: self.stop.child_token(), progress: Arc::default() }
    }

    /// Cheap enough to poll from another task.
    pub fn progress(&self) -> Progress {
        *self.progress.borrow()
    }

    /// For a job: starts a phase, with its count at 0.
    pub fn begin(&self, phase: Phase) {
        self.progress.send_replace(Progress { phase, done: 0 });
    }

    /// For a job: adds to the count of its phase.
    pub fn advance(&self, objects: usize) {
        self.progress.send_modify(|progress| progress.done += objects as u64);
    }

    /// Called wherever stopping leaves nothing unrecorded.
    pub fn check(&self) -> Result<()> {
        if self.stop.is_cancelled() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Gives up on work that has not reached a [`check`](Self::check) soon after being stopped.
    pub async fn supervise<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let out_of_grace = async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            result = work => result,
            () = out_of_grace => Err(Error::Interrupted.into()),
        }
    }
}

pub(crate) struct Job<'a> {
    pub reconciler: &'a Reconciler,
    pub database: &'a Database,
    pub store: &'a Store,
    pub control: &'a Control,
    pub metadata: Metadata,
    pub run: Run,
    pub findings: Findings,
    pub pace: Pace,
}

impl Reconciler {
    /// Records the run before it does anything, so that one that is killed still shows.
    pub(crate) async fn start<'a>(
        &'a self,
        kind: Kind,
        owner: Option<&OwnerId>,
        control: &'a Control,
    ) -> Result<Job<'a>> {
        let Self { database, store, actor, .. } = self;
        let mut run = Run {
            id: 0,
            kind,
            outcome: Outcome::Unfinished,
            actor: actor.clone(),
            owner: owner.cloned(),
            erased: false,
            searched: false,
            linked_keys: false,
            retention: self.retention,
            started_at: database.now().await?,
            finished_at: None,
            counts: Counts::default(),
            foreign_shapes: Vec::new(),
            needs: Vec::new(),
            error: None,
        };
        run.id = database.insert_run(kind.as_str(), run.outcome.as_str(), &run).await?;
        let metadata = Metadata {
            actor: actor.clone(),
            on_behalf_of: self.on_behalf_of.clone(),
            request: format!("run-{}", run.id),
        };
        let pace = Pace::new(self.removal.max_per_second, store);
        Ok(Job {
            reconciler: self,
            database,
            store,
            control,
            metadata,
            run,
            findings: Findings::default(),
            pace,
        })
    }
}

impl Job<'_> {
    /// The time by which this run judges ages.
    pub fn now(&self) -> Time {
        self.store.earlier_clock(self.run.started_at)
    }

    pub async fn finish(mut self, result: Result<()>) -> Result<Run, Stopped> {
        let run = &mut self.run;
        run.error = result.as_ref().err().map(Error::to_string);
        run.needs.extend(advice(&run.counts));
        run.outcome = match &result {
            Ok(()) if run.counts.needs_attention() => Outcome::Attention,
            // An erase promises that nothing is left, so whatever it kept takes a person.
            Ok(()) if run.kind == Kind::Erase && !run.needs.is_empty() => Outcome::Attention,
            Ok(()) => Outcome::Done,
            Err(Error::Unproved(_)) if run.counts.removed == 0 => Outcome::Refused,
            Err(Error::Interrupted) => Outcome::Interrupted,
            Err(_) => Outcome::Failed,
        };
        let recorded = async {
            run.finished_at = Some(self.database.now().await?);
            Ok(self.database.update_run(run.id, run.outcome.as_str(), run).await?)
        };
        match result.and(recorded.await) {
            Ok(()) => {
                self.run.log();
                Ok(self.run)
            }
            Err(cause) => {
                if Outcome::FINISHED.contains(&self.run.outcome) {
                    (self.run.outcome, self.run.error) = (Outcome::Failed, Some(cause.to_string()));
                }
                self.run.log();
                Err(Stopped { cause, run: Some(Box::new(self.run)) })
            }
        }
    }
}

/// Starts part of a run on any core. It is abandoned if the run is.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let task = AbortOnDropHandle::new(tokio::spawn(work));
    async { task.await.unwrap_or(Err(Error::Interrupted)) }
}

fn advice(counts: &Counts) -> impl Iterator<Item = String> {
    [
        (
            counts.missing,
            "missing from the store: restore them, or upload or clear their slots; --report names them",
        ),
        (
            counts.changed,
            "changed since they were verified: find out who overwrote them; --report names them",
        ),
        (
            counts.drifted,
            "wrong in a projection, and kept on the log's word: run `blobtend audit verify`, and if the events are sound `blobtend rebuild`; --report names them",
        ),
        (
            counts.awaiting_hook,
            "kept until the cache hook accepts the erase; the next sweep after that removes them",
        ),
        (counts.rewritten, "written again since they were deleted, perhaps by another program, and kept; `reconcile`, `legacy retire` or another `erase` judges them anew"),
        (counts.retrying, "not removed, and to be tried again; `blobtend queue list` says why"),
        (
            counts.parked,
            "parked after failing repeatedly; see `blobtend queue list`, then `blobtend queue retry`",
        ),
    ]
    .into_iter()
    .filter(|(count, _)| *count > 0)
    .map(|(count, advice)| format!("{count} {advice}"))
}
