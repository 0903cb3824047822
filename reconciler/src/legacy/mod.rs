//! Legacy objects: one overwritten key for each owner, by a template.

mod census;
mod retire;
mod template;

pub use census::{Census, LegacyObject, LegacySlots, legacy_object};
pub(crate) use census::{TemplateSince, recount};
pub use retire::{RetireOptions, retire};
pub use template::{LegacyCount, StillInUse, set_template, unset_template};
