//! How values read on a page. These are methods, so that templates can call them on anything.

use std::fmt::Display;

use indicatif::{DecimalBytes, HumanCount};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Outcome, Run, Time};

pub(super) trait Amount {
    fn counted(&self) -> HumanCount;
    fn sized(&self) -> DecimalBytes;
}

impl Amount for u64 {
    fn counted(&self) -> HumanCount {
        HumanCount(*self)
    }

    fn sized(&self) -> DecimalBytes {
        DecimalBytes(*self)
    }
}

pub(super) trait Instant {
    fn shown(&self) -> String;
}

impl Instant for Time {
    fn shown(&self) -> String {
        self.format("%-d %b %Y, %T UTC").to_string()
    }
}

pub(super) trait Address {
    /// As the value of a query parameter.
    fn in_url(&self) -> String;
}

impl<T: Display + ?Sized> Address for T {
    fn in_url(&self) -> String {
        utf8_percent_encode(&self.to_string(), NON_ALPHANUMERIC).to_string()
    }
}

pub(super) trait Sentence {
    /// Messages are written to follow `error: `.
    fn sentence(&self) -> String;
}

impl Sentence for str {
    fn sentence(&self) -> String {
        let mut letters = self.trim_end_matches('.').chars();
        letters
            .next()
            .into_iter()
            .map(|first| first.to_ascii_uppercase())
            .chain(letters)
            .chain(['.'])
            .collect()
    }
}

pub(super) trait Summary {
    /// The class that colours it.
    fn tone(&self) -> &'static str;
    fn duration(&self) -> String;
}

impl Summary for Run {
    fn tone(&self) -> &'static str {
        match self.outcome {
            Outcome::Done => "good",
            Outcome::Unfinished => "plain",
            Outcome::Attention | Outcome::Interrupted => "warn",
            Outcome::Refused | Outcome::Failed => "bad",
        }
    }

    fn duration(&self) -> String {
        self.finished_at
            .map_or_else(String::new, |end| format!("{:.2} s", (end - self.started_at).as_seconds_f64()))
    }
}
