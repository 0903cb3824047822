//! How a job shows its progress, and is stopped.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::error::{Error, Result};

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
#[non_exhaustive]
pub struct Progress {
    /// What it is doing.
    pub phase: Phase,
    /// Objects dealt with in this phase.
    pub done: u64,
}

/// One step of a job. No job takes them all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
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
    /// Copying files back from the trash.
    Restoring,
    /// Moving pointers back.
    Reverting,
    /// Sending messages to the cache hook.
    Delivering,
}

impl Control {
    /// The run ends as [`Outcome::Interrupted`](crate::Outcome::Interrupted), having recorded what it did.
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
}

/// The job's side of a [`Control`].
pub trait Steer {
    /// Starts a phase, with its count at 0.
    fn begin(&self, phase: Phase);

    /// Adds to the count of the phase.
    fn advance(&self, objects: usize);

    /// Called wherever stopping leaves nothing unrecorded.
    fn check(&self) -> Result<()>;

    /// Gives up on work that has not reached a [`check`](Self::check) soon after being stopped. A panic
    /// in it is an error, so that it is recorded and ends no schedule.
    fn supervise<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>> + Send,
    ) -> impl Future<Output = Result<T, E>> + Send;
}

impl Steer for Control {
    fn begin(&self, phase: Phase) {
        self.progress.send_replace(Progress { phase, done: 0 });
    }

    fn advance(&self, objects: usize) {
        self.progress.send_modify(|progress| progress.done += objects as u64);
    }

    fn check(&self) -> Result<()> {
        if self.stop.is_cancelled() { Err(Error::Interrupted) } else { Ok(()) }
    }

    async fn supervise<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>> + Send,
    ) -> Result<T, E> {
        let out_of_grace = async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            result = AssertUnwindSafe(work).catch_unwind() => result.unwrap_or_else(|_| Err(panicked().into())),
            () = out_of_grace => Err(Error::Interrupted.into()),
        }
    }
}

/// Starts part of a run on any core. It is abandoned if the run is.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let task = AbortOnDropHandle::new(tokio::spawn(work));
    async {
        task.await.unwrap_or_else(|why| Err(if why.is_panic() { panicked() } else { Error::Interrupted }))
    }
}

fn panicked() -> Error {
    tracing::error!("{}", Error::Panicked);
    Error::Panicked
}
