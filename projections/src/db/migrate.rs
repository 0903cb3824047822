//! Brings the schema up to date, safely when several processes start at once.

use std::time::{Duration, Instant};

use blobtend_migrations::MIGRATIONS;
use sqlx::{Connection, Executor, PgConnection, Row, SqlitePool};

use super::connect::LOCK_TIMEOUT;
use super::pool::Pool;
use crate::error::{Result, SQLITE_NOT_A_DATABASE, has_code};
use crate::{Database, Error};

/// "blob": SQLite's `application_id`, and the key of PostgreSQL's advisory lock.
const OUR_NUMBER: i64 = 0x626c_6f62;
const SQLITE_BUSY: &str = "5";

const POSTGRES_IS_SET_UP: &str =
    "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'blobtend' AND tablename = 'migrations')";

impl Database {
    /// How many migrations have been applied; 0 where blobtend has never been used.
    pub(crate) async fn schema_version(&self) -> Result<u64> {
        let is_set_up = match self.pool {
            Pool::Postgres(_) => self.sql(POSTGRES_IS_SET_UP).value().await?,
            Pool::Sqlite(_) => self.sqlite_is_set_up().await?,
        };
        if !is_set_up {
            return Ok(0);
        }
        self.sql("SELECT max(version) FROM blobtend.migrations").count().await
    }

    async fn sqlite_is_set_up(&self) -> Result<bool> {
        let sql = "SELECT application_id, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id";
        match self.sql(sql).one::<(i64, i64)>().await {
            Ok((OUR_NUMBER, _)) => Ok(true),
            Ok((0, 0)) => Ok(false),
            Err(Error::Sql(error)) if !has_code(&error, SQLITE_NOT_A_DATABASE) => Err(Error::Sql(error)),
            _ => Err(Error::NotOurs(self.location().to_string())),
        }
    }

    /// Whether a schema of this version needs no migration. A newer one is refused.
    pub(crate) fn is_current(&self, found: u64) -> Result<bool> {
        let known = MIGRATIONS.len() as u64;
        if found > known {
            return Err(Error::NewerSchema { found, known });
        }
        Ok(found == known)
    }

    pub(crate) async fn migrate(&self) -> Result<()> {
        match &self.pool {
            Pool::Postgres(connections) => migrate_postgres(connections.detach().await?).await?,
            Pool::Sqlite(pool) => migrate_sqlite(pool).await?,
        }
        // A newer release may have taken the lock first.
        self.is_current(self.schema_version().await?).map(drop)
    }
}

/// No statement has a name, which would stay behind in a pooler's session.
async fn migrate_postgres(mut connection: PgConnection) -> sqlx::Result<()> {
    let mut transaction = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
    transaction.execute(format!("SELECT pg_advisory_xact_lock({OUR_NUMBER})").as_str()).await?;
    let mut applied = 0_i64;
    if transaction.fetch_one(POSTGRES_IS_SET_UP).await?.try_get(0)? {
        applied = transaction.fetch_one("SELECT max(version) FROM blobtend.migrations").await?.try_get(0)?;
    }
    for (version, migration) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > applied) {
        let script = format!("{} INSERT INTO blobtend.migrations VALUES ({version});", migration.postgres);
        transaction.execute(script.as_str()).await?;
    }
    transaction.commit().await?;
    connection.close().await
}

async fn migrate_sqlite(pool: &SqlitePool) -> sqlx::Result<()> {
    // Changing the journal mode is the one step for which SQLite does not wait its turn.
    let deadline = Instant::now() + LOCK_TIMEOUT;
    while let Err(error) = pool.execute("PRAGMA journal_mode = WAL").await {
        if !has_code(&error, SQLITE_BUSY) || Instant::now() > deadline {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(1..20))).await;
    }
    let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await?;
    let mut applied = 0_i64;
    if sqlx::query_scalar("SELECT count(*) > 0 FROM sqlite_schema").fetch_one(&mut *transaction).await? {
        applied =
            sqlx::query_scalar("SELECT max(version) FROM migrations").fetch_one(&mut *transaction).await?;
    }
    for (version, migration) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > applied) {
        let script = format!("{} INSERT INTO migrations VALUES ({version});", migration.sqlite);
        transaction.execute(script.as_str()).await?;
    }
    transaction.commit().await
}
