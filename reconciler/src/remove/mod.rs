//! The only code that removes bytes. The store takes no such request without a fresh proof.

mod copies;
mod last_look;
mod multipart;
mod pace;
mod purge;
mod queue;
mod state;
mod versions;

pub(crate) use multipart::{abandoned_uploads, abort_uploads};
pub use pace::RemovalOptions;
pub(crate) use pace::{Backlog, Pace};
pub(crate) use purge::{expire_trash, purge};
pub(crate) use queue::{count_queue, remove_due};
pub use state::RemovalState;
pub(crate) use state::{sentence, why_deleted};
pub(crate) use versions::{HiddenKeys, remove_versions};
