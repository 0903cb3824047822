//! blobtend's event log, read models and records, on PostgreSQL and SQLite.
//!
//! [`Database::execute`] is the one way to change the log. The projections and the removal queue
//! change in the same transaction as the events.

#![warn(missing_docs)]

mod db;
mod error;
mod log;
mod records;
mod views;

pub use db::database::Database;
pub use db::dialect::rfc3339;
pub use db::examine::{Durability, Examination, Schema};
pub use db::location::DatabaseLocation;
#[cfg(feature = "test-hooks")]
pub use db::simulator::Simulator;
pub use error::Error;
pub use log::{Answer, Head, HistoryQuery, Loaded, Metadata, Once, Outcome, Recorded, Request, Stored};
pub use records::counters::Counter;
pub use records::erasures::Erasure;
pub use records::hook::{HookBacklog, HookPlace, HookRecord};
pub use records::imports::{ImportedPointer, ImportedPointers, Imports};
pub use records::jobs::{JobRecord, Lease};
pub use records::marks::{Claim, Marks};
pub use records::protections::{Doubtful, Protection, Source};
pub use records::queue::entries::{QueueCounts, QueueEntry};
pub use records::queue::removals::{Due, Failure, Finished, Life, StillQueued};
pub use records::queue::trash::{CheckedCopy, TrashFilter, TrashTotals};
pub use records::secrets::Secret;
pub use records::settings::Setting;
pub use records::tokens::TokenRecord;
pub use records::uploads::{ExpiredUpload, StartedUpload};
pub use views::objects::{KeyPage, Known, KnownPage, Totals};
pub use views::pointer::Pointer;
pub use views::projector::Projector;
pub use views::rebuild::{Corrected, Draft, Rebuilt};
pub use views::snapshot::{Reading, Rows, Snapshot};
