use std::{fmt, str::FromStr, time::Duration};

use chrono::TimeDelta;

use crate::{Invalid, Time, serde_as_text};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
/// As humantime reads them.
const MONTH: u64 = 2_630_016;
const YEAR: u64 = 31_557_600;
const LONGEST: Duration = Duration::from_secs(36_525 * DAY);

/// How long an object that nothing points at is kept. Parsed from text such as `7d` or `90min`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Retention(Duration);

impl Retention {
    /// How long an upload's link works, and by default an image's. A shorter window can remove an
    /// image that a page still shows.
    pub const LINK_LIFETIME: Self = Self(Duration::from_secs(15 * MINUTE));

    /// How long a staged object is kept: its link's lifetime, and as long again to complete it.
    pub const STAGING: Self = Self(Duration::from_secs(30 * MINUTE));

    pub(crate) const fn from_secs(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// The window's length, in whole seconds.
    pub fn duration(self) -> Duration {
        self.0
    }

    /// When a window that opened at `start` ends.
    pub fn end(self, start: Time) -> Time {
        TimeDelta::from_std(self.0)
            .ok()
            .and_then(|window| start.checked_add_signed(window))
            .unwrap_or(Time::MAX_UTC)
    }

    /// The latest start of a window that has ended by `now`.
    pub fn cutoff(self, now: Time) -> Time {
        TimeDelta::from_std(self.0)
            .ok()
            .and_then(|window| now.checked_sub_signed(window))
            .unwrap_or(Time::MIN_UTC)
    }

    /// Whether a window that opened at `start` has ended by `now`.
    pub fn has_passed(self, start: Time, now: Time) -> bool {
        start <= self.cutoff(now)
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self(Duration::from_secs(7 * DAY))
    }
}

impl FromStr for Retention {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        parse_duration("retention", text).map(Self)
    }
}

/// Whole seconds, from a spelling that can mean only one thing. An error calls the text `what`.
pub fn parse_duration(what: &'static str, text: &str) -> Result<Duration, Invalid> {
    let refuse = |why: &str| {
        let clear = "write it as 30s, 18min, 12h, 7d, 2w or 18months";
        Invalid::new(what, format!("{why}; {clear}"))
    };
    let text = text.trim().to_ascii_lowercase();
    let mut units = text.split(|c: char| !c.is_alphabetic()).filter(|unit| !unit.is_empty());
    if units.clone().next().is_none() {
        return Err(refuse("has no unit"));
    }
    if units.any(|unit| unit == "m") {
        return Err(refuse("has the unit `m`, which could mean minutes or months"));
    }
    let duration = humantime::parse_duration(&text).map_err(|_| refuse("is not a duration"))?;
    if duration > LONGEST {
        return Err(refuse("is longer than 100 years"));
    }
    // "18ms" is more likely a slip for months than a wish for milliseconds.
    if duration.subsec_nanos() != 0 {
        return Err(refuse("is not a whole number of seconds"));
    }
    Ok(duration)
}

/// A duration for which to wait for a silent peer.
pub fn parse_timeout(what: &'static str, text: &str) -> Result<Duration, Invalid> {
    let length = parse_duration(what, text)?;
    (1..=3_600)
        .contains(&length.as_secs())
        .then_some(length)
        .ok_or_else(|| Invalid::new(what, "must be from 1s to 1h"))
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let (size, unit) = [(YEAR, "y"), (MONTH, "months"), (DAY, "d"), (HOUR, "h"), (MINUTE, "min")]
            .into_iter()
            .find(|(size, _)| seconds > 0 && seconds.is_multiple_of(*size))
            .unwrap_or((1, "s"));
        write!(f, "{}{unit}", seconds / size)
    }
}

serde_as_text!(Retention);
