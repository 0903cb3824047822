//! GetBucketVersioning and ListObjectVersions.

use super::xml::Xml;
use super::{Error, Reply, page_size, take_page, version_id};
use crate::s3::bucket::Bucket;
use crate::s3::object::VersionState;
use crate::s3::{Quirks, Request, Version};

pub fn status(bucket: &Bucket) -> Reply {
    let mut xml = Xml::new("VersioningConfiguration");
    if bucket.is_versioned() {
        xml.text("Status", "Enabled");
    }
    Reply::new(200).xml(xml)
}

pub fn list(bucket: &Bucket, request: &Request, quirks: &Quirks) -> Result<Reply, Error> {
    if request.query("delimiter").is_some() {
        return Err(Error::NOT_IMPLEMENTED);
    }
    let size = page_size(request, "max-keys", quirks)?;
    let key_marker = request.query("key-marker").unwrap_or_default();
    let id_marker = request.query("version-id-marker");
    let last_id = version_id(id_marker)?;
    let entries = bucket
        .all_keys_from(request.prefix().max(key_marker))
        .take_while(|key| key.starts_with(request.prefix()))
        .flat_map(|key| entries_of(bucket, key))
        .filter(|entry| entry.key > key_marker || Some(entry.version.id) < last_id);
    let (page, is_truncated) = take_page(entries, size);

    let mut xml = Xml::listing("ListVersionsResult", "Name", request);
    xml.key("KeyMarker", key_marker);
    xml.text("VersionIdMarker", id_marker.unwrap_or_default());
    if let Some(last) = page.last().filter(|_| is_truncated) {
        xml.key("NextKeyMarker", last.key);
        xml.value("NextVersionIdMarker", last.version.id);
    }
    xml.value("MaxKeys", size);
    xml.value("IsTruncated", is_truncated);
    for entry in &page {
        entry.describe(&mut xml);
    }
    Ok(Reply::new(200).xml(xml))
}

struct Entry<'a> {
    key: &'a str,
    version: Version,
    is_latest: bool,
}

fn entries_of<'a>(bucket: &Bucket, key: &'a str) -> impl Iterator<Item = Entry<'a>> {
    let versions = bucket.versions(key).into_iter().enumerate();
    versions.map(move |(age, version)| Entry { key, version, is_latest: age == 0 })
}

impl Entry<'_> {
    fn describe(&self, xml: &mut Xml) {
        let identify = |xml: &mut Xml| {
            xml.key("Key", self.key);
            xml.value("VersionId", self.version.id);
            xml.value("IsLatest", self.is_latest);
        };
        match &self.version.state {
            VersionState::Stored(object) => xml.element("Version", |xml| {
                identify(xml);
                xml.object_details(object);
            }),
            VersionState::DeleteMarker(modified) => xml.element("DeleteMarker", |xml| {
                identify(xml);
                xml.text("LastModified", &modified.xml);
            }),
        }
    }
}
