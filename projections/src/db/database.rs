//! The handle that every statement goes through.

use std::fmt::Debug;
use std::sync::Arc;

use blobtend_domain::{OwnerId, Slot};
use tokio::sync::OnceCell;

use super::pool::Pool;
use super::session::pooler_advice;
use super::together::Together;
use crate::error::{SQLITE_NOT_A_DATABASE, has_code};
use crate::log::Groups;
use crate::{DatabaseLocation, Error, Pointer};

/// One statement is answered while the next is on its way.
const POINTER_LANES: usize = 2;

/// A handle to the log, the projections and the records. Clones share one pool.
#[derive(Debug, Clone)]
pub struct Database {
    pub(crate) pool: Pool,
    pub(crate) groups: Arc<Groups>,
    location: Arc<DatabaseLocation>,
    pub(super) address: Arc<OnceCell<String>>,
    pub(crate) pointer_reads: Together<(OwnerId, Slot), Pointer>,
    #[cfg(feature = "test-hooks")]
    pub(crate) simulator: Option<Arc<dyn crate::Simulator>>,
}

impl Database {
    /// A SQLite file, with every statement and append going through a simulator.
    #[cfg(feature = "test-hooks")]
    pub fn simulated(path: &std::path::Path, simulator: Arc<dyn crate::Simulator>) -> Self {
        let options = sqlx::sqlite::SqliteConnectOptions::new().filename(path);
        let pool = Pool::Sqlite(sqlx::SqlitePool::connect_lazy_with(options));
        Self { simulator: Some(simulator), ..Self::new(&DatabaseLocation::Sqlite(path.into()), pool) }
    }

    pub(super) fn new(location: &DatabaseLocation, pool: Pool) -> Self {
        Self {
            pool,
            groups: Arc::default(),
            location: Arc::new(location.clone()),
            address: Arc::default(),
            pointer_reads: Together::new(POINTER_LANES),
            #[cfg(feature = "test-hooks")]
            simulator: None,
        }
    }

    /// Where it was opened.
    pub fn location(&self) -> &DatabaseLocation {
        &self.location
    }

    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self.pool, Pool::Postgres(_))
    }

    /// Whether a pooler, such as PgBouncer, stands between this handle and PostgreSQL.
    pub fn is_behind_pooler(&self) -> bool {
        matches!(&self.pool, Pool::Postgres(connections) if connections.sessions.are_shared())
    }

    /// For names and waits that steer what happens next, so that a simulation can be replayed.
    pub fn random(&self) -> u128 {
        #[cfg(feature = "test-hooks")]
        if let Some(simulator) = &self.simulator {
            return simulator.random();
        }
        rand::random()
    }

    /// Closes every connection. SQLite then folds its write-ahead log into the one file.
    pub async fn close(&self) {
        match &self.pool {
            Pool::Postgres(connections) => connections.close().await,
            Pool::Sqlite(pool) => pool.close().await,
        }
    }
}

pub(super) fn cannot_open(location: &DatabaseLocation, error: sqlx::Error) -> Error {
    if has_code(&error, SQLITE_NOT_A_DATABASE) {
        return Error::NotOurs(location.to_string());
    }
    let advice = pooler_advice(&error);
    let why = match error {
        sqlx::Error::PoolTimedOut => "it accepted no connection in time".to_owned(),
        sqlx::Error::Io(error) => error.to_string(),
        sqlx::Error::Database(error) => format!("{}{advice}", error.message()),
        other => other.to_string(),
    };
    Error::Open { location: location.to_string(), why }
}
