//! Removal with one request for each key.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{StreamExt, TryStreamExt};
use http::{Method, StatusCode};

use super::{Answer, Call, Client};
use crate::Removal;
use crate::error::{Refusal, Result};
use crate::http::is_transient;
use crate::proof::Deadline;

const AT_ONCE: usize = 8;
/// So many are sent whatever the store says, so that one that always throttles is still cleaned.
const ALWAYS_SENT: usize = 100;

/// Deletes that belong together. Once the store throttles, the rest go back to the caller unsent.
pub struct Burst<'a> {
    client: &'a Client,
    action: &'static str,
    deadline: Deadline,
    throttles_before: u64,
    sent: AtomicUsize,
}

/// The answers in order. The first error of the whole store ends the rest.
pub async fn one_by_one(removals: Vec<impl Future<Output = Result<Removal>>>) -> Result<Vec<Removal>> {
    futures::stream::iter(removals).buffered(AT_ONCE).try_collect().await
}

impl<'a> Burst<'a> {
    pub fn new(client: &'a Client, action: &'static str, deadline: Deadline) -> Self {
        let throttles_before = client.seen.throttles.count();
        Self { client, action, deadline, throttles_before, sent: AtomicUsize::new(0) }
    }

    /// Sends a DELETE, on the condition of an ETag if one is given and the store takes it.
    pub async fn delete(
        &self,
        key: &str,
        query: &[(&str, Option<&str>)],
        etag: Option<&str>,
    ) -> Result<Removal> {
        let Self { client, action, deadline, .. } = *self;
        let is_throttled = client.seen.throttles.count() > self.throttles_before;
        if self.sent.fetch_add(1, Ordering::Relaxed) >= ALWAYS_SENT && is_throttled {
            return Ok(Removal::Throttled);
        }
        let if_match = etag.filter(|_| client.takes_if_match.load(Ordering::Relaxed));
        let call = Call { method: Method::DELETE, key: Some(key), if_match, ..Call::get(action, query) };
        match client.send_by(deadline, &call).await? {
            Some(Err(refusal)) if if_match.is_some() && is_changed(&refusal.code) => Ok(Removal::Changed),
            Some(Err(refusal)) if if_match.is_some() && refusal.rejects_condition() => {
                let plain = self.read(client.send_by(deadline, &Call { if_match: None, ..call }).await?)?;
                // Only this shows that the condition was what the store minded.
                if plain.is_gone() {
                    client.takes_if_match.store(false, Ordering::Relaxed);
                }
                Ok(plain)
            }
            answer => self.read(answer),
        }
    }

    /// The clouds' codes and headers do not clash, so this reads them all.
    fn read(&self, answer: Option<Answer>) -> Result<Removal> {
        let Self { client, action, .. } = *self;
        let response = match answer {
            None => return Ok(Removal::Unsent),
            Some(Ok(response)) => response,
            Some(Err(refusal)) if is_absent(&refusal.code) => return Ok(Removal::Absent),
            Some(Err(refusal)) if is_about_the_store(&refusal) => {
                return Err(client.refused(action, &refusal));
            }
            Some(Err(refusal)) => return Ok(Removal::Failed(refusal.to_string())),
        };
        // A store confirms with no body. This is a proxy's page, or an error sent as 200.
        if !response.body().trim_ascii().is_empty() {
            return Err(client.error(action, "its answer does not say what was removed"));
        }
        let says = |name, value| response.headers().get(name).is_some_and(|said| said == value);
        let is_kept = says("x-amz-delete-marker", "true") || says("x-ms-delete-type-permanent", "false");
        Ok(Removal::gone(is_kept))
    }
}

pub fn is_absent(code: &str) -> bool {
    matches!(code, "NoSuchKey" | "NoSuchVersion" | "NoSuchUpload" | "BlobNotFound")
}

/// Not every 412: Azure also gives one for a blob with a lease.
pub fn is_changed(code: &str) -> bool {
    matches!(code, "PreconditionFailed" | "ConditionalRequestConflict" | "ConditionNotMet")
}

pub(super) fn is_about_the_store(refusal: &Refusal) -> bool {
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
