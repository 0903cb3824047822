//! Finds and removes the objects that no pointer names.
//!
//! **The projection nominates; the aggregate decides; only the queue removes.**
//!
//! | Step | Module | Changes |
//! |---|---|---|
//! | 1. Prove ownership | `ownership` | marks |
//! | 2. Observe | `observe`, `confirm` | nothing |
//! | 3. Plan | `plan`, `hold` | nothing; pure functions |
//! | 4. Decide | `decide` | the log and the queue |
//! | 5. Remove | `remove`, `rewritten`, `versions`, `multipart`, `pace` | bytes and seals |
//!
//! `hook` tells the cache hook of changes. An erased owner's bytes wait for its answer.

#![warn(missing_docs)]

mod claim;
mod confirm;
mod decide;
mod erase;
mod error;
mod explain;
mod fate;
mod hold;
mod hook;
mod job;
mod legacy;
mod multipart;
mod observe;
mod ownership;
mod pace;
mod patterns;
mod plan;
mod prune;
mod reconcile;
mod remove;
mod report;
mod retry;
mod rewritten;
mod run;
mod shapes;
mod staged;
mod sweep;
mod versions;

use blobtend_domain::{Actor, Retention};
use blobtend_projections::Database;
use blobtend_storage::Store;

pub use claim::Stakes;
pub use error::{Error, Stopped, Unproved};
pub use explain::{Explanation, Inquiry, Verdict};
pub use fate::Fate;
pub use hold::LastImport;
pub use hook::{Courier, Delivered, HookSecret, HookUrl};
pub use job::{Control, Phase, Progress, spawn};
pub use legacy::{Census, LegacyObject, LegacySlots, RetireOptions};
pub use ownership::{Home, Sealed};
pub use patterns::{KeyPattern, KeyPatterns};
pub use reconcile::ReconcileOptions;
pub use remove::RemovalOptions;
pub use run::{Counts, Kind, Outcome, Run};
pub use shapes::ForeignShape;

/// Runs the cleanup jobs of one database and one prefix. Any number may run at once.
#[derive(Debug, Clone)]
pub struct Reconciler {
    /// The log that decides what is dead.
    pub database: Database,
    /// The store and prefix to clean.
    pub store: Store,
    /// Whom history and runs name.
    pub actor: Actor,
    /// The end user whom a service named.
    pub on_behalf_of: Option<Actor>,
    /// How long an object that nothing points at is kept.
    pub retention: Retention,
    /// How fast bytes are removed, and whether old versions go too.
    pub removal: RemovalOptions,
    /// Whether a sweep or a reconcile ends by sending the cache hook its backlog.
    pub delivers_backlog: bool,
}
