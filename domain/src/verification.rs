//! What was seen of an object, and whether a later sighting is of the same bytes.

use serde::{Deserialize, Serialize};

use crate::{Digest, ObjectKey};

/// Evidence that an object exists.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verification {
    /// The object that was looked at.
    pub key: ObjectKey,
    /// In bytes.
    pub size: u64,
    /// `None` where the store gave none.
    pub etag: Option<String>,
    /// How it was looked at.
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
    /// Such as `image/jpeg`, told from the bytes.
    pub content_type: String,
    /// In pixels, after orientation.
    pub width: u32,
    /// In pixels, after orientation.
    pub height: u32,
    /// Of the bytes as stored.
    pub sha256: Digest,
}

/// How a fresh look at an object compares with its verification.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    /// Nothing shows a change.
    Same,
    /// Its size or its SHA-256 differs.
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

    /// Known where the bytes were read.
    pub fn sha256(&self) -> Option<Digest> {
        self.content.as_ref().map(|content| content.sha256)
    }
}
