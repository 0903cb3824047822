//! How long the trash keeps a file.

use std::{fmt, str::FromStr};

use crate::{Invalid, Retention, parse_duration, serde_as_text};

const THIRTY_DAYS: Retention = Retention::from_secs(30 * 24 * 60 * 60);

/// How long the trash keeps a file. Parsed from text such as `30d`, or `off`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TrashPeriod {
    /// From the file's removal, or from its last restore.
    Of(Retention),
    /// Files are removed without a copy.
    Off,
}

impl TrashPeriod {
    /// Turning the trash off does not empty it.
    pub fn window(self) -> Retention {
        match self {
            Self::Of(window) => window,
            Self::Off => THIRTY_DAYS,
        }
    }
}

impl Default for TrashPeriod {
    fn default() -> Self {
        Self::Of(THIRTY_DAYS)
    }
}

impl FromStr for TrashPeriod {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.trim().eq_ignore_ascii_case("off") {
            return Ok(Self::Off);
        }
        Ok(Self::Of(Retention::from_secs(parse_duration("trash period", text)?.as_secs())))
    }
}

impl fmt::Display for TrashPeriod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Of(window) => window.fmt(f),
            Self::Off => f.write_str("off"),
        }
    }
}

serde_as_text!(TrashPeriod);
