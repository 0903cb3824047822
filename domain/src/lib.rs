//! The rules of blobtend: ids, keys, commands, events and the [`Avatar`] aggregate.
//!
//! Nothing here does I/O or reads a clock. What a decision needs from outside comes in as [`Facts`].
//!
//! ```
//! use blobtend_domain::{OwnerId, Prefix, Shape};
//!
//! let (prefix, owner): (Prefix, OwnerId) = ("avatars".parse()?, "auth0|5f".parse()?);
//! let key = prefix.new_key(&owner, 7, "jpg")?;
//!
//! assert_eq!(key.as_str(), "avatars/auth0=7c5f/00000000000000000000000000000007.jpg");
//! assert_eq!(prefix.shape_of(key.as_str()), Shape::Upload(owner));
//! # Ok::<(), blobtend_domain::Invalid>(())
//! ```

#![warn(missing_docs)]

mod audit;
mod avatar;
mod command;
mod decide;
mod delete;
mod digest;
mod event;
mod event_type;
mod import;
mod key;
mod legacy;
mod link;
mod moment;
mod name;
mod nominee;
mod prefix;
mod retention;
mod revert;
mod revision;
mod role;
mod secret;
mod text;
mod trash;
mod verification;

pub use audit::{Breach, KeyAudit, SlotAudit};
pub use avatar::{Avatar, Import, Object, SlotState, Standing};
pub use command::{Command, Dead, Facts, Refusal, Scope};
pub use decide::Decision;
pub use digest::Digest;
pub use event::{Cause, Event, Reason};
pub use event_type::EventType;
pub use import::{Admission, ImportRow, RowImage};
pub use key::ObjectKey;
pub use legacy::{LegacyTemplate, Retirement};
pub use link::{LinkLifetime, Term, UploadId};
pub use moment::Moment;
pub use name::{Actor, IdempotencyKey, OwnerId, Slot};
pub use nominee::{Grounds, Nominee, Sharing};
pub use prefix::{Prefix, Shape};
pub use retention::{Retention, parse_duration, parse_timeout};
pub use revert::Reversal;
pub use revision::{Expected, Revision};
pub use role::Role;
pub use secret::labels_a_secret;
pub use text::Invalid;
pub use trash::TrashPeriod;
pub use verification::{Check, Content, Likeness, Verification};

/// An instant. Events carry the database's clock, to the microsecond.
pub type Time = chrono::DateTime<chrono::Utc>;

/// The number of a recorded run of the reconciler.
pub type RunId = i64;
