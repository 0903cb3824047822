//! One process's turn at a job that one is enough for. It only saves work: no promise rests on it.

use std::time::Duration;

use blobtend_projections::{Database, Error, JobRecord, Lease};
use tokio::time::{Instant, sleep, timeout};

/// For one short statement. A connection that is cut without a word would wait for ever.
const PATIENCE: Duration = Duration::from_secs(10);
const BEATS_IN_A_LEASE: u32 = 6;

/// A lease that is taken, kept alive beside the work, and given back.
#[derive(Debug)]
pub struct Turn {
    database: Database,
    job: String,
    lease: Lease,
    length: Duration,
}

impl Turn {
    /// `None` if the job is held, or has changed since its record was read.
    pub async fn take(database: &Database, job: &JobRecord, length: Duration) -> Result<Option<Self>, Error> {
        let lease = in_time(database, database.take_lease(job, length)).await?;
        if lease.is_some() && job.holder.is_some() {
            tracing::info!(job = job.name, "taking over from a process that fell silent");
        }
        Ok(lease.map(|lease| Self { database: database.clone(), job: job.name.clone(), lease, length }))
    }

    /// How often the holder of a lease of this length renews it.
    pub fn beat(length: Duration) -> Duration {
        length / BEATS_IN_A_LEASE
    }

    /// Starts since the job last came to its end, this one included.
    pub fn attempts(&self) -> u64 {
        self.lease.attempts
    }

    /// Keeps the lease alive, and returns when the job is, or may be, in another process's hands.
    pub async fn keep_until_lost(&self) {
        let mut renewed = Instant::now();
        loop {
            sleep(Self::beat(self.length)).await;
            match in_time(&self.database, self.database.renew_lease(&self.lease)).await {
                Ok(true) => renewed = Instant::now(),
                Err(_) if renewed.elapsed() < self.length => {}
                Ok(false) | Err(_) => break,
            }
        }
        tracing::warn!(job = self.job, "the lease is lost, so the work stops");
    }

    /// Gives the job up, with the attempts that are to count against it.
    pub async fn end(self, attempts: u64) {
        if let Err(error) = in_time(&self.database, self.database.end_lease(&self.lease, attempts)).await {
            tracing::debug!(job = self.job, %error, "the lease is left to run out");
        }
    }
}

/// Awaits one short statement.
pub async fn in_time<T>(
    database: &Database,
    statement: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let silence = |_| Error::Open {
        location: database.location().to_string(),
        why: "it gave no answer in time".into(),
    };
    timeout(PATIENCE, statement).await.map_err(silence)?
}
