//! A connection for one long transaction.

use sqlx::{Connection, Executor, PgConnection, SqliteConnection};

use super::dialect::for_sqlite;
use super::pool::Pool;
use super::session::in_shared_session;
use crate::Database;
use crate::error::Result;

/// It never goes back to the pool, so dropping it at any point rolls back all that it did.
#[derive(Debug)]
pub(crate) enum OwnConnection {
    Postgres { connection: PgConnection, is_shared: bool },
    Sqlite(SqliteConnection),
}

impl Database {
    /// On PostgreSQL, `begin` must open a transaction: outside one, a pooler may change the session.
    pub(crate) async fn own_connection(&self, begin: &str) -> Result<OwnConnection> {
        let mut own = match &self.pool {
            Pool::Postgres(connections) => OwnConnection::Postgres {
                connection: connections.detach().await?,
                is_shared: connections.sessions.are_shared(),
            },
            Pool::Sqlite(pool) => OwnConnection::Sqlite(pool.acquire().await?.detach()),
        };
        let begin = if self.is_behind_pooler() { in_shared_session(begin) } else { begin.to_owned() };
        own.script(&begin).await?;
        Ok(own)
    }
}

impl OwnConnection {
    /// Runs statements that take no parameters, and returns how many rows they changed.
    pub async fn script(&mut self, statements: &str) -> Result<u64> {
        Ok(match self {
            Self::Postgres { connection, .. } => connection.execute(statements).await?.rows_affected(),
            Self::Sqlite(connection) => {
                connection.execute(for_sqlite(statements).as_str()).await?.rows_affected()
            }
        })
    }

    /// A connection that cannot say goodbye is cleaned up all the same.
    pub async fn close(self) {
        let _ = match self {
            Self::Postgres { connection, .. } => connection.close().await,
            Self::Sqlite(connection) => connection.close().await,
        };
    }
}
