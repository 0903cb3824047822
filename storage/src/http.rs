//! The layer under every request to a cloud: bounded retries that honour `Retry-After`.
//!
//! object_store's own retries never read that header, so they are turned off. Every request that
//! blobtend makes is safe to repeat, because no key is ever written with two contents.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use blobtend_domain::Time;
use chrono::{DateTime, Utc};
use http::StatusCode;
use http::header::{DATE, HeaderMap, HeaderName, RETRY_AFTER};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientOptions, RetryConfig};

use crate::proof::Deadline;
use crate::seen::Seen;

/// For a store that answers, and asks for patience.
const MAX_ATTEMPTS: u32 = 10;
/// For one that does not answer: a wrong address should fail quickly.
const MAX_UNANSWERED: u32 = 4;
const MAX_UNANSWERED_TIME: Duration = Duration::from_secs(8);
/// No retry starts later than this, which is well inside a signature's life.
const MAX_TIME: Duration = Duration::from_secs(120);

/// The error of a request whose [`Deadline`], which it carries as an extension, has passed.
#[derive(Debug, thiserror::Error)]
#[error("the proof of ownership has expired")]
pub(crate) struct TooLate;

pub(crate) fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

/// Makes the clients of one store, and keeps what they learn about it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Connector {
    newest: Arc<Mutex<Option<HttpClient>>>,
    pub seen: Seen,
}

impl Connector {
    /// A builder asks for the store's own client last, after those that fetch credentials.
    pub fn stores_client(&self) -> Option<HttpClient> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let inner = ReqwestConnector::default().connect(options)?;
        let client = HttpClient::new(Patient { inner, seen: self.seen.clone() });
        *self.newest.lock().unwrap_or_else(PoisonError::into_inner) = Some(client.clone());
        Ok(client)
    }
}

#[derive(Debug)]
struct Patient {
    inner: HttpClient,
    seen: Seen,
}

#[async_trait]
impl HttpService for Patient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (started, mut attempts, mut unanswered) = (Instant::now(), 0, 0);
        loop {
            if request.extensions().get::<Deadline>().is_some_and(|deadline| deadline.has_passed()) {
                return Err(HttpError::new(HttpErrorKind::InvalidRequest, TooLate));
            }
            let answer = self.inner.execute(request.clone()).await;
            attempts += 1;
            let asked_for = match &answer {
                Ok(response) => {
                    self.seen.observe(response);
                    if !is_transient(response.status()) {
                        return answer;
                    }
                    retry_after(response.headers())
                }
                Err(error) => {
                    unanswered += 1;
                    let is_hopeless = unanswered > 1 && started.elapsed() > MAX_UNANSWERED_TIME;
                    if error.kind() == HttpErrorKind::InvalidRequest
                        || unanswered == MAX_UNANSWERED
                        || is_hopeless
                    {
                        return answer;
                    }
                    None
                }
            };
            let pause = back_off(attempts).max(asked_for.unwrap_or_default());
            if attempts == MAX_ATTEMPTS || pause > MAX_TIME.saturating_sub(started.elapsed()) {
                return answer;
            }
            tracing::debug!(attempts, ?pause, "retrying a request to the store");
            tokio::time::sleep(pause).await;
        }
    }
}

pub(crate) fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504)
}

pub(crate) fn is_throttling(status: StatusCode) -> bool {
    matches!(status.as_u16(), 429 | 503)
}

/// Doubles from about 50 ms to about 3 s, with jitter so that parallel ranges do not retry as one.
pub(crate) fn back_off(attempts: u32) -> Duration {
    Duration::from_millis(25 << attempts.min(7)).mul_f64(rand::random_range(0.5..1.5))
}

/// The header holds seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    match date_in(headers, RETRY_AFTER) {
        Some(then) => (then - date_in(headers, DATE).unwrap_or_else(Utc::now)).to_std().ok(),
        None => Duration::try_from_secs_f64(headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?).ok(),
    }
}

pub(crate) fn date_in(headers: &HeaderMap, name: HeaderName) -> Option<Time> {
    Some(DateTime::parse_from_rfc2822(headers.get(name)?.to_str().ok()?).ok()?.to_utc())
}
