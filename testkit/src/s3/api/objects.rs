//! PutObject, GetObject and HeadObject.

use std::ops::Range;

use axum::http::HeaderMap;
use axum::http::header::{CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, ETAG, LAST_MODIFIED};

use super::{Error, Reply, http_date, version_id};
use crate::s3::bucket::Bucket;
use crate::s3::object::Object;
use crate::s3::{Op, Quirks, Request};

/// How the names start of the headers that are stored with an object.
const KEPT_BY_A_COPY: [&str; 8] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "expires",
    "x-amz-meta-",
    "x-goog-meta-",
];
pub const RESET_BY_A_COPY: [&str; 7] = [
    "x-amz-restore",
    "x-amz-server-side-encryption",
    "x-amz-storage-class",
    "x-amz-website-redirect-location",
    "x-goog-encryption-kms-key-name",
    "x-goog-storage-class",
    "x-ms-access-tier",
];

pub fn put(bucket: &mut Bucket, request: &Request, quirks: &Quirks) -> Result<Reply, Error> {
    let existing = bucket.get(request.key());
    if let Some(wanted) = request.header("if-match")
        && !has_etag(existing.ok_or(Error::NO_SUCH_KEY)?, wanted)
    {
        return Err(Error::PRECONDITION_FAILED);
    }
    if request.header("if-none-match").is_some() && existing.is_some() {
        return Err(Error::PRECONDITION_FAILED);
    }
    let mut object = Object::new(request.body.clone(), stored_headers(&request.headers), bucket.now());
    object.is_public = super::copy::asks_for_public(request, quirks)?;
    let reply = Reply::new(200).header(ETAG, quoted_etag(&object));
    let version = bucket.put(request.key().into(), object);
    Ok(reply.optional_header("x-amz-version-id", version))
}

pub fn get(bucket: &Bucket, request: &Request) -> Result<Reply, Error> {
    let mut versions = bucket.versions(request.key()).into_iter();
    let (version, if_marker) = match version_id(request.query("versionId"))? {
        Some(id) => {
            let version = versions.find(|version| version.id == id);
            let version = version.ok_or(Error(404, "NoSuchVersion"))?;
            (version, Error(405, "MethodNotAllowed"))
        }
        None => (versions.next().ok_or(Error::NO_SUCH_KEY)?, Error::NO_SUCH_KEY),
    };
    let reply = match version.object() {
        Some(object) => read(object, request)?,
        None => Reply::from(if_marker).header("x-amz-delete-marker", true),
    };
    let id = bucket.is_versioned().then_some(version.id);
    Ok(reply.optional_header("x-amz-version-id", id))
}

fn read(object: &Object, request: &Request) -> Result<Reply, Error> {
    let matches = |header| request.header(header).map(|etags| has_etag(object, etags));
    if matches("if-match") == Some(false) {
        return Err(Error::PRECONDITION_FAILED);
    }
    if matches("if-none-match") == Some(true) {
        return Ok(Reply::new(304).header(ETAG, quoted_etag(object)));
    }
    let size = object.size as usize;
    let asked = request.header("range");
    let (range, mut reply) = match asked.and_then(|asked| parse_range(asked, size)) {
        None => (0..size, Reply::new(200)),
        Some(range) if range.is_empty() => return Err(Error(416, "InvalidRange")),
        Some(range) => {
            let position = format!("bytes {}-{}/{size}", range.start, range.end - 1);
            (range, Reply::new(206).header(CONTENT_RANGE, position))
        }
    };
    reply = reply
        .header(CONTENT_LENGTH, range.len())
        .header(CONTENT_TYPE, "binary/octet-stream")
        .header(ETAG, quoted_etag(object))
        .header(LAST_MODIFIED, http_date(object.modified.time));
    reply.0.headers_mut().extend(object.headers());
    Ok(match request.op {
        Op::Head => reply,
        _ => reply.body(object.bytes().slice(range)),
    })
}

/// `None` for a header that cannot be parsed, which S3 ignores.
fn parse_range(header: &str, size: usize) -> Option<Range<usize>> {
    Some(match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", length) => size.saturating_sub(length.parse().ok()?)..size,
        (first, "") => first.parse().ok()?..size,
        (first, last) => first.parse().ok()?..size.min(last.parse::<usize>().ok()?.saturating_add(1)),
    })
}

pub fn stored_headers(headers: &HeaderMap) -> HeaderMap {
    let is_stored =
        |name: &str| KEPT_BY_A_COPY.iter().chain(&RESET_BY_A_COPY).any(|start| name.starts_with(start));
    headers
        .iter()
        .filter(|(name, _)| is_stored(name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

pub fn has_etag(object: &Object, etags: &str) -> bool {
    let mut etags = etags.split(',').map(|etag| etag.trim().trim_matches('"'));
    etags.any(|etag| etag == "*" || etag == &*object.etag)
}

fn quoted_etag(object: &Object) -> String {
    format!("\"{}\"", object.etag)
}
