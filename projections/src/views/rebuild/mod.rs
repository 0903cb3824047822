//! Recreates the projections from the events alone, beside live traffic.
//!
//! 1. [`Database::draft_projections`] replays the log into temporary tables, and notes the live rows
//!    that differ as suspects. It holds no writer up.
//! 2. [`Draft::correct`] takes the writers' lock, replays what has been committed since, and
//!    corrects the suspects that still differ. A row that was right stays right, as writers apply
//!    the same changes to it as the draft does.
//! 3. [`Corrected::commit`] shows readers all the corrections at once.
//!
//! Until then, dropping either value leaves nothing behind.

mod replay;
mod tables;

use serde::Serialize;

use super::project::TotalsChange;
use crate::db::own::OwnConnection;
use crate::error::Result;
use crate::{Database, Error};
use tables::{OBJECTS, POINTERS};

/// The lock is taken once the draft is this few events behind, or has chased the log this often.
const CLOSE_BEHIND: u64 = 500;
const CHASES: usize = 10;

/// Rebuilds take turns, by the lock "blob", 1. Temporary tables grow with no statistics to tell of
/// it, so no plan may be kept.
const BEGIN_ON_POSTGRES: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '2min';
    SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL work_mem = '32MB';
    SELECT pg_advisory_xact_lock(1651273570, 1)";

/// A process that stalls here loses its transaction, so that writers can go on.
const LOCK_ON_POSTGRES: &str = "
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT FROM blobtend.log FOR UPDATE";

/// What a rebuild read, and how many rows of each projection it added, changed or dropped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rebuilt {
    /// Events replayed.
    pub events: u64,
    /// The sum of the other three.
    pub corrected: u64,
    /// Rows corrected in `pointers`.
    pub pointers: u64,
    /// Rows corrected in `objects`.
    pub objects: u64,
    /// Rows corrected in `totals`.
    pub totals: u64,
}

/// The projections as the events say they should be, which nobody else can see.
#[derive(Debug)]
#[must_use]
pub struct Draft {
    database: Database,
    connection: OwnConnection,
    /// That of the last event replayed.
    position: u64,
    totals: TotalsChange,
}

/// Corrections that are made and not yet committed. Every writer waits meanwhile.
#[derive(Debug)]
#[must_use]
pub struct Corrected {
    connection: OwnConnection,
    rebuilt: Rebuilt,
}

impl Database {
    /// The first step of a rebuild. `progress` is told each time how many more events were replayed.
    pub async fn draft_projections(&self, progress: impl Fn(usize) + Sync) -> Result<Draft> {
        // On SQLite a transaction that has read cannot go on to write once another has. Its
        // temporary tables need none, as they go with the connection.
        let begin = if self.is_postgres() { BEGIN_ON_POSTGRES } else { "PRAGMA temp.cache_size = -32000" };
        let mut connection = self.own_connection(begin).await?;
        for table in [OBJECTS, POINTERS] {
            connection.script(&table.create(self.is_postgres())).await?;
        }
        let mut draft =
            Draft { database: self.clone(), connection, position: 0, totals: TotalsChange::default() };
        draft.chase(&progress).await?;
        for table in [OBJECTS, POINTERS] {
            draft.connection.script(&table.find_suspects(self.is_postgres())).await?;
        }
        Ok(draft)
    }
}

impl Draft {
    /// The second step of a rebuild.
    pub async fn correct(mut self) -> Result<Corrected> {
        let (is_postgres, drafted) = (self.database.is_postgres(), self.position);
        let mut objects = 0;
        if is_postgres {
            objects = self.connection.script(&tables::restore_lost_objects(drafted)).await?;
        }
        self.chase(&|_| ()).await?;

        self.connection.script(if is_postgres { LOCK_ON_POSTGRES } else { "BEGIN IMMEDIATE" }).await?;
        self.catch_up(&|_| ()).await?;
        let Self { mut connection, position, totals, .. } = self;
        if objects > 0 {
            connection.script(&tables::suspect_objects_changed_after(drafted)).await?;
        }
        objects += OBJECTS.correct(&mut connection).await?;
        let pointers = POINTERS.correct(&mut connection).await?;
        let totals = tables::correct_totals(&mut connection, &totals).await?;
        let rebuilt =
            Rebuilt { events: position, corrected: pointers + objects + totals, pointers, objects, totals };
        Ok(Corrected { connection, rebuilt })
    }

    async fn chase(&mut self, progress: &(impl Fn(usize) + Sync)) -> Result<()> {
        for _ in 0..CHASES {
            if self.catch_up(progress).await? <= CLOSE_BEHIND {
                break;
            }
        }
        Ok(())
    }

    /// Replays up to the log's present head, and returns how many events that took.
    async fn catch_up(&mut self, progress: &(impl Fn(usize) + Sync)) -> Result<u64> {
        let (from, head) = (self.position, self.head().await?);
        self.replay_up_to(head, progress).await?;
        Ok(head - from)
    }

    /// Not from the pool, whose connections may all be waiting for our lock.
    async fn head(&mut self) -> Result<u64> {
        let sql = "SELECT position, coalesce((SELECT max(position) FROM blobtend.events), 0),
                          (SELECT max(version) FROM blobtend.migrations) FROM blobtend.log";
        let (head, last, schema): (i64, i64, i64) = self.connection.sql(sql).one().await?;
        self.database.is_current(schema.unsigned_abs())?;
        let head = u64::try_from(head).unwrap_or_default();
        if last.max(self.position.cast_signed()) > head.cast_signed() {
            return Err(Error::Altered { position: head + 1, what: "lies beyond the log's head" });
        }
        Ok(head)
    }
}

impl Corrected {
    /// The last step of a rebuild.
    pub async fn commit(mut self) -> Result<Rebuilt> {
        self.connection.script("COMMIT").await?;
        self.connection.close().await;
        Ok(self.rebuilt)
    }
}
