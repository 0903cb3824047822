//! Tells which S3 operation an HTTP request is.

use std::collections::HashMap;

use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use percent_encoding::percent_decode_str;

use super::api::DeleteList;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Put,
    /// CopyObject. The request's key is the destination.
    Copy,
    /// GetObjectAcl.
    GetAcl,
    /// GetBucketOwnershipControls.
    GetOwnership,
    Get,
    Head,
    Delete,
    /// DeleteObjects.
    BulkDelete,
    /// ListObjectsV2, or the older ListObjects.
    List,
    HeadBucket,
    /// Changes nothing; rclone sends it before an upload.
    CreateBucket,
    GetVersioning,
    ListVersions,
    ListUploads,
    AbortUpload,
    /// Anything else. It gets 501 NotImplemented.
    Unsupported,
}

/// A request, as a hook sees it.
#[derive(Debug)]
pub struct Request {
    pub op: Op,
    /// The key of an operation on one object, or all keys of a bulk delete.
    pub keys: Vec<String>,
    pub(super) bucket: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    /// Present in a well-formed bulk delete.
    pub(super) delete_list: Option<DeleteList>,
    query: HashMap<String, String>,
}

impl Request {
    /// The first of the keys, or "" if there are none.
    pub fn key(&self) -> &str {
        self.keys.first().map_or("", String::as_str)
    }

    /// The prefix of a listing, or "" if there is none.
    pub fn prefix(&self) -> &str {
        self.query("prefix").unwrap_or_default()
    }

    /// The key after which a listing was asked to start.
    pub fn offset(&self) -> Option<&str> {
        ["start-after", "marker", "key-marker"].into_iter().find_map(|name| self.query(name))
    }

    /// Whether this asks for a later page of a ListObjectsV2.
    pub fn is_continuation(&self) -> bool {
        self.query("continuation-token").is_some()
    }

    /// A decoded query parameter, unless it is absent or empty.
    pub fn query(&self, name: &str) -> Option<&str> {
        let value = self.query.get(name)?;
        (!value.is_empty()).then_some(value.as_str())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// What a copy is made of, as `bucket/key`.
    pub fn copy_source(&self) -> Option<String> {
        let azure = || self.header("x-ms-copy-source")?.splitn(4, '/').last();
        let source = self.header("x-amz-copy-source").or(self.header("x-goog-copy-source")).or_else(azure)?;
        // As on S3, a plus that is not escaped is a space.
        let path = source.split('?').next()?.trim_start_matches('/').replace('+', " ");
        Some(percent_decode_str(&path).decode_utf8_lossy().into())
    }

    pub(super) fn parse(head: Parts, body: Bytes) -> Self {
        let path = percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let path = path.strip_prefix('/').unwrap_or_default();
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        let query = head.uri.query().unwrap_or_default();
        let query = url::form_urlencoded::parse(query.as_bytes());
        let mut request = Self {
            op: Op::Unsupported,
            keys: Vec::from_iter((!key.is_empty()).then(|| key.to_owned())),
            bucket: bucket.to_owned(),
            headers: head.headers,
            body,
            delete_list: None,
            query: query.into_owned().collect(),
        };
        request.op = request.classify(&head.method);
        if request.op == Op::BulkDelete {
            request.delete_list = DeleteList::parse(&request.body);
            let lists = request.delete_list.iter();
            request.keys = lists.flat_map(DeleteList::keys).collect();
        }
        request
    }

    fn classify(&self, method: &Method) -> Op {
        if self.has_unsupported_header() {
            return Op::Unsupported;
        }
        let on_object = !self.keys.is_empty();
        match (method.as_str(), on_object, self.subresource()) {
            ("PUT", true, None) if self.copy_source().is_some() => Op::Copy,
            ("GET", true, Some("acl")) => Op::GetAcl,
            ("GET", false, Some("ownershipControls")) => Op::GetOwnership,
            ("PUT", true, None) => Op::Put,
            ("GET", true, None) => Op::Get,
            ("HEAD", true, None) => Op::Head,
            ("DELETE", true, None) => Op::Delete,
            ("DELETE", true, Some("uploadId")) => Op::AbortUpload,
            ("PUT", false, None) => Op::CreateBucket,
            ("HEAD", false, None) => Op::HeadBucket,
            ("GET", false, None) => Op::List,
            ("GET", false, Some("versioning")) => Op::GetVersioning,
            ("GET", false, Some("versions")) => Op::ListVersions,
            ("GET", false, Some("uploads")) => Op::ListUploads,
            ("POST", false, Some("delete")) => Op::BulkDelete,
            _ => Op::Unsupported,
        }
    }

    /// Names the unsupported ones too, so that they are not taken for a plain GET or PUT.
    fn subresource(&self) -> Option<&'static str> {
        "delete uploadId uploads versioning versions \
         acl attributes cors lifecycle location object-lock ownershipControls policy retention tagging"
            .split(' ')
            .find(|name| self.query.contains_key(*name))
    }

    /// An `aws-chunked` upload, taken for a plain PUT, would store the wrong bytes.
    fn has_unsupported_header(&self) -> bool {
        self.headers.contains_key("x-amz-decoded-content-length")
    }
}
