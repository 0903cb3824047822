//! DeleteObject and DeleteObjects.

use serde::Deserialize;

use super::objects::has_etag;
use super::xml::Xml;
use super::{Error, Reply, version_id};
use crate::s3::bucket::Bucket;
use crate::s3::object::VersionId;
use crate::s3::{Conditions, Request};

const MAX_KEYS: usize = 1000;

/// The body of a DeleteObjects request.
#[derive(Debug, Deserialize)]
pub struct DeleteList {
    #[serde(rename = "Object")]
    targets: Vec<Target>,
    #[serde(rename = "Quiet", default)]
    quiet: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Target {
    key: String,
    version_id: Option<String>,
    #[serde(rename = "ETag")]
    etag: Option<String>,
}

impl DeleteList {
    pub fn parse(body: &[u8]) -> Option<Self> {
        let body = str::from_utf8(body).ok().filter(|body| !body.contains(['\u{fffe}', '\u{ffff}']))?;
        quick_xml::de::from_str(body).ok()
    }

    pub fn keys(&self) -> impl Iterator<Item = String> {
        self.targets.iter().map(|target| target.key.clone())
    }
}

pub fn one(bucket: &mut Bucket, request: &Request, conditions: Conditions) -> Result<Reply, Error> {
    let version = request.query("versionId");
    check_condition(bucket, request.key(), request.header("if-match"), conditions)?;
    let marker = delete(bucket, request.key(), version)?;
    Ok(Reply::new(204)
        .optional_header("x-amz-version-id", version)
        .optional_header("x-amz-version-id", marker)
        .optional_header("x-amz-delete-marker", marker.map(|_| true)))
}

pub fn many(bucket: &mut Bucket, request: &Request, conditions: Conditions) -> Result<Reply, Error> {
    let list = request.delete_list.as_ref();
    let list = list.filter(|list| list.targets.len() <= MAX_KEYS);
    let has_etags = |list: &DeleteList| list.targets.iter().any(|target| target.etag.is_some());
    let list = list.filter(|list| conditions != Conditions::Rejected || !has_etags(list));
    let list = list.ok_or(Error(400, "MalformedXML"))?;
    let mut xml = Xml::new("DeleteResult");
    for target in &list.targets {
        let checked = check_condition(bucket, &target.key, target.etag.as_deref(), conditions);
        match checked.and_then(|()| delete(bucket, &target.key, target.version_id.as_deref())) {
            Ok(_) if list.quiet => {}
            Ok(marker) => xml.element("Deleted", |xml| {
                target.describe(xml);
                if let Some(id) = marker {
                    xml.value("DeleteMarker", true);
                    xml.value("DeleteMarkerVersionId", id);
                }
            }),
            Err(error) => xml.element("Error", |xml| {
                target.describe(xml);
                error.describe(xml);
            }),
        }
    }
    Ok(Reply::new(200).xml(xml))
}

fn check_condition(
    bucket: &Bucket,
    key: &str,
    etag: Option<&str>,
    conditions: Conditions,
) -> Result<(), Error> {
    match (etag, conditions) {
        (None, _) | (_, Conditions::Ignored) => Ok(()),
        (_, Conditions::Rejected | Conditions::RejectedByKey) => Err(Error::NOT_IMPLEMENTED),
        (Some(etag), Conditions::Honoured) => {
            let object = bucket.get(key).ok_or(Error::NO_SUCH_KEY)?;
            has_etag(object, etag).then_some(()).ok_or(Error::PRECONDITION_FAILED)
        }
    }
}

/// Returns the id of the delete marker that this added or removed, if any.
fn delete(bucket: &mut Bucket, key: &str, version: Option<&str>) -> Result<Option<VersionId>, Error> {
    if bucket.undeletable.contains(key) {
        return Err(Error(403, "AccessDenied"));
    }
    Ok(bucket.delete(key, version_id(version)?))
}

impl Target {
    fn describe(&self, xml: &mut Xml) {
        xml.text("Key", &self.key);
        if let Some(id) = &self.version_id {
            xml.text("VersionId", id);
        }
    }
}
