//! Removal with one request for each key.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::{Method, StatusCode};

use super::{Call, Client};
use crate::Removal;
use crate::error::{Refusal, Result};
use crate::http::is_transient;

const AT_ONCE: usize = 8;

/// The answers in order. The first error of the whole store ends the rest.
pub async fn one_by_one(removals: Vec<impl Future<Output = Result<Removal>>>) -> Result<Vec<Removal>> {
    futures::stream::iter(removals).buffered(AT_ONCE).try_collect().await
}

impl Client {
    /// Sends a DELETE. The clouds' codes and headers do not clash, so this reads them all.
    pub async fn delete(
        &self,
        action: &'static str,
        key: &str,
        query: &[(&str, Option<&str>)],
    ) -> Result<Removal> {
        let call = Call { action, method: Method::DELETE, key: Some(key), query, body: Bytes::new() };
        let response = match self.send(call).await? {
            Ok(response) => response,
            Err(refusal) if is_absent(&refusal.code) => return Ok(Removal::Absent),
            Err(refusal) if is_about_the_store(&refusal) => return Err(self.error(action, refusal)),
            Err(refusal) => return Ok(Removal::Failed(refusal.to_string())),
        };
        // A store confirms with no body. This is a proxy's page, or an error sent as 200.
        if !response.body().trim_ascii().is_empty() {
            return Err(self.error(action, "its answer does not say what was removed"));
        }
        let says = |name, value| response.headers().get(name).is_some_and(|said| said == value);
        let is_kept = says("x-amz-delete-marker", "true") || says("x-ms-delete-type-permanent", "false");
        Ok(Removal::gone(is_kept))
    }
}

pub fn is_absent(code: &str) -> bool {
    matches!(code, "NoSuchKey" | "NoSuchVersion" | "NoSuchUpload" | "BlobNotFound")
}

fn is_about_the_store(refusal: &Refusal) -> bool {
    const S3: [&str; 4] = ["NoSuchBucket", "ExpiredToken", "InvalidAccessKeyId", "RequestTimeTooSkewed"];
    const AZURE: [&str; 6] = [
        "AccountIsDisabled",
        "AuthenticationFailed",
        "AuthorizationFailure",
        "ContainerBeingDeleted",
        "ContainerDisabled",
        "ContainerNotFound",
    ];
    is_transient(refusal.status)
        || refusal.status == StatusCode::UNAUTHORIZED
        || S3.iter().chain(&AZURE).any(|code| *code == refusal.code)
}
