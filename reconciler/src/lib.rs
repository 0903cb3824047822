//! Finds and removes the objects that nothing uses.
//!
//! ```text
//! own ──► observe ──► judge ──► plan ──► decide ──► remove
//! proof    evidence    pure     a value;  `Deleted`,  bytes, under
//!                               a dry run  and the     a fresh proof
//!                               ends here  queue
//! ```
//!
//! `jobs` strings those steps together for `reconcile`, `sweep` and `claim`, as `erase` and `legacy` do
//! for theirs. `run` is what they have in common. `undo` takes files back out of the trash,
//! `hook` tells the cache hook of changes, and `explain` asks the judge about one key.

#![warn(missing_docs)]

mod decide;
mod erase;
mod error;
mod explain;
mod hook;
mod jobs;
mod judge;
mod legacy;
mod observe;
mod own;
mod plan;
mod reconciler;
mod remove;
mod run;
mod undo;

pub use erase::{ErasePreview, ErasedKey, Receipt, erase, preview_erase, receipt};
pub use error::{Error, Unproved};
pub use explain::{Explanation, Inquiry, Verdict};
pub use hook::{Courier, Delivered, HookPaused, HookSecret, HookUrl};
pub use jobs::{ClaimPreview, ReconcileOptions, claim, preview_claim, reconcile, retry, sweep};
pub use judge::{KeyPattern, KeyPatterns, may_heal};
pub use legacy::{
    Census, LegacyCount, LegacyObject, LegacySlots, RetireOptions, StillInUse, legacy_object, retire,
    set_template, unset_template,
};
pub use own::{Home, Ownership, Sealed};
pub use reconciler::Reconciler;
pub use remove::{RemovalOptions, RemovalState};
pub use run::{
    Control, Counts, ForeignShape, Kind, Outcome, Phase, Progress, Run, Steer, Stopped, Turn, UnsureFile,
    in_time, last_run, latest_runs, numbered_run, spawn,
};
pub use undo::{NotRestored, Restored, ToRestore, TrashedFile, empty_trash, restore, trashed_files};
