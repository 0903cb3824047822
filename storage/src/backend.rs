//! What each kind of store provides for cleanup.

use std::sync::Arc;

use async_trait::async_trait;
use blobtend_domain::{ObjectKey, Time};
use futures::stream::BoxStream;
use object_store::ObjectStore;
use serde::{Deserialize, Serialize};

use crate::copy::{Order, Original, Step};
use crate::error::Result;
use crate::proof::Deadline;
use crate::s3::S3;
use crate::sign::UrlSigner;

/// An entry of a listing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Listed {
    /// Exactly as stored, so not always a valid key.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// `None` where the store gives no believable date.
    #[serde(with = "chrono::serde::ts_microseconds_option")]
    pub modified: Option<Time>,
    /// Without its quotes.
    pub etag: Option<String>,
    /// False for a link or a device in a directory.
    pub is_regular: bool,
}

/// An object to remove.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// Its name.
    pub key: ObjectKey,
    /// Without its quotes. A store that honours conditions keeps an object that has another.
    pub etag: Option<String>,
}

impl From<ObjectKey> for Target {
    /// Whatever the key holds.
    fn from(key: ObjectKey) -> Self {
        Self { key, etag: None }
    }
}

impl Target {
    pub(crate) fn condition(&self) -> Option<&str> {
        condition(self.etag.as_deref())
    }
}

/// The ETag, if a request can name it. A weak one, `W/"…"`, would never match.
pub(crate) fn condition(etag: Option<&str>) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && byte != b'"';
    etag.filter(|etag| !etag.is_empty() && etag.bytes().all(is_plain))
}

/// What the store said about removing one key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Removal {
    /// The key and its bytes are gone.
    Removed,
    /// The key is gone, and the store still keeps its bytes, as a version or soft-deleted.
    Hidden,
    /// There was nothing to remove.
    Absent,
    /// The object no longer has the target's ETag, and was kept.
    Changed,
    /// The proof expired before the request, or a repeat of it, was sent. Ask again with a new one.
    Unsent,
    /// The store is overloaded, which is no fault of this key.
    Throttled,
    /// The store refused, for this reason.
    Failed(String),
}

impl Removal {
    pub(crate) fn gone(bytes_are_kept: bool) -> Self {
        if bytes_are_kept { Self::Hidden } else { Self::Removed }
    }

    pub(crate) fn is_gone(&self) -> bool {
        matches!(self, Self::Removed | Self::Hidden | Self::Absent)
    }
}

/// One store, twice: for single objects, and for cleanup.
pub(crate) type Opened = (Arc<dyn ObjectStore>, Arc<dyn Backend>);

pub(crate) type Pages = BoxStream<'static, Result<Vec<Listed>>>;

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// Lists everything in a folder, in any order. `after` is only given if [`Self::takes_offset`].
    fn list(&self, folder: &str, after: Option<&str>) -> Pages;

    /// Whether a listing can start at a name without reading what comes before it.
    fn takes_offset(&self) -> bool;

    /// Answers for each key, in order. An error is the whole store's, and says nothing of any key.
    async fn remove(&self, targets: &[&Target], deadline: Deadline) -> Result<Vec<Removal>>;

    /// Succeeds only once the copy was seen to be whole.
    async fn copy(&self, order: Order) -> Step<Original>;

    fn copies_at_once(&self) -> usize;

    /// Whether every removal of a missing object is answered [`Removal::Absent`].
    fn tells_absence(&self) -> bool;

    /// The store's own clock, if known.
    fn now(&self) -> Option<Time>;

    /// How many answers so far were 429 or 503, where that can be seen.
    fn times_throttled(&self) -> u64 {
        0
    }

    /// Present if the credentials in use can sign a URL.
    fn url_signer(&self) -> Option<&dyn UrlSigner> {
        None
    }

    /// Present if old versions and multipart uploads can be reached in S3's way.
    fn as_s3(&self) -> Option<&S3> {
        None
    }
}

/// Stores and clients put the year 1970 where they have no date, which would make anything old.
pub(crate) fn believable(modified: Time) -> Option<Time> {
    (modified.timestamp() >= 365 * 24 * 60 * 60).then_some(modified)
}

/// An ETag as both listings and headers give it: without its quotes.
pub(crate) fn plain_etag(etag: &str) -> Option<String> {
    let plain = etag.trim_matches('"');
    (!plain.is_empty() && !plain.bytes().any(|byte| byte.is_ascii_control())).then(|| plain.to_owned())
}
