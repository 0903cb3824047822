//! Removes everything of one owner, without waiting for the window, and accounts for it.

mod job;
mod preview;
mod receipt;
mod search;
mod trashed;

pub use job::erase;
pub use preview::{ErasePreview, preview_erase};
pub use receipt::{ErasedKey, Receipt, receipt};
