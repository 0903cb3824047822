//! What every job has in common: it can be followed and stopped, it is recorded, and it reports.

mod context;
mod control;
mod findings;
mod history;
mod journal;
mod record;
mod report;
mod shapes;
mod turn;

pub(crate) use context::Context;
pub use control::{Control, Phase, Progress, Steer, spawn};
pub(crate) use findings::{Findings, Label, MAX_DRIFTED};
pub(crate) use history::{PrunedUpTo, forget_idle_sweeps};
pub use history::{last_run, latest_runs, numbered_run};
pub(crate) use journal::Journal;
pub use journal::Stopped;
pub use record::{Counts, Kind, Outcome, Run, UnsureFile};
pub use shapes::ForeignShape;
pub(crate) use shapes::Shapes;
pub use turn::{Turn, in_time};
