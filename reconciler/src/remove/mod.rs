//! The only code that removes bytes. The store takes no such request without a fresh proof.

mod last_look;
mod multipart;
mod pace;
mod queue;
mod state;
mod versions;

pub(crate) use multipart::{abandoned_uploads, abort_uploads};
pub(crate) use pace::Pace;
pub use pace::RemovalOptions;
pub(crate) use queue::{count_queue, remove_due};
pub use state::RemovalState;
pub(crate) use state::{sentence, why_deleted};
pub(crate) use versions::{HiddenKeys, remove_versions};
