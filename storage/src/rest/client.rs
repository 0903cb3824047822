//! Signed requests for the operations that object_store does not show us in full.

use std::error::Error as _;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Method, Response};
use md5::{Digest, Md5};
use object_store::client::{HttpClient, HttpRequest};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::Semaphore;

use super::COPY_REQUESTS_AT_ONCE;
use crate::Error;
use crate::error::{Refusal, Result, root_cause};
use crate::http::{Connector, TooLate, back_off};
use crate::proof::Deadline;
use crate::seen::Seen;

pub const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub const PATH: &AsciiSet = &QUERY.remove(b'/');
/// The layer below retries until an answer begins; this is for one that breaks off.
const MAX_BROKEN_BODIES: u32 = 3;

/// One cloud's way to authorise a request.
#[async_trait]
pub trait Signer: Send + Sync {
    async fn sign(&self, request: &mut HttpRequest) -> Result<(), String>;
}

pub struct Client {
    http: HttpClient,
    /// `None` sends requests unsigned.
    signer: Option<Box<dyn Signer>>,
    bucket_url: String,
    pub seen: Seen,
    /// Until the store rejects a DELETE with `If-Match`, and accepts it without.
    pub takes_if_match: AtomicBool,
    pub(super) copy_turns: Semaphore,
}

pub struct Call<'a> {
    /// What an error says could not be done, before the bucket's URL.
    pub action: &'static str,
    pub method: Method,
    pub key: Option<&'a str>,
    pub query: &'a [(&'a str, Option<&'a str>)],
    /// An ETag without its quotes.
    pub if_match: Option<&'a str>,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: Bytes,
}

/// The store's whole answer, or its refusal.
pub type Answer = Result<Response<Bytes>, Refusal>;

impl<'a> Call<'a> {
    /// A GET of the bucket itself.
    pub fn get(action: &'static str, query: &'a [(&'a str, Option<&'a str>)]) -> Self {
        Self {
            action,
            method: Method::GET,
            key: None,
            query,
            if_match: None,
            headers: &[],
            body: Bytes::new(),
        }
    }
}

impl Client {
    /// Shares the connections of the store that was built with this connector.
    pub fn new(
        connector: Connector,
        signer: Option<impl Signer + 'static>,
        bucket_url: String,
    ) -> Result<Self> {
        let http =
            connector.stores_client().ok_or_else(|| Error::Settings("it has no HTTP client".into()))?;
        Ok(Self {
            http,
            signer: signer.map(|signer| Box::new(signer) as _),
            bucket_url,
            seen: connector.seen,
            takes_if_match: true.into(),
            copy_turns: Semaphore::new(COPY_REQUESTS_AT_ONCE),
        })
    }

    pub async fn send(&self, call: Call<'_>) -> Result<Answer> {
        self.send_by(Deadline::NONE, &call).await?.ok_or_else(|| self.error(call.action, TooLate))
    }

    /// `None` if the deadline passed before the request, or a repeat of it, could be sent.
    pub async fn send_by(&self, deadline: Deadline, call: &Call<'_>) -> Result<Option<Answer>> {
        let mut broken = 0;
        while !deadline.has_passed() {
            let mut request = self.signed(call).await.map_err(|why| self.error(call.action, why))?;
            request.extensions_mut().insert(deadline);
            let (head, body) = match self.http.execute(request).await {
                Ok(response) => response.into_parts(),
                Err(error) if error.source().is_some_and(|cause| cause.is::<TooLate>()) => break,
                Err(error) => return Err(self.error(call.action, root_cause(&error))),
            };
            match body.bytes().await {
                Ok(body) if head.status.is_success() => {
                    return Ok(Some(Ok(Response::from_parts(head, body))));
                }
                Ok(body) => return Ok(Some(Err(Refusal::read(head.status, &body)))),
                Err(error) if broken == MAX_BROKEN_BODIES => {
                    return Err(self.error(call.action, root_cause(&error)));
                }
                Err(_) => broken += 1,
            }
            tokio::time::sleep(back_off(broken)).await;
        }
        Ok(None)
    }

    pub fn object_url(&self, key: &str) -> String {
        format!("{}/{}", self.bucket_url, utf8_percent_encode(key, PATH))
    }

    pub fn action(&self, action: &str) -> String {
        format!("{action} {}", self.bucket_url)
    }

    pub fn error(&self, action: &str, why: impl ToString) -> Error {
        Error::failed(self.action(action), why)
    }

    pub fn refused(&self, action: &str, refusal: &Refusal) -> Error {
        Error::refused(self.action(action), refusal)
    }

    async fn signed(&self, call: &Call<'_>) -> Result<HttpRequest, String> {
        let mut request = http::Request::builder().method(&call.method).uri(self.url(call));
        if let Some(etag) = call.if_match {
            request = request.header("if-match", format!("\"{etag}\""));
        }
        for (name, value) in call.headers {
            request = request.header(*name, *value);
        }
        if !call.body.is_empty() {
            request = request.header("content-md5", BASE64_STANDARD.encode(Md5::digest(&call.body)));
            request = request.header("content-type", "application/xml");
        }
        let mut request = request.body(call.body.clone().into()).map_err(|error| error.to_string())?;
        if let Some(signer) = &self.signer {
            signer.sign(&mut request).await?;
        }
        Ok(request)
    }

    fn url(&self, call: &Call<'_>) -> String {
        let mut url = call.key.map_or_else(|| self.bucket_url.clone(), |key| self.object_url(key));
        let given = call.query.iter().filter_map(|(name, value)| Some((name, (*value)?)));
        for (n, (name, value)) in given.enumerate() {
            url.extend([if n == 0 { "?" } else { "&" }, name, "="]);
            url.extend(utf8_percent_encode(value, QUERY));
        }
        url
    }
}
