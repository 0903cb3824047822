//! A point in the log's past, as a person writes it.

use std::{fmt, str::FromStr};

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta};

use crate::{Invalid, Time, serde_as_text};

/// Says that a number is a position, even if it looks like a date.
const POSITION: &str = "position:";
/// As seconds since 1970, this is in 2001.
const LIKE_A_UNIX_TIME: u64 = 1_000_000_000;

/// A date, a time with a zone, or a position. Text that could mean two things is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// A day in UTC.
    Date(NaiveDate),
    /// An instant.
    Time(Time),
    /// That of an event in the log.
    Position(u64),
}

impl Moment {
    /// The first microsecond that it covers, unless it is a position.
    pub fn start(self) -> Option<Time> {
        match self {
            Self::Date(date) => Some(date.and_time(NaiveTime::MIN).and_utc()),
            Self::Time(time) => whole_micros(time.checked_add_signed(TimeDelta::nanoseconds(999))?),
            Self::Position(_) => None,
        }
    }

    /// The last microsecond that it covers, unless it is a position.
    pub fn end(self) -> Option<Time> {
        match self {
            Self::Date(date) => Some(date.and_hms_micro_opt(23, 59, 59, 999_999)?.and_utc()),
            Self::Time(time) => whole_micros(time),
            Self::Position(_) => None,
        }
    }

    /// `None` for a date or a time.
    pub fn position(self) -> Option<u64> {
        match self {
            Self::Position(position) => Some(position),
            _ => None,
        }
    }

    /// Its [`end`](Self::end), spelt so that no reader can take it for another day.
    pub fn in_words(self) -> String {
        match self {
            Self::Date(date) => format!("the end of {}, UTC", date.format("%-d %B %Y")),
            Self::Time(time) => time.format("%-d %B %Y at %T%.f UTC").to_string(),
            Self::Position(position) => format!("position {position}"),
        }
    }
}

fn whole_micros(time: Time) -> Option<Time> {
    Time::from_timestamp_micros(time.timestamp_micros())
}

impl FromStr for Moment {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim().to_ascii_lowercase();
        let named = text.strip_prefix(POSITION);
        let digits = named.unwrap_or(&text);
        if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return match (digits.parse(), other_reading(digits).filter(|_| named.is_none())) {
                (Ok(position), None) => Ok(Self::Position(position)),
                (Ok(_), Some(other)) => Err(refuse(format!(
                    "{digits} could be a position or {other}, or {POSITION}{digits} for the position"
                ))),
                (Err(_), _) => Err(refuse("is a number too large to be a position")),
            };
        }
        let (date, clock) = text.split_once(['t', ' ']).unwrap_or((&text, ""));
        let date = read_date(date)?;
        match clock.trim() {
            "" | "utc" => Ok(Self::Date(date)),
            clock => read_time(date, clock).map(Self::Time),
        }
    }
}

fn refuse(why: impl Into<String>) -> Invalid {
    Invalid::new("time", why)
}

/// What else a bare number may mean, and how to write that.
fn other_reading(digits: &str) -> Option<String> {
    let is_date = |order| {
        NaiveDate::parse_from_str(digits, order).is_ok_and(|date| (1990..2100).contains(&date.year()))
    };
    if digits.len() == 8 && ["%Y%m%d", "%d%m%Y", "%m%d%Y"].into_iter().any(is_date)
        || digits.len() > 1 && digits.starts_with('0')
    {
        Some("a date; write a date as 2027-03-03".to_owned())
    } else if digits.parse::<u64>().is_ok_and(|number| number >= LIKE_A_UNIX_TIME) {
        Some("a Unix time; write a time as 2027-03-03T14:30:00Z".to_owned())
    } else {
        None
    }
}

fn read_date(text: &str) -> Result<NaiveDate, Invalid> {
    let parts: Vec<_> = text.split(['-', '/', '.']).collect();
    let are_numbers = parts.iter().all(|part| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit()));
    match parts[..] {
        [year, _, _] if are_numbers && year.len() == 4 && !text.contains(['/', '.']) => {
            NaiveDate::parse_from_str(text, "%F").map_err(|_| refuse("names a day that no calendar has"))
        }
        [_, _, _] if are_numbers => Err(refuse(
            "could have its day and month in either order; write the year, month and day, as in 2027-03-04",
        )),
        _ => Err(refuse(
            "must be a date (2027-03-03), a time with a zone (2027-03-03T14:30:00+01:00) or a position (1234)",
        )),
    }
}

fn read_time(date: NaiveDate, text: &str) -> Result<Time, Invalid> {
    let (clock, zone) =
        text.split_at(text.find(|c| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(text.len()));
    let clock = ["%T%.f", "%R"].into_iter().find_map(|form| NaiveTime::parse_from_str(clock, form).ok());
    let clock = clock.ok_or_else(|| refuse("has no time of day such as 14:30 or 14:30:05 after its date"))?;
    let local = NaiveDateTime::new(date, clock).format("%FT%T%.f");
    let offset = match zone.trim_start() {
        "" => {
            return Err(refuse(format!(
                "has no zone, so it could be any of several instants; write {local}Z for UTC, or end it with \
                 an offset such as +01:00"
            )));
        }
        "z" | "utc" | "gmt" => "+00:00".to_owned(),
        // In a URL's query, a plus sign reads as a space.
        digits if digits.starts_with(|c: char| c.is_ascii_digit()) => format!("+{digits}"),
        offset => offset.to_owned(),
    };
    let time = DateTime::parse_from_str(&format!("{local}{offset}"), "%FT%T%.f%#z");
    time.map(|time| time.to_utc())
        .map_err(|_| refuse("has a zone other than Z, UTC or an offset such as +01:00"))
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Date(date) => date.fmt(f),
            Self::Time(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Self::Position(position) if other_reading(&position.to_string()).is_some() => {
                write!(f, "{POSITION}{position}")
            }
            Self::Position(position) => position.fmt(f),
        }
    }
}

serde_as_text!(Moment);
