//! Where Google's reference for the XML API differs from S3's: "List objects", "Delete object" and
//! "Delete multiple objects".

use super::{Error, Reply};
use crate::Gcs;
use crate::s3::bucket::Bucket;
use crate::s3::{Op, Quirks, Request};

pub fn perform(
    bucket: &mut Bucket,
    request: &Request,
    quirks: &Quirks,
    ordinal: usize,
) -> Result<Reply, Error> {
    if request.header("authorization") != Some(&format!("Bearer {}", Gcs::TOKEN)) {
        return Err(Error(401, "AuthenticationRequired"));
    }
    let was_there = bucket.get(request.key()).is_some();
    let Reply(mut response) = match request.op {
        // Generations are listed in another form, which blobtend does not ask for.
        Op::ListVersions => Err(Error::NOT_IMPLEMENTED),
        Op::Delete if !was_there && request.bucket == crate::S3::BUCKET => Err(Error::NO_SUCH_KEY),
        _ => super::perform(bucket, request, quirks, ordinal),
    }?;
    // A deleted object becomes noncurrent, with no marker and no word of it.
    for header in ["x-amz-delete-marker", "x-amz-version-id"] {
        response.headers_mut().remove(header);
    }
    if matches!(request.op, Op::List | Op::BulkDelete) {
        let xml = String::from_utf8_lossy(response.body())
            .replace("http://s3.amazonaws.com/doc/2006-03-01/", "http://doc.s3.amazonaws.com/2006-03-01")
            .replace("<DeleteMarker>true</DeleteMarker>", "")
            .replace(
                "<LastModified>",
                "<Generation>1</Generation><MetaGeneration>1</MetaGeneration><LastModified>",
            );
        *response.body_mut() = xml.into();
    }
    Ok(Reply(response))
}
