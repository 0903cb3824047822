use std::fmt;

use serde::{Deserialize, Serialize};

/// How often a slot's pointer has changed. It starts at 0 and never goes back.
///
/// It is not the event sequence, so cleanup never makes a client's revision stale.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision(pub u64);

impl Revision {
    /// The revision after one more change.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The revision that a writer must find for its change to win.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    /// Exactly this one.
    Revision(Revision),
    /// The last writer wins.
    Any,
}
