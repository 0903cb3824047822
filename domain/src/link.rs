//! How long links work, and what names a direct upload.

use std::{fmt, str::FromStr};

use chrono::TimeDelta;

use crate::{Digest, Invalid, ObjectKey, Retention, Time, parse_duration, serde_as_text};

/// The longest that a link to an image works. Parsed from text such as `15min` or `12h`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkLifetime(Retention);

/// When one link works, in whole seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Term {
    /// When it counts as signed.
    pub start: Time,
    /// The first instant at which it is refused.
    pub end: Time,
}

/// Names a direct upload: 32 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UploadId(pub u128);

impl LinkLifetime {
    /// The most that S3 and GCS accept.
    pub const LONGEST_SIGNED: Self = Self(Retention::from_secs(7 * 24 * 60 * 60));
    /// Under a retention of next to nothing, a page must still be able to load its images.
    const SHORTEST_CAPPED: Retention = Retention::from_secs(60);

    /// Whether a link could outlast its image.
    pub fn exceeds(self, retention: Retention) -> bool {
        self.0 > retention
    }

    /// No longer than the retention, unless that is under a minute.
    pub fn capped_by(self, retention: Retention) -> Self {
        Self(self.0.min(retention.max(Self::SHORTEST_CAPPED)))
    }

    /// The same term for half the lifetime, so at least the other half is always left. Each key has
    /// its own rhythm: otherwise every cached image would go stale in the same second.
    pub fn term(self, key: &ObjectKey, now: Time) -> Term {
        let half = (self.0.duration().as_secs() / 2).max(1);
        let [a, b, c, d, ..] = Digest::of(key.as_str()).0;
        let age = (now.timestamp().unsigned_abs() + u64::from(u32::from_be_bytes([a, b, c, d]))) % half;
        Term::starting(now - TimeDelta::seconds(age.cast_signed()), self.0)
    }
}

impl Term {
    /// Drops the fraction of a second from `start`.
    pub fn starting(start: Time, length: Retention) -> Self {
        let start = chrono::SubsecRound::trunc_subsecs(start, 0);
        Self { start, end: length.end(start) }
    }
}

impl Default for LinkLifetime {
    fn default() -> Self {
        Self(Retention::LINK_LIFETIME)
    }
}

impl FromStr for LinkLifetime {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match parse_duration("link lifetime", text)?.as_secs() {
            0 | 1 => {
                Err(Invalid::new("link lifetime", "is too short for a link to be used; the least is 2s"))
            }
            seconds => Ok(Self(Retention::from_secs(seconds))),
        }
    }
}

impl fmt::Display for LinkLifetime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for UploadId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let id = u128::from_str_radix(text, 16).map(Self).ok().filter(|id| id.to_string() == text);
        id.ok_or_else(|| Invalid::new("upload id", "is not 32 lower-case hex digits"))
    }
}

impl fmt::Display for UploadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

serde_as_text!(LinkLifetime);
serde_as_text!(UploadId);
