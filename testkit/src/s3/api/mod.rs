//! The S3 operations: each takes a request and the bucket to a reply.

mod copy;
mod delete;
pub mod gcs;
mod list;
mod objects;
mod reply;
mod uploads;
mod versions;
mod xml;

use super::bucket::Bucket;
use super::object::VersionId;
use super::{Op, Quirks, Request, S3};
pub use delete::DeleteList;
pub use reply::{Error, Reply, http_date};

const MAX_PAGE_SIZE: usize = 1000;

/// `ordinal` is the request's place among those of its operation, from 1.
pub fn perform(
    bucket: &mut Bucket,
    request: &Request,
    quirks: &Quirks,
    ordinal: usize,
) -> Result<Reply, Error> {
    if request.bucket != S3::BUCKET {
        return Err(Error(404, "NoSuchBucket"));
    }
    if quirks.lacks(request.op) {
        return Err(Error::NOT_IMPLEMENTED);
    }
    match request.op {
        Op::Put => objects::put(bucket, request, quirks),
        Op::Copy => copy::copy(bucket, request, quirks),
        Op::GetAcl => copy::acl(bucket, request, quirks),
        Op::GetOwnership => Ok(copy::ownership(quirks)),
        Op::Get | Op::Head => objects::get(bucket, request),
        Op::Delete => delete::one(bucket, request, quirks.delete_conditions),
        Op::BulkDelete => delete::many(bucket, request, quirks.delete_conditions),
        // Enough of Azure's listing to show that the container is there.
        Op::List if request.query("comp") == Some("list") => {
            Ok(Reply::new(200).body("<EnumerationResults><NextMarker/></EnumerationResults>"))
        }
        Op::List => list::list(bucket, request, quirks, ordinal),
        Op::HeadBucket | Op::CreateBucket => {
            Ok(Reply::new(200).header("x-amz-bucket-region", crate::aws_env::REGION))
        }
        Op::GetVersioning => Ok(versions::status(bucket)),
        Op::ListVersions => versions::list(bucket, request, quirks),
        Op::ListUploads => uploads::list(bucket, request, quirks),
        Op::AbortUpload => uploads::abort(bucket, request),
        Op::Unsupported => Err(Error::NOT_IMPLEMENTED),
    }
}

fn page_size(request: &Request, parameter: &str, quirks: &Quirks) -> Result<usize, Error> {
    let asked = request.query(parameter).map_or(Ok(usize::MAX), str::parse);
    let cap = quirks.max_page_size.unwrap_or(MAX_PAGE_SIZE);
    Ok(asked.map_err(|_| Error::INVALID_ARGUMENT)?.min(cap))
}

/// The first `size` items, and whether more follow. As on S3, a page of size 0 is the last.
fn take_page<T>(mut items: impl Iterator<Item = T>, size: usize) -> (Vec<T>, bool) {
    let page = items.by_ref().take(size).collect();
    (page, size > 0 && items.next().is_some())
}

fn version_id(text: Option<&str>) -> Result<Option<VersionId>, Error> {
    text.map(|text| VersionId::parse(text).ok_or(Error::INVALID_ARGUMENT)).transpose()
}
