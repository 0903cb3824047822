//! blobtend's object storage: ranged listing, bulk removal, copies, signed links, marks and seals.
//!
//! Single objects go through `object_store`. Listing, removal and copies go through a backend of our own
//! for each kind of store, because cleanup needs names exactly as they are stored, and each key's
//! own outcome.

#![warn(missing_docs)]

mod azure;
mod backend;
mod bookkeeping;
mod copy;
mod custom;
mod directory;
mod error;
mod gcs;
mod http;
mod options;
mod place;
mod probe;
mod proof;
mod rest;
mod resume;
mod s3;
mod scan;
mod seen;
mod sign;
mod spool;
mod store;

pub use backend::{Listed, Removal, Target};
pub use bookkeeping::{Bookkeeping, Seal, SealName};
pub use copy::{Copied, Original};
pub use error::Error;
pub use object_store;
pub use options::StoreOptions;
pub use place::{Place, StoreLocation};
pub use probe::Probe;
pub use proof::Proof;
pub use s3::{OldVersions, Unfinished};
pub use scan::{Landmarks, Span, Spans};
pub use sign::{Access, SignedUrl, url_path};
pub use spool::{Sorted, Spool};
pub use store::{Sighting, Store};
