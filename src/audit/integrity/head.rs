//! A short value that stands for the whole log up to a position.

use std::fmt;
use std::str::FromStr;

use blobtend_domain::{Digest, Invalid, serde_as_text};

use crate::Result;

/// A position and the chain's value there, written `POSITION:HASH`. It stands for every event up
/// to that position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ChainHead {
    /// That of the last event that it covers.
    pub position: u64,
    /// Every hash up to there, folded in order.
    pub chain: Digest,
}

impl fmt::Display for ChainHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.position, self.chain)
    }
}

impl FromStr for ChainHead {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let read = |(position, chain): (&str, &str)| {
            Some(Self { position: position.parse().ok()?, chain: chain.parse().ok()? })
        };
        text.trim().split_once(':').and_then(read).ok_or_else(|| {
            Invalid::new("head", "is not a position, a colon and 64 hex digits, as `audit export` prints it")
        })
    }
}

serde_as_text!(ChainHead);
