//! Leases on scheduled jobs. Each step is one statement, so nothing depends on a session.
//!
//! A lease only saves work. Runs are safe beside each other, so no promise rests on it.

use std::time::Duration;

use blobtend_domain::Time;

use crate::Database;
use crate::error::Result;

/// A job's row, and the database's clock when it was read.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct JobRecord {
    /// To judge the lease by.
    pub now: Time,
    /// Such as `sweep`.
    pub name: String,
    /// Counts changes, so that only one taker wins.
    pub version: i64,
    /// When its latest run began.
    pub started_at: Option<Time>,
    /// Starts since a run last came to its end.
    #[sqlx(try_from = "i64")]
    pub attempts: u64,
    /// The process that took the lease, unless it has given it back.
    pub holder: Option<String>,
    /// How long the holder may be silent.
    #[sqlx(try_from = "i64")]
    pub lease_seconds: u64,
    /// When the row last changed, by a heartbeat too.
    pub seen_at: Time,
}

/// One process's hold on a job.
#[derive(Debug)]
pub struct Lease {
    name: String,
    holder: String,
    /// Including this one.
    pub attempts: u64,
}

impl JobRecord {
    /// A heartbeat far in the future was made before the clock was set back, and proves no life.
    pub fn is_held(&self) -> bool {
        self.holder.is_some() && (self.now - self.seen_at).num_seconds().unsigned_abs() < self.lease_seconds
    }
}

impl Database {
    /// The first look at a job records it.
    pub async fn job(&self, name: &str) -> Result<JobRecord> {
        let read = "SELECT * FROM blobtend.jobs, blobtend.clock WHERE name = $1";
        if let Some(job) = self.sql(read).text(name).optional().await? {
            return Ok(job);
        }
        let add = "INSERT INTO blobtend.jobs (name, seen_at)
                   SELECT $1, now FROM blobtend.clock WHERE true ON CONFLICT DO NOTHING";
        self.sql(add).text(name).run().await?;
        self.sql(read).text(name).one().await
    }

    /// `None` if the job is held, or has changed since it was read.
    pub async fn take_lease(&self, job: &JobRecord, length: Duration) -> Result<Option<Lease>> {
        if job.is_held() {
            return Ok(None);
        }
        let sql = "
            UPDATE blobtend.jobs
            SET version = version + 1, attempts = attempts + 1, holder = $3, lease_seconds = $4,
                started_at = (SELECT now FROM blobtend.clock), seen_at = (SELECT now FROM blobtend.clock)
            WHERE name = $1 AND version = $2 RETURNING attempts";
        let holder = format!("{:032x}", rand::random::<u128>());
        let statement = self.sql(sql).text(&job.name).integer(job.version).text(&holder);
        let taken: Option<i64> = statement.integer(length.as_secs()).column().await?.pop();
        Ok(taken.map(|attempts| Lease { name: job.name.clone(), holder, attempts: attempts.unsigned_abs() }))
    }

    /// The heartbeat. False if another process has taken the job over.
    pub async fn renew_lease(&self, lease: &Lease) -> Result<bool> {
        self.update_lease(lease, true, lease.attempts).await
    }

    /// Gives the job up, with the attempts that are to count against it.
    pub async fn end_lease(&self, lease: &Lease, attempts: u64) -> Result<()> {
        self.update_lease(lease, false, attempts).await.map(drop)
    }

    async fn update_lease(&self, lease: &Lease, keep: bool, attempts: u64) -> Result<bool> {
        let sql = "
            UPDATE blobtend.jobs
            SET version = version + 1, holder = CASE WHEN $3 THEN holder END, attempts = $4,
                seen_at = (SELECT now FROM blobtend.clock)
            WHERE name = $1 AND holder = $2 RETURNING version";
        let statement = self.sql(sql).text(&lease.name).text(&lease.holder).flag(keep).integer(attempts);
        Ok(!statement.column::<i64>().await?.is_empty())
    }
}
