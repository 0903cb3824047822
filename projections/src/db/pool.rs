//! The connections to one of the two databases.

use sqlx::SqlitePool;

use super::postgres::Connections;

#[derive(Clone)]
pub(crate) enum Pool {
    Postgres(Connections),
    Sqlite(SqlitePool),
}

impl std::fmt::Debug for Pool {
    /// A pool's own output could include its password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Pool")
    }
}
