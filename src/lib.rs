//! Profile images in object storage, without races, broken links or leftovers.
//!
//! Every upload gets a new key, an event log decides which key is current, and a reconciler removes
//! what nothing points at. Start with [`Blobtend::open`].
//!
//! ```no_run
//! use blobtend::{Blobtend, OwnerId, Settings};
//!
//! # async fn example(photo: Vec<u8>) -> Result<(), blobtend::Error> {
//! let blobtend = Blobtend::open(Settings::default()).await?;
//! let owner: OwnerId = "42".parse()?;
//!
//! let pointer = blobtend.avatar(&owner).upload(photo).await?;
//! blobtend.avatar(&owner).if_revision(pointer.revision).clear().await?;
//! # Ok(())
//! # }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Upload, select, clear or read an image | [`Blobtend::avatar`], which gives a [`SlotHandle`] |
//! | Show one in a browser | [`Blobtend::link`] |
//! | Remove what is no longer used | [`Blobtend::sweep`], [`Blobtend::reconcile`], or both by [`Blobtend::keep_timetable`] |
//! | Remove all of an owner's images now | [`Blobtend::erase`] |
//! | Undo a cleanup, or changes of pointers | [`Blobtend::restore_run`], [`Blobtend::revert`] |
//! | Adopt a bucket that is in use | [`Blobtend::import`], then [`Claimant`] |
//! | Audit | [`Blobtend::history`], [`Blobtend::explain`], [`Blobtend::verify`] |
//! | Handle a failure | [`Error::kind`] |
//!
//! The library runs on Tokio, and needs neither of the default features: `cli` is the `blobtend`
//! binary, and `server` is the module `http`.

#![warn(missing_docs)]

mod access;
mod adopt;
mod audit;
mod avatars;
mod cleanup;
mod error;
mod handle;
mod health;
mod hook;
#[cfg(feature = "server")]
pub mod http;
mod off_thread;
mod undo;

pub use access::links::{Link, PublicUrl};
pub use access::tokens::NewToken;
pub use adopt::claim::Claimant;
pub use adopt::import::{Columns, ImportOptions, Imported, RefusedRow, TableError, TooManyChanges};
pub use adopt::legacy::backfill::{BackfillFailure, Backfilled};
pub use audit::integrity::{Audit, ChainHead, ExportFormat, Finding, FindingKind, Sealing, VerifyOptions};
pub use audit::past::{Change, Past, PastPointer};
pub use avatars::direct::{DirectUpload, Staged, StagingLink};
pub use avatars::download::Download;
pub use avatars::slot::SlotHandle;
pub use avatars::upload::{StoredUpload, Upload};
pub use blobtend_domain::{
    Actor, Content, Event, EventType, IdempotencyKey, Invalid, LegacyTemplate, LinkLifetime, Moment,
    ObjectKey, OwnerId, Prefix, Refusal, Retention, Revision, Role, RunId, Slot, Time, TrashPeriod, UploadId,
};
pub use blobtend_images as images;
pub use blobtend_projections::{
    DatabaseLocation, HistoryQuery, HookBacklog, Pointer, Protection, QueueCounts, QueueEntry, Rebuilt,
    Recorded, Source, TokenRecord, Totals, TrashTotals,
};
pub use blobtend_reconciler::{
    ClaimPreview, Control, Counts, Delivered, ErasePreview, ErasedKey, Explanation, ForeignShape, HookSecret,
    HookUrl, KeyPattern, KeyPatterns, Kind, LegacyCount, NotRestored, Outcome, Phase, Progress, Receipt,
    ReconcileOptions, RemovalOptions, RemovalState, Restored, RetireOptions, Run, StillInUse, Stopped,
    TrashedFile, Unproved, UnsureFile, Verdict,
};
pub use blobtend_storage::{Place, StoreLocation, StoreOptions, object_store};
pub use cleanup::schedule::{Job, LeaseTime, Schedule, Timetable};
pub use error::{Error, ErrorKind, Result};
pub use handle::config::Config;
pub use handle::event_log::EventLog;
pub use handle::service::Blobtend;
pub use handle::settings::Settings;
pub use health::doctor::{Checkup, Diagnosis, Grade};
pub use health::status::Status;
pub use undo::revert::{NotReverted, RevertOptions, Reverted};
