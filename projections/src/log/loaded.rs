//! What a load gives a command to decide on.

use blobtend_domain::{Avatar, Facts};

use super::once::Kept;

/// An aggregate, complete within the scope that was asked for.
#[derive(Debug, Default)]
pub struct Loaded {
    /// The replayed events.
    pub avatar: Avatar,
    /// What the database knew besides them, at the same instant.
    pub facts: Facts,
    /// That of the owner's last event.
    pub(super) sequence: u64,
    pub(super) answer: Option<Kept>,
}
