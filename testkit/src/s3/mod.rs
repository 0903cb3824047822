//! An in-memory S3 server, and the handle through which a test fills, reads and breaks it.

mod api;
mod bucket;
mod fault;
mod gcs;
mod object;
mod quirks;
mod request;
mod server;

use std::sync::{Arc, MutexGuard};

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};

use crate::aws_env::aws_env;
use bucket::Bucket;
pub use fault::{Action, Gate};
pub use gcs::Gcs;
use object::{Object, Timestamp};
pub use object::{Planted, Version};
pub use quirks::{Acls, Conditions, Order, Quirks};
pub use request::{Op, Request};
use server::{Server, Shared};

/// An S3 server on a free loopback port, with one bucket and path-style addresses. It checks no
/// signatures, runs on a thread of its own, and stops when dropped.
///
/// The methods here reach the bucket directly: they are not counted, delayed or intercepted.
pub struct S3 {
    shared: Arc<Shared>,
    server: Server,
}

/// Starting and addressing.
impl S3 {
    pub const BUCKET: &str = "bucket";
    /// The secret in [`env`](Self::env), for tests that look for leaks.
    pub const SECRET_KEY: &str = "dummy-s3-secret";

    pub fn start() -> Self {
        Self::start_with(Shared::default())
    }

    fn start_with(shared: Shared) -> Self {
        let shared = Arc::new(shared);
        let server = Server::start(shared.clone());
        Self { shared, server }
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.server.address())
    }

    pub fn url(&self) -> String {
        format!("s3://{}", Self::BUCKET)
    }

    /// The `AWS_*` variables that point a client at this server.
    pub fn env(&self) -> Vec<(String, String)> {
        aws_env(&self.endpoint(), "dummy-s3-key", Self::SECRET_KEY)
    }

    fn bucket(&self) -> MutexGuard<'_, Bucket> {
        self.shared.bucket.lock().unwrap()
    }
}

/// The bucket's contents.
impl S3 {
    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        let now = self.bucket().now();
        self.put_at(key, bytes, now);
    }

    pub fn put_at(&self, key: &str, bytes: impl AsRef<[u8]>, modified: DateTime<Utc>) {
        let bytes = Bytes::copy_from_slice(bytes.as_ref());
        let object = Object::new(bytes, Default::default(), modified);
        self.bucket().put(key.into(), object);
    }

    /// Adds objects that have a size but take no memory for it. They read as zeros.
    pub fn plant(&self, objects: impl IntoIterator<Item = Planted>, modified: DateTime<Utc>) {
        let modified = Timestamp::new(modified);
        for planted in objects {
            let (key, object) = planted.into_object(modified.clone());
            self.bucket().put(key, object);
        }
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.bucket().get(key).map(|object| object.bytes().into())
    }

    /// A header that was stored with the object, such as `content-type` or `cache-control`.
    pub fn header(&self, key: &str, name: &str) -> Option<String> {
        let headers = self.bucket().get(key)?.headers();
        Some(headers.get(name)?.to_str().unwrap().to_owned())
    }

    /// Stores a header with an object that exists, as if it had been put with it.
    pub fn set_header(&self, key: &str, name: &'static str, value: &str) {
        self.bucket().edit(key, |object| {
            let mut headers = object.headers();
            headers.insert(name, value.parse().unwrap());
            object.set_headers(headers);
        });
    }

    /// Gives an object that exists a public-read ACL.
    pub fn make_public(&self, key: &str) {
        self.bucket().edit(key, |object| object.is_public = true);
    }

    /// Whether the object exists, and its ACL lets anyone read it.
    pub fn is_public(&self, key: &str) -> bool {
        self.bucket().get(key).is_some_and(|object| object.is_public)
    }

    /// Deletes as another client would, so a versioned bucket gains a delete marker.
    pub fn remove(&self, key: &str) {
        self.bucket().delete(key, None);
    }

    /// The keys that a listing shows, in byte order.
    pub fn keys(&self) -> Vec<String> {
        let bucket = self.bucket();
        bucket.objects_from("").map(|(key, _)| key.into()).collect()
    }

    /// The versions and delete markers of `key`, newest first.
    pub fn versions(&self, key: &str) -> Vec<Version> {
        self.bucket().versions(key)
    }

    pub fn set_modified(&self, key: &str, modified: DateTime<Utc>) {
        let modified = Timestamp::new(modified);
        self.bucket().edit(key, |object| object.modified = modified);
    }

    /// Gives the object a new ETag, and leaves its bytes and date.
    pub fn change_etag(&self, key: &str) {
        self.bucket().edit(key, Object::change_etag);
    }

    /// Objects that exist already become the version `null`.
    pub fn enable_versioning(&self) {
        self.bucket().enable_versioning();
    }

    /// Adds an unfinished multipart upload, and returns its id.
    pub fn start_multipart(&self, key: &str, initiated: DateTime<Utc>) -> String {
        self.bucket().start_upload(key, initiated)
    }

    /// The key of each unfinished multipart upload, in byte order.
    pub fn multipart_keys(&self) -> Vec<String> {
        let bucket = self.bucket();
        bucket.uploads.keys().map(|(key, _)| key.clone()).collect()
    }
}

/// The server's behaviour.
impl S3 {
    /// Moves the `Date` header, and the `Last-Modified` of objects that are put from now on.
    pub fn set_clock_offset(&self, offset: TimeDelta) {
        self.bucket().clock_offset = offset;
    }

    /// Refuses deletes of `key` with AccessDenied: inside a 200 in bulk, and as a 403 singly.
    pub fn deny_delete(&self, key: &str) {
        self.bucket().undeletable.insert(key.into());
    }

    pub fn allow_delete(&self, key: &str) {
        self.bucket().undeletable.remove(key);
    }

    pub fn set_quirks(&self, quirks: Quirks) {
        *self.shared.quirks.lock().unwrap() = Arc::new(quirks);
    }

    /// Lets `hook` decide the fate of each request from now on, in place of any earlier hook.
    /// It runs on the server's only thread, so it must not block: a [`Gate`] does the waiting.
    pub fn intercept(&self, hook: impl FnMut(&Request) -> Action + Send + 'static) {
        *self.shared.hook.lock().unwrap() = Some(Box::new(hook));
    }

    pub fn stop_intercepting(&self) {
        *self.shared.hook.lock().unwrap() = None;
    }

    /// How many requests for `op` have arrived, whatever became of them.
    pub fn count(&self, op: Op) -> usize {
        let counts = self.shared.counts.lock().unwrap();
        counts.get(&op).copied().unwrap_or(0)
    }

    pub fn reset_counts(&self) {
        self.shared.counts.lock().unwrap().clear();
    }
}
