//! Where Google's reference for the XML API differs from S3's: "List objects", "Delete object",
//! "Delete multiple objects", "Copy an object" and "Get object ACLs".

use super::{Error, Reply};
use crate::Gcs;
use crate::s3::bucket::Bucket;
use crate::s3::{Acls, Op, Quirks, Request};

const UNIFORM_ACCESS: &str = "<Error><Code>InvalidArgument</Code><Message>Invalid argument.</Message>\
    <Details>Cannot get legacy ACL for an object when uniform bucket-level access is enabled.</Details></Error>";

pub fn perform(
    bucket: &mut Bucket,
    request: &Request,
    quirks: &Quirks,
    ordinal: usize,
) -> Result<Reply, Error> {
    if request.header("authorization") != Some(&format!("Bearer {}", Gcs::TOKEN)) {
        return Err(Error(401, "AuthenticationRequired"));
    }
    if quirks.acls == Acls::Disabled && (request.op == Op::GetAcl || request.header("x-goog-acl").is_some()) {
        return Ok(Reply::new(400).body(UNIFORM_ACCESS));
    }
    let was_there = bucket.get(request.key()).is_some();
    let Reply(mut response) = match request.op {
        // Generations are listed in another form, which blobtend does not ask for.
        Op::ListVersions => Err(Error::NOT_IMPLEMENTED),
        Op::GetAcl => acl(bucket, request),
        Op::Copy if request.header("x-goog-copy-source").is_none() => Err(Error::INVALID_ARGUMENT),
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

fn acl(bucket: &Bucket, request: &Request) -> Result<Reply, Error> {
    let is_public = bucket.get(request.key()).ok_or(Error::NO_SUCH_KEY)?.is_public;
    let owner = r#"<Entry><Scope type="UserById"><ID>owner</ID></Scope><Permission>FULL_CONTROL</Permission></Entry>"#;
    let anyone = r#"<Entry><Scope type="AllUsers"/><Permission>READ</Permission></Entry>"#;
    let anyone = if is_public { anyone } else { "" };
    Ok(Reply::new(200)
        .body(format!("<AccessControlList><Entries>{owner}{anyone}</Entries></AccessControlList>")))
}
