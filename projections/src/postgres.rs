//! PostgreSQL connections: a pool, and one connection that is kept at hand.
//!
//! sqlx takes a connection back in the background, so a process that runs one statement after
//! another would open two, and pay a ping for each statement.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlx::pool::PoolConnection;
use sqlx::{Connection, PgConnection, PgPool};
use tokio::sync::{Mutex, MutexGuard};

/// A connection that has been idle this long is tried before it is trusted.
pub(crate) const TRUSTED_FOR: Duration = Duration::from_secs(1);

type Idle = Option<(PgConnection, Instant)>;

#[derive(Clone)]
pub(crate) struct Connections {
    pub pool: PgPool,
    at_hand: Arc<Mutex<Idle>>,
}

pub(crate) enum Borrowed<'a> {
    /// Closed unless it is given back, so a statement that fails or is dropped leaves no trace.
    AtHand(PgConnection, MutexGuard<'a, Idle>),
    Pooled(PoolConnection<sqlx::Postgres>),
}

impl Connections {
    pub fn new(pool: PgPool) -> Self {
        Self { pool, at_hand: Arc::default() }
    }

    pub async fn borrow(&self) -> sqlx::Result<Borrowed<'_>> {
        let Ok(mut place) = self.at_hand.try_lock() else {
            return self.pool.acquire().await.map(Borrowed::Pooled);
        };
        if let Some((mut connection, since)) = place.take()
            && (since.elapsed() < TRUSTED_FOR || connection.ping().await.is_ok())
        {
            return Ok(Borrowed::AtHand(connection, place));
        }
        Ok(Borrowed::AtHand(self.pool.acquire().await?.detach(), place))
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
    pub fn connection(&mut self) -> &mut PgConnection {
        match self {
            Self::AtHand(connection, _) => connection,
            Self::Pooled(connection) => connection,
        }
    }

    pub fn give_back(self) {
        if let Self::AtHand(connection, mut place) = self {
            *place = Some((connection, Instant::now()));
        }
    }
}
