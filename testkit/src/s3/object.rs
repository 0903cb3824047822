use std::sync::{Arc, LazyLock};

use axum::http::HeaderMap;
use bytes::Bytes;
use chrono::{DateTime, SecondsFormat, Utc};
use md5::{Digest, Md5};

/// A time with its XML spelling, made once and shared so that listings format nothing.
#[derive(Debug)]
pub struct Timestamp {
    pub time: DateTime<Utc>,
    pub xml: String,
}

impl Timestamp {
    pub fn new(time: DateTime<Utc>) -> Arc<Self> {
        let xml = time.to_rfc3339_opts(SecondsFormat::Millis, true);
        Arc::new(Self { time, xml })
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub size: u64,
    pub modified: Arc<Timestamp>,
    /// Without its quotes.
    pub etag: Arc<str>,
    /// Whether its ACL lets anyone read it.
    pub is_public: bool,
    content: Option<Arc<Content>>,
}

#[derive(Debug)]
struct Content {
    bytes: Bytes,
    headers: HeaderMap,
}

impl Object {
    pub fn new(bytes: Bytes, headers: HeaderMap, modified: DateTime<Utc>) -> Self {
        Self {
            size: bytes.len() as u64,
            modified: Timestamp::new(modified),
            etag: etag_of(&bytes),
            is_public: false,
            content: Some(Arc::new(Content { bytes, headers })),
        }
    }

    pub fn bytes(&self) -> Bytes {
        match &self.content {
            Some(content) => content.bytes.clone(),
            None => vec![0; self.size as usize].into(),
        }
    }

    pub fn headers(&self) -> HeaderMap {
        let content = self.content.as_ref();
        content.map_or_else(HeaderMap::new, |content| content.headers.clone())
    }

    pub fn set_headers(&mut self, headers: HeaderMap) {
        if headers != self.headers() {
            self.content = Some(Arc::new(Content { bytes: self.bytes(), headers }));
        }
    }

    pub fn change_etag(&mut self) {
        self.etag = etag_of(self.etag.as_bytes());
    }
}

fn etag_of(bytes: &[u8]) -> Arc<str> {
    hex::encode(Md5::digest(bytes)).into()
}

/// An object without a body, for [`S3::plant`](super::S3::plant).
#[derive(Clone, Debug)]
pub struct Planted {
    key: Box<str>,
    size: u64,
    etag: Arc<str>,
}

impl Planted {
    /// All planted objects share one ETag, unless they are given their own.
    pub fn new(key: impl Into<Box<str>>, size: u64) -> Self {
        static SHARED_ETAG: LazyLock<Arc<str>> = LazyLock::new(|| etag_of(b"planted"));
        Self { key: key.into(), size, etag: SHARED_ETAG.clone() }
    }

    /// The quotes around `etag` are optional.
    pub fn with_etag(self, etag: &str) -> Self {
        let etag = etag.trim_matches('"').into();
        Self { etag, ..self }
    }

    pub(super) fn into_object(self, modified: Arc<Timestamp>) -> (Box<str>, Object) {
        let object = Object { size: self.size, modified, etag: self.etag, is_public: false, content: None };
        (self.key, object)
    }
}

/// Grows with time. The default is the version that S3 calls `null`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct VersionId(pub u64);

impl VersionId {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "null" => Some(Self::default()),
            _ => text.strip_prefix('v')?.parse().ok().map(Self),
        }
    }
}

impl std::fmt::Display for VersionId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            0 => formatter.write_str("null"),
            number => write!(formatter, "v{number}"),
        }
    }
}

/// One version of a key, or a delete marker.
#[derive(Clone, Debug)]
pub struct Version {
    pub(super) id: VersionId,
    pub(super) state: VersionState,
}

#[derive(Clone, Debug)]
pub enum VersionState {
    Stored(Object),
    DeleteMarker(Arc<Timestamp>),
}

impl Version {
    pub fn id(&self) -> String {
        self.id.to_string()
    }

    pub fn is_delete_marker(&self) -> bool {
        self.object().is_none()
    }

    /// `None` for a delete marker.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        self.object().map(|object| object.bytes().into())
    }

    pub(super) fn object(&self) -> Option<&Object> {
        match &self.state {
            VersionState::Stored(object) => Some(object),
            VersionState::DeleteMarker(_) => None,
        }
    }

    pub(super) fn null(object: &Object) -> Self {
        Self { id: VersionId::default(), state: VersionState::Stored(object.clone()) }
    }
}
