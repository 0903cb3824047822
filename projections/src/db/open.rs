//! From a location to a handle whose schema is current.

use super::connect;
use super::database::cannot_open;
use super::pool::Pool;
use crate::error::Result;
use crate::{Database, DatabaseLocation};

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
}
