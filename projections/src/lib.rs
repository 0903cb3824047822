//! blobtend's event log, read models and records, on PostgreSQL and SQLite.
//!
//! [`Database::execute`] is the one way to change the log. The projections and the removal queue
//! change in the same transaction as the events.

#![warn(missing_docs)]

mod connect;
mod database;
mod error;
mod examine;
mod location;
mod log;
mod migrate;
mod objects;
mod own;
mod pointers;
mod postgres;
mod project;
mod projector;
mod rebuild;
mod records;
mod session;
mod simulator;
mod snapshot;
mod sql;
mod together;

pub use database::Database;
pub use error::Error;
pub use examine::{Durability, Examination, Schema};
pub use location::DatabaseLocation;
pub use log::{Answer, Head, HistoryQuery, Loaded, Metadata, Once, Outcome, Recorded, Request, Stored};
pub use objects::{Known, KnownPage, Totals};
pub use pointers::Pointer;
pub use projector::Projector;
pub use rebuild::{Corrected, Draft, Rebuilt};
pub use records::counters::Counter;
pub use records::entries::{QueueCounts, QueueEntry};
pub use records::erasures::Erasure;
pub use records::hook::{HookBacklog, HookPlace, HookRecord};
pub use records::jobs::{JobRecord, Lease};
pub use records::marks::{Claim, Marks};
pub use records::queue::Failure;
pub use records::secrets::Secret;
pub use records::settings::Setting;
pub use records::tokens::TokenRecord;
pub use records::uploads::{ExpiredUpload, StartedUpload};
pub use simulator::Simulator;
pub use snapshot::{Reading, Rows, Snapshot};
pub use sql::rfc3339;
