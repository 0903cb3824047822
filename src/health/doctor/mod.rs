//! Tries everything that blobtend needs, and says how to fix what fails. It creates no database,
//! leaves no mark, and goes on after a failure.

mod chart;
mod claim;
mod clocks;
mod database;
mod store;

use serde::Serialize;

use crate::{Blobtend, Settings};
use chart::{Chart, PATIENCE};

pub use chart::{Checkup, Grade};

/// What [`Blobtend::doctor`] found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// No check failed. There may be warnings.
    pub ok: bool,
    /// In the order in which they were made.
    pub checks: Vec<Checkup>,
}

impl Blobtend {
    /// Tries the database, the store, the clocks and the claim. It creates and migrates nothing.
    pub async fn doctor(settings: &Settings) -> Diagnosis {
        let mut chart = Chart::default();
        let database = database::check(settings, &mut chart).await;
        let store = store::check(settings, &database, &mut chart).await;
        clocks::check(&database, store.as_ref(), &mut chart).await;
        claim::check(&database, store, &mut chart).await;
        let temporary = std::env::temp_dir();
        let spool = tempfile::tempfile().map(|_| format!("{} is writable", temporary.display()));
        chart.judge("temporary_files", spool, "set TMPDIR to a writable folder; a large scan needs one");
        if let Some(examination) = database.examination {
            let _ = tokio::time::timeout(PATIENCE, examination.end()).await;
        }
        Diagnosis { ok: chart.0.iter().all(|check| check.result != Grade::Failed), checks: chart.0 }
    }
}
