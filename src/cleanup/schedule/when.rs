//! The settings that say when a job runs, and how soon it is taken over.

use std::{fmt, str::FromStr, time::Duration};

use blobtend_domain::{Invalid, Time, parse_duration, parse_timeout};
use chrono::{TimeDelta, Utc};
use croner::Cron;

const NIGHTLY: &str = "0 3 * * *";

/// An interval such as `5min`, a cron expression in UTC such as `0 3 * * *`, or `off`.
#[derive(Debug, Clone)]
pub struct Schedule(Rule);

#[derive(Debug, Clone)]
enum Rule {
    Off,
    Every(Duration),
    Cron(Box<Cron>),
}

impl Schedule {
    /// Never.
    pub const OFF: Self = Self(Rule::Off);
    /// A minute after each start.
    pub const EVERY_MINUTE: Self = Self(Rule::Every(Duration::from_secs(60)));

    /// At 03:00 UTC.
    pub fn nightly() -> Self {
        NIGHTLY.parse().unwrap_or(Self::OFF)
    }

    /// Whether the job never runs.
    pub fn is_off(&self) -> bool {
        matches!(self.0, Rule::Off)
    }

    /// When a job that was first seen at `since`, and has never run, is due.
    pub(super) fn first(&self, since: Time) -> Option<Time> {
        if matches!(self.0, Rule::Every(_)) { Some(since) } else { self.after(since) }
    }

    /// When the run after one that began at `start` is due.
    pub(super) fn after(&self, start: Time) -> Option<Time> {
        match &self.0 {
            Rule::Off => None,
            Rule::Every(interval) => start.checked_add_signed(TimeDelta::from_std(*interval).ok()?),
            Rule::Cron(cron) => cron.find_next_occurrence(&start, false).ok(),
        }
    }
}

impl FromStr for Schedule {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (text, refuse) = (text.trim(), |why: String| Invalid::new("schedule", why));
        if text.eq_ignore_ascii_case("off") {
            return Ok(Self::OFF);
        }
        if !text.contains(['*', '@']) && text.split_whitespace().count() < 5 {
            return match parse_duration("interval", text)? {
                Duration::ZERO => Err(refuse("has an interval of zero; `off` turns a job off".into())),
                interval => Ok(Self(Rule::Every(interval))),
            };
        }
        let cron = text
            .parse()
            .map_err(|why| refuse(format!("is not a cron expression such as `{NIGHTLY}` ({why})")))?;
        let schedule = Self(Rule::Cron(Box::new(cron)));
        // A job that is never due would look like one with nothing to do.
        match schedule.after(Utc::now()) {
            Some(_) => Ok(schedule),
            None => Err(refuse("names no time in the future; `off` turns a job off".into())),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Rule::Off => f.write_str("off"),
            Rule::Every(interval) => write!(f, "{}s", interval.as_secs()),
            Rule::Cron(cron) => cron.fmt(f),
        }
    }
}

/// How long a process may be silent before another takes over its job: from `1s` to `1h`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LeaseTime(pub(super) Duration);

impl LeaseTime {
    pub(crate) fn duration(self) -> Duration {
        self.0
    }

    /// The time between heartbeats, and between looks at a job. Several may be lost in one lease.
    pub(super) fn beat(self) -> Duration {
        blobtend_reconciler::Turn::beat(self.0)
    }
}

impl Default for LeaseTime {
    fn default() -> Self {
        Self(Duration::from_secs(30))
    }
}

impl FromStr for LeaseTime {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        parse_timeout("lease", text).map(Self)
    }
}

impl fmt::Display for LeaseTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}s", self.0.as_secs())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_is_an_interval_a_cron_expression_or_off() {
        let start: Time = "2027-01-02T03:00:00.5Z".parse().unwrap();
        for (text, next) in [
            ("90s", Some("2027-01-02T03:01:30.5Z")),
            ("1h 30min", Some("2027-01-02T04:30:00.5Z")),
            ("*/15 * * * *", Some("2027-01-02T03:15:00Z")),
            ("30 2 * * SUN", Some("2027-01-03T02:30:00Z")),
            ("@daily", Some("2027-01-03T00:00:00Z")),
            (&Schedule::nightly().to_string(), Some("2027-01-03T03:00:00Z")),
            (" OFF ", None),
        ] {
            let schedule: Schedule = text.parse().unwrap();
            assert_eq!(schedule.after(start), next.map(|next| next.parse().unwrap()), "{text}");
        }
    }

    #[test]
    fn an_unclear_or_impossible_schedule_is_refused() {
        for (text, why) in [
            ("5m", "minutes or months"),
            ("10", "no unit"),
            ("", "no unit"),
            ("0s", "zero"),
            ("nightly", "not a duration"),
            ("* * *", "not a cron expression"),
            ("61 * * * *", "not a cron expression"),
            ("*/0 * * * *", "not a cron expression"),
            ("é * * * é#", "not a cron expression"),
            ("0 0 30 2 *", "no time in the future"),
        ] {
            let error = text.parse::<Schedule>().unwrap_err().to_string();
            assert!(error.contains(why), "{text}: {error}");
        }
    }
}
