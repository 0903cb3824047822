//! The trash, from the side of someone who wants a file back. `remove` is what fills and purges it.

mod empty;
mod heal;
mod list;
mod put_back;
mod restore;
mod strays;

pub use empty::empty_trash;
pub(crate) use heal::heal;
pub use list::{TrashedFile, trashed_files};
pub use restore::{NotRestored, Restored, ToRestore, restore};
pub(crate) use strays::account_for_trash;
