//! The jobs over a whole prefix, each as its steps in order.

mod claim;
mod finish;
mod reconcile;
mod survey;
mod sweep;

pub use claim::{ClaimPreview, claim, preview_claim};
pub(crate) use finish::{carry_out, preview};
pub use reconcile::{ReconcileOptions, reconcile};
pub(crate) use survey::name_the_queue;
pub use sweep::{retry, sweep};
