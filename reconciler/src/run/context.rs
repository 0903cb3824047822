//! What the steps of one run are given. None of it changes while the run lasts.

use blobtend_domain::{Retention, RunId, Time};
use blobtend_projections::{Database, Metadata};
use blobtend_storage::Store;

use super::control::Control;

pub(crate) struct Context<'a> {
    pub database: &'a Database,
    pub store: &'a Store,
    pub control: &'a Control,
    pub retention: Retention,
    pub run: RunId,
    /// By the database's clock.
    pub started_at: Time,
    /// For the events that it commits.
    pub metadata: Metadata,
    /// Committed with the run's record. A dry run has none.
    pub stamp: Option<String>,
    /// Where its copies go.
    pub trash_folder: String,
}

impl Context<'_> {
    /// The time by which this run judges ages.
    pub fn now(&self) -> Time {
        self.store.earlier_clock(self.started_at)
    }
}
