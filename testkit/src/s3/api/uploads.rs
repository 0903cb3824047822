//! ListMultipartUploads and AbortMultipartUpload.

use super::xml::Xml;
use super::{Error, Reply, page_size, take_page};
use crate::s3::bucket::Bucket;
use crate::s3::{Quirks, Request};

pub fn list(bucket: &Bucket, request: &Request, quirks: &Quirks) -> Result<Reply, Error> {
    if request.query("delimiter").is_some() {
        return Err(Error::NOT_IMPLEMENTED);
    }
    let size = page_size(request, "max-uploads", quirks)?;
    let key_marker = request.query("key-marker").unwrap_or_default();
    let id_marker = request.query("upload-id-marker");
    let is_past_markers = |key: &str, id: &str| match id_marker {
        Some(id_marker) => (key, id) > (key_marker, id_marker),
        None => key > key_marker,
    };
    let uploads = bucket.uploads.iter();
    let uploads =
        uploads.filter(|((key, id), _)| key.starts_with(request.prefix()) && is_past_markers(key, id));
    let (page, is_truncated) = take_page(uploads, size);

    let mut xml = Xml::listing("ListMultipartUploadsResult", "Bucket", request);
    xml.key("KeyMarker", key_marker);
    xml.text("UploadIdMarker", id_marker.unwrap_or_default());
    // Unlike in other listings, S3 sends the next markers on the last page too.
    if let Some(((key, id), _)) = page.last() {
        xml.key("NextKeyMarker", key);
        xml.text("NextUploadIdMarker", id);
    }
    xml.value("MaxUploads", size);
    xml.value("IsTruncated", is_truncated);
    for ((key, id), initiated) in page {
        xml.element("Upload", |xml| {
            xml.key("Key", key);
            xml.text("UploadId", id);
            xml.text("StorageClass", "STANDARD");
            xml.text("Initiated", &initiated.xml);
        });
    }
    Ok(Reply::new(200).xml(xml))
}

pub fn abort(bucket: &mut Bucket, request: &Request) -> Result<Reply, Error> {
    let id = request.query("uploadId").unwrap_or_default();
    match bucket.uploads.remove(&(request.key().into(), id.into())) {
        Some(_) => Ok(Reply::new(204)),
        None => Err(Error(404, "NoSuchUpload")),
    }
}
