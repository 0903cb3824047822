//! Rule 2: is this database the one that knows these images?
//!
//! To an empty database, a copy or an old backup, every image looks like an orphan. Three kinds of
//! small file in the store tell them apart:
//!
//! | File | Shows that |
//! |---|---|
//! | A mark | Another database has written here |
//! | A seal | This database lacks events that another had |
//! | A stamp | Another copy of this database has run a job, even with an idle log |

mod inspect;
mod legacy_folder;
mod neighbours;
mod proof;

pub use inspect::{Home, Sealed};
pub(crate) use legacy_folder::{LegacyFolder, LegacyInherited};
pub(crate) use neighbours::{look_around, marked_above};
pub use proof::Ownership;
pub(crate) use proof::Permit;
