//! The requests of a copy that are the same on every cloud.

use http::{Method, StatusCode};

use super::delete::is_about_the_store;
use super::{Answer, Call, Client};
use crate::backend::plain_etag;
use crate::copy::{Copied, Look, Step, Stop};
use crate::error::{Refusal, Result};
use crate::http::is_throttling;

const ACTION: &str = "copy objects in";
/// Each takes a connection, and a process may usually have 1,024 files open.
pub const COPY_REQUESTS_AT_ONCE: usize = 400;

impl Client {
    /// A HEAD. `to_read` is the permission that it takes.
    pub async fn look(&self, key: &str, headers: &[(&str, &str)], to_read: &str) -> Step<Option<Look>> {
        let call = Call { method: Method::HEAD, key: Some(key), headers, ..Call::get(ACTION, &[]) };
        let headers = match self.in_turn(call).await? {
            Ok(response) => response.into_parts().0.headers,
            Err(refusal) if refusal.status == StatusCode::NOT_FOUND => return Ok(None),
            // The answer to a HEAD has no body that could say so.
            Err(refusal) if matches!(refusal.status, StatusCode::BAD_REQUEST | StatusCode::CONFLICT) => {
                return Err(Stop::failed(format!(
                    "cannot look at {key}: {refusal}, as it does for a file that is encrypted with a \
                     customer's key; blobtend cannot copy such a file, so move it by hand"
                )));
            }
            Err(refusal) => return Err(self.stop(&format!("look at {key}"), &refusal, to_read)),
        };
        let text = |name| headers.get(name)?.to_str().ok();
        let size = text("x-goog-stored-content-length").or(text("content-length"));
        let Some(size) = size.and_then(|size| size.parse().ok()) else {
            return Err(Stop::failed(format!("the store does not tell the size of {key}; move it by hand")));
        };
        Ok(Some(Look { size, etag: text("etag").and_then(plain_etag), headers, unfinished: None }))
    }

    /// A GET of something that is known of an object or of the bucket, such as its `acl`.
    pub async fn subresource(&self, key: Option<&str>, name: &str) -> Result<Answer> {
        self.in_turn(Call { key, ..Call::get(ACTION, &[(name, Some(""))]) }).await
    }

    /// A PUT whose headers name its source.
    pub async fn copy(&self, to: &str, headers: &[(&str, &str)]) -> Step<Answer> {
        let headers = &[headers, &[("content-length", "0")]].concat();
        let call = Call { method: Method::PUT, key: Some(to), headers, ..Call::get(ACTION, &[]) };
        // One large file that outlasts the timeout must not stop every run.
        let unanswered = |why| Stop::failed(format!("{why}; try again, or move a very large file by hand"));
        self.in_turn(call).await.map_err(unanswered)
    }

    /// Whose fault a refusal is. `permissions` are what the request takes.
    pub fn stop(&self, verb: &str, refusal: &Refusal, permissions: &str) -> Stop {
        if is_throttling(refusal.status) || refusal.code == "SlowDown" {
            Copied::Throttled.into()
        } else if is_about_the_store(refusal) {
            self.refused(ACTION, refusal).into()
        } else if refusal.status == StatusCode::FORBIDDEN {
            Stop::failed(format!("cannot {verb}: {refusal}; allow {permissions}"))
        } else {
            Stop::failed(format!("cannot {verb}: {refusal}; try again, or move it by hand"))
        }
    }

    async fn in_turn(&self, call: Call<'_>) -> Result<Answer> {
        let _turn = self.copy_turns.acquire().await;
        self.send(call).await
    }
}
