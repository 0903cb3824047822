//! PostgreSQL connections: a pool, and one connection that is kept at hand.
//!
//! sqlx takes a connection back in the background, so a process that runs one statement after
//! another would open two, and pay a ping for each statement.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::QueryAs;
use sqlx::{Connection, Executor, FromRow, PgConnection, PgPool, Postgres};
use tokio::sync::{Mutex, MutexGuard};

use super::session::{Sessions, in_shared_session};

/// A connection that has been idle this long is tried before it is trusted.
pub(crate) const TRUSTED_FOR: Duration = Duration::from_secs(1);

/// A process that stalls before its commit loses its locks, so that other writers can go on.
const BEGIN_STATEMENT: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'";

type Idle = Option<(PgConnection, Instant)>;

#[derive(Clone)]
pub(crate) struct Connections {
    pub pool: PgPool,
    pub sessions: Sessions,
    at_hand: Arc<Mutex<Idle>>,
}

enum Borrowed<'a> {
    /// Closed unless it is given back, so a statement that fails or is dropped leaves no trace.
    AtHand(PgConnection, MutexGuard<'a, Idle>),
    Pooled(PoolConnection<Postgres>),
}

/// Closes a pooled connection that is dropped inside a transaction. The pool would take it back as
/// it is, and it would keep its locks.
struct Unfinished<'a>(Option<Borrowed<'a>>);

impl Connections {
    pub fn new(pool: PgPool, sessions: Sessions) -> Self {
        Self { pool, sessions, at_hand: Arc::default() }
    }

    /// Runs one statement and waits for its commit, which comes after the rows.
    pub async fn commit<T>(&self, query: QueryAs<'_, Postgres, T, PgArguments>) -> sqlx::Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        let mut borrowed = self.borrow().await?;
        if !self.sessions.are_shared() {
            let rows = query.fetch_all(borrowed.connection()).await?;
            borrowed.give_back();
            return Ok(rows);
        }
        // sqlx parses and runs a statement in two round trips. Only a transaction keeps both in one session.
        let mut unfinished = Unfinished(None);
        let connection = unfinished.0.insert(borrowed).connection();
        connection.execute(in_shared_session(BEGIN_STATEMENT).as_str()).await?;
        let rows = query.persistent(false).fetch_all(&mut *connection).await?;
        connection.execute("COMMIT").await?;
        if let Some(borrowed) = unfinished.0.take() {
            borrowed.give_back();
        }
        Ok(rows)
    }

    /// A connection that never comes back.
    pub async fn detach(&self) -> sqlx::Result<PgConnection> {
        Ok(self.pool.acquire().await?.detach())
    }

    async fn borrow(&self) -> sqlx::Result<Borrowed<'_>> {
        let Ok(mut place) = self.at_hand.try_lock() else {
            return self.pool.acquire().await.map(Borrowed::Pooled);
        };
        if let Some((mut connection, since)) = place.take()
            && (since.elapsed() < TRUSTED_FOR || connection.ping().await.is_ok())
        {
            return Ok(Borrowed::AtHand(connection, place));
        }
        Ok(Borrowed::AtHand(self.detach().await?, place))
    }

    pub async fn close(&self) {
        if let Some((connection, _)) = self.at_hand.lock().await.take() {
            // The server cleans up after a connection that cannot say goodbye.
            let _ = connection.close().await;
        }
        self.pool.close().await;
    }
}

impl Borrowed<'_> {
    fn connection(&mut self) -> &mut PgConnection {
        match self {
            Self::AtHand(connection, _) => connection,
            Self::Pooled(connection) => connection,
        }
    }

    fn give_back(self) {
        if let Self::AtHand(connection, mut place) = self {
            *place = Some((connection, Instant::now()));
        }
    }
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some(Borrowed::Pooled(connection)) = self.0.take() {
            drop(connection.detach());
        }
    }
}
