//! The cache hook: signed webhooks for every change of a pointer and every erased key.
//!
//! Nothing here decides whether bytes may go. The judge does, from what this records.

mod courier;
mod endpoint;
mod in_a_run;
mod message;
mod standing;

pub use courier::{Courier, Delivered};
pub use endpoint::{HookSecret, HookUrl};
pub(crate) use in_a_run::{tell_of_erases, then_deliver_backlog};
pub use standing::HookPaused;
