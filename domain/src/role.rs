//! Who may do what.

use std::{fmt, str::FromStr};

use crate::{Invalid, serde_as_text};

/// What a token is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Pointers and images.
    Reader,
    /// Also commands.
    Writer,
    /// Also history and the feed. Changes nothing.
    Auditor,
    /// Everything, and erase.
    Admin,
}

impl Role {
    /// Every role, for a message that lists them.
    pub const ALL: [Self; 4] = [Self::Reader, Self::Writer, Self::Auditor, Self::Admin];

    /// Whether this role may do all that the other may.
    pub fn includes(self, other: Self) -> bool {
        self == other || self == Self::Admin || other == Self::Reader
    }

    /// As flags and JSON spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Writer => "writer",
            Self::Auditor => "auditor",
            Self::Admin => "admin",
        }
    }
}

impl FromStr for Role {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let role = Self::ALL.into_iter().find(|role| text.eq_ignore_ascii_case(role.as_str()));
        role.ok_or_else(|| Invalid::new("role", "must be reader, writer, auditor or admin"))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

serde_as_text!(Role);
