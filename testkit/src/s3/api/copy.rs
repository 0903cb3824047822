//! CopyObject and the ACLs that it resets. Google's and Azure's names for its headers work too.

use axum::http::HeaderMap;

use super::objects::{RESET_BY_A_COPY, has_etag, stored_headers};
use super::xml::Xml;
use super::{Error, Reply};
use crate::s3::bucket::Bucket;
use crate::s3::object::{Object, Timestamp};
use crate::s3::{Acls, Conditions, Quirks, Request, S3};

const LARGEST: u64 = 5 << 30;
const IF_MATCH: [&str; 3] =
    ["x-amz-copy-source-if-match", "x-goog-copy-source-if-match", "x-ms-source-if-match"];

pub fn copy(bucket: &mut Bucket, request: &Request, quirks: &Quirks) -> Result<Reply, Error> {
    let source = request.copy_source().unwrap_or_default();
    let source = source.strip_prefix(&format!("{}/", S3::BUCKET)).ok_or(Error(404, "NoSuchBucket"))?;
    let mut object = bucket.get(source).ok_or(Error::NO_SUCH_KEY)?.clone();
    check_conditions(bucket, request, &object, quirks.copy_conditions)?;
    let old = object.headers();
    let is_archived =
        old.get("x-amz-storage-class").is_some_and(|it| it == "GLACIER" || it == "DEEP_ARCHIVE");
    if is_archived && !old.contains_key("x-amz-restore") {
        return Err(Error(403, "InvalidObjectState"));
    }
    if object.size > LARGEST {
        return Err(Error(400, "InvalidRequest"));
    }
    object.is_public = asks_for_public(request, quirks)?;
    object.modified = Timestamp::new(bucket.now());
    object.set_headers(headers_of_copy(&old, request));
    let mut xml = Xml::new("CopyObjectResult");
    xml.value("LastModified", &object.modified.xml);
    xml.text("ETag", &format!("\"{}\"", object.etag));
    let version = bucket.put(request.key().into(), object);
    Ok(match request.header("x-ms-copy-source") {
        Some(_) => Reply::new(202).header("x-ms-copy-status", "success"),
        None => Reply::new(200).optional_header("x-amz-version-id", version).xml(xml),
    })
}

fn check_conditions(
    bucket: &Bucket,
    request: &Request,
    source: &Object,
    how: Conditions,
) -> Result<(), Error> {
    let etag = IF_MATCH.into_iter().find_map(|name| request.header(name));
    let if_absent = request.header("if-none-match") == Some("*")
        || request.header("x-goog-if-generation-match") == Some("0");
    let is_unmet = etag.is_some_and(|etag| !has_etag(source, etag))
        || (if_absent && bucket.get(request.key()).is_some());
    match how {
        Conditions::Honoured if is_unmet => Err(Error::PRECONDITION_FAILED),
        Conditions::Rejected | Conditions::RejectedByKey if if_absent || etag.is_some() => {
            Err(Error::NOT_IMPLEMENTED)
        }
        _ => Ok(()),
    }
}

fn headers_of_copy(old: &HeaderMap, request: &Request) -> HeaderMap {
    let new = stored_headers(&request.headers);
    if request.header("x-amz-metadata-directive") == Some("REPLACE") {
        return new;
    }
    let is_reset = |name: &str| RESET_BY_A_COPY.iter().any(|start| name.starts_with(start));
    let kept = old.iter().filter(|(name, _)| !is_reset(name.as_str()));
    let given = new.iter().filter(|(name, _)| is_reset(name.as_str()));
    kept.chain(given).map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub fn asks_for_public(request: &Request, quirks: &Quirks) -> Result<bool, Error> {
    match (request.header("x-amz-acl").or(request.header("x-goog-acl")), quirks.acls) {
        (Some(_), Acls::Disabled) => Err(Error::ACLS_DISABLED),
        (_, Acls::Unimplemented) => Ok(false),
        (None, acls) => Ok(acls == Acls::PublicByDefault),
        (Some(acl), _) => Ok(acl == "public-read"),
    }
}

pub fn acl(bucket: &Bucket, request: &Request, quirks: &Quirks) -> Result<Reply, Error> {
    let object = bucket.get(request.key()).ok_or(Error::NO_SUCH_KEY)?;
    let mut xml = Xml::new("AccessControlPolicy");
    xml.element("Owner", |xml| xml.text("ID", "owner"));
    xml.element("AccessControlList", |xml| {
        let mut grant = |field, grantee, permission| {
            xml.element("Grant", |xml| {
                xml.element("Grantee", |xml| xml.text(field, grantee));
                xml.text("Permission", permission);
            });
        };
        grant("ID", "owner", "FULL_CONTROL");
        if object.is_public && quirks.acls != Acls::Disabled {
            grant("URI", "http://acs.amazonaws.com/groups/global/AllUsers", "READ");
        }
    });
    Ok(Reply::new(200).xml(xml))
}

pub fn ownership(quirks: &Quirks) -> Reply {
    let ownership = if quirks.acls == Acls::Disabled { "BucketOwnerEnforced" } else { "ObjectWriter" };
    let mut xml = Xml::new("OwnershipControls");
    xml.element("Rule", |xml| xml.text("ObjectOwnership", ownership));
    Reply::new(200).xml(xml)
}
