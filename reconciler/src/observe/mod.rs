//! Gathers the judge's evidence from the store and the database. It decides nothing.

mod confirm;
mod due;
mod listing;
mod log;
mod look;
mod rules;
mod staged;

pub(crate) use confirm::{CHANGED, Doubt, MISSING, Suspect, confirm, differs};
pub(crate) use due::{DueKeys, queued};
pub(crate) use listing::Listing;
pub(crate) use log::{add_own_originals, add_protections, ask_the_log, originals_among_recorded};
pub(crate) use look::{look_at, look_at_all};
pub(crate) use rules::{rules, rules_of};
pub(crate) use staged::expired_uploads;
