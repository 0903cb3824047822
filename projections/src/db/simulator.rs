//! Where a simulation takes the machine's place. It decides when each statement runs and whether
//! its answer arrives, and has no say in what is asked or in what follows from the answer.

use std::fmt::Debug;

use futures::future::BoxFuture;
use sqlx::SqliteConnection;

/// Stands between one process and a SQLite file whose schema is current.
pub trait Simulator: Debug + Send + Sync {
    /// Waits for the turn of one statement, or of one append.
    fn borrow(&self, statement: &str) -> BoxFuture<'static, sqlx::Result<SqliteConnection>>;

    /// An error takes the place of the answer.
    fn give_back(&self, connection: SqliteConnection) -> sqlx::Result<()>;

    /// It must never repeat, as keys are made from it.
    fn random(&self) -> u128;
}
