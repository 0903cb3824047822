//! What was seen of an object, and whether a later sighting is of the same bytes.

use serde::{Deserialize, Serialize};

use crate::{Digest, ObjectKey};

/// Evidence that an object exists.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verification {
    pub key: ObjectKey,
    pub size: u64,
    pub etag: Option<String>,
    pub check: Check,
    /// Present where the bytes were read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
}

/// How an object was verified.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// It was in a listing.
    Listing,
    /// The store answered a HEAD for it.
    Head,
    /// It was read back whole.
    Read,
}

/// What an image's bytes are.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub content_type: String,
    pub width: u32,
    pub height: u32,
    pub sha256: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    Same,
    Changed,
    /// Only the ETag differs, as it does after a store is copied. The SHA-256 will tell.
    ReadToTell,
}

impl Verification {
    /// Compares what was verified with a later sighting, which has a SHA-256 if it was read.
    pub fn compare(&self, size: u64, etag: Option<&str>, sha256: Option<Digest>) -> Likeness {
        if size != self.size {
            return Likeness::Changed;
        }
        match (self.sha256(), sha256) {
            (Some(then), Some(now)) if then != now => Likeness::Changed,
            (Some(_), None) if etag != self.etag.as_deref() => Likeness::ReadToTell,
            _ => Likeness::Same,
        }
    }

    pub fn sha256(&self) -> Option<Digest> {
        self.content.as_ref().map(|content| content.sha256)
    }
}
