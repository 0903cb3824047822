//! Reaching PostgreSQL or SQLite: connections, migrations, and one way to run a statement on either.

mod connect;
pub mod database;
pub mod dialect;
pub mod examine;
mod identity;
pub mod location;
mod migrate;
mod open;
pub mod own;
pub mod pool;
pub mod postgres;
pub mod session;
#[cfg(feature = "test-hooks")]
pub mod simulator;
pub mod sql;
pub mod together;
