use std::{fmt, str::FromStr};

use crate::{Event, Invalid, serde_as_text};

/// Which of the five an [`Event`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each stands for the event of its name")]
pub enum EventType {
    Uploaded,
    Verified,
    Selected,
    Superseded,
    Deleted,
}

impl EventType {
    /// In the order of a key's life.
    pub const ALL: [Self; 5] =
        [Self::Uploaded, Self::Verified, Self::Selected, Self::Superseded, Self::Deleted];

    /// This event's type.
    pub fn of(event: &Event) -> Self {
        match event {
            Event::Uploaded { .. } => Self::Uploaded,
            Event::Verified(_) => Self::Verified,
            Event::Selected { .. } => Self::Selected,
            Event::Superseded { .. } => Self::Superseded,
            Event::Deleted { .. } => Self::Deleted,
        }
    }

    /// As the log spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Uploaded => "Uploaded",
            Self::Verified => "Verified",
            Self::Selected => "Selected",
            Self::Superseded => "Superseded",
            Self::Deleted => "Deleted",
        }
    }
}

impl FromStr for EventType {
    type Err = Invalid;

    /// In any letter case.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let named = Self::ALL.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(text.trim()));
        named.ok_or_else(|| {
            Invalid::new("event type", "must be Uploaded, Verified, Selected, Superseded or Deleted")
        })
    }
}

impl fmt::Display for EventType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

serde_as_text!(EventType);
