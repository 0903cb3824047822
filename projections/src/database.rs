use std::path::Path;
use std::sync::Arc;

use blobtend_domain::{OwnerId, Slot, Time};
use sqlx::SqlitePool;
use sqlx::sqlite::SqliteConnectOptions;
use tokio::sync::OnceCell;

use crate::error::Result;
use crate::location::host_and_port;
use crate::log::Groups;
use crate::migrate::{SQLITE_NOT_A_DATABASE, has_code};
use crate::postgres::Connections;
use crate::session::pooler_advice;
use crate::together::Together;
use crate::{DatabaseLocation, Error, Pointer, Simulator, connect};

/// One statement is answered while the next is on its way.
const POINTER_LANES: usize = 2;

/// A handle to the log, the projections and the records. Clones share one pool.
#[derive(Debug, Clone)]
pub struct Database {
    pub(crate) pool: Pool,
    pub(crate) groups: Arc<Groups>,
    location: Arc<DatabaseLocation>,
    address: Arc<OnceCell<String>>,
    pub(crate) pointer_reads: Together<(OwnerId, Slot), Pointer>,
    pub(crate) simulator: Option<Arc<dyn Simulator>>,
}

#[derive(Clone)]
pub(crate) enum Pool {
    Postgres(Connections),
    Sqlite(SqlitePool),
}

impl Database {
    /// Opens the database, creating or upgrading blobtend's tables as needed.
    pub async fn open(location: &DatabaseLocation) -> Result<Self> {
        if let DatabaseLocation::Sqlite(path) = location
            && let Some(folder) = path.parent()
        {
            std::fs::create_dir_all(folder).map_err(|why| cannot_open(location, why.into()))?;
        }
        let database = Self::connect(location).await?;
        if !database.is_current(database.schema_version().await?)? {
            database.migrate().await?;
        }
        Ok(database)
    }

    /// Like [`open`](Self::open), but creates nothing where blobtend has never been used.
    pub async fn open_existing(location: &DatabaseLocation) -> Result<Option<Self>> {
        let Some(database) = Self::connect_existing(location).await? else { return Ok(None) };
        let version = database.schema_version().await?;
        if version == 0 {
            database.close().await;
            return Ok(None);
        }
        if !database.is_current(version)? {
            database.migrate().await?;
        }
        Ok(Some(database))
    }

    /// `None` for a SQLite file that does not exist, which connecting would create.
    pub(crate) async fn connect_existing(location: &DatabaseLocation) -> Result<Option<Self>> {
        if let DatabaseLocation::Sqlite(path) = location
            && !path.try_exists().map_err(|why| cannot_open(location, why.into()))?
        {
            return Ok(None);
        }
        Self::connect(location).await.map(Some)
    }

    async fn connect(location: &DatabaseLocation) -> Result<Self> {
        let pool = match location {
            DatabaseLocation::Postgres(options) => connect::postgres(options).await.map(Pool::Postgres),
            DatabaseLocation::Sqlite(path) => connect::sqlite(path).await.map(Pool::Sqlite),
        };
        Ok(Self::new(location, pool.map_err(|why| cannot_open(location, why))?))
    }

    /// A SQLite file, with every statement and append going through a simulator.
    pub fn simulated(path: &Path, simulator: Arc<dyn Simulator>) -> Self {
        let pool = Pool::Sqlite(SqlitePool::connect_lazy_with(SqliteConnectOptions::new().filename(path)));
        Self { simulator: Some(simulator), ..Self::new(&DatabaseLocation::Sqlite(path.into()), pool) }
    }

    fn new(location: &DatabaseLocation, pool: Pool) -> Self {
        Self {
            pool,
            groups: Arc::default(),
            location: Arc::new(location.clone()),
            address: Arc::default(),
            pointer_reads: Together::new(POINTER_LANES),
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

    /// What tells this database from a copy of it: a copy is reached at another address.
    pub async fn address(&self) -> Result<&str> {
        let find = || async {
            match self.location() {
                DatabaseLocation::Sqlite(path) => match path.canonicalize() {
                    Ok(path) => Ok(format!("sqlite {}", path.display())),
                    Err(why) => Err(cannot_open(self.location(), why.into())),
                },
                DatabaseLocation::Postgres(options) => {
                    let sql = "SELECT system_identifier, current_database()::text FROM pg_control_system()";
                    let (cluster, name): (i64, String) = self.sql(sql).one().await?;
                    Ok(format!("postgres {}/{name} (cluster {cluster})", host_and_port(options)))
                }
            }
        };
        self.address.get_or_try_init(find).await.map(String::as_str)
    }

    /// The database's clock.
    pub async fn now(&self) -> Result<Time> {
        self.sql("SELECT now FROM blobtend.clock").value().await
    }

    /// Closes every connection. SQLite then folds its write-ahead log into the one file.
    pub async fn close(&self) {
        match &self.pool {
            Pool::Postgres(connections) => connections.close().await,
            Pool::Sqlite(pool) => pool.close().await,
        }
    }
}

fn cannot_open(location: &DatabaseLocation, error: sqlx::Error) -> Error {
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

impl std::fmt::Debug for Pool {
    /// A pool's own output could include its password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Pool")
    }
}
