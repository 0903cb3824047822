//! One request to the hook, in the Standard Webhooks format.

use std::error::Error;
use std::{fmt, str::FromStr, time::Duration};

use aws_lc_rs::hmac::{self, HMAC_SHA256, Key};
use base64::prelude::{BASE64_STANDARD, Engine};
use blobtend_domain::Invalid;
use blobtend_projections::Secret;
use reqwest::{Client, Response, redirect};
use url::{Host, Url};

use super::message::Message;

const TIMEOUT: Duration = Duration::from_secs(10);
/// An answer's body is read only so that its connection can be used again.
const MAX_ANSWER: usize = 64 * 1024;
const ANSWER_TIMEOUT: Duration = Duration::from_millis(250);

/// Where the hook listens. Any part of it may be a credential, so it prints as its origin alone.
#[derive(Clone, PartialEq, Eq)]
pub struct HookUrl(Url);

/// The key with which a receiver checks signatures. It never shows in a log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HookSecret(pub Secret);

#[derive(Debug)]
pub(super) struct Endpoint {
    url: HookUrl,
    secret: Secret,
    /// An error here fails each message, as any other trouble with the hook does.
    client: Result<Client, String>,
}

impl Endpoint {
    pub fn new(url: HookUrl, secret: Secret) -> Self {
        // A redirect would send the message to an address that nobody chose.
        let builder = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT);
        let builder = builder.user_agent(concat!("blobtend/", env!("CARGO_PKG_VERSION")));
        let builder = if url.is_loopback() { builder.no_proxy() } else { builder };
        // Plain HTTP must work on a machine that has no certificates.
        let builder = if url.0.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
        Self { url, secret, client: builder.build().map_err(cause) }
    }

    /// The error holds nothing of the URL but its origin, and nothing that the receiver wrote.
    pub async fn send(&self, message: &Message) -> Result<(), String> {
        let failed = |why: &str| format!("{} {why}", self.url);
        let client = self.client.as_ref().map_err(|why| failed(why))?;
        let timestamp = chrono::Utc::now().timestamp();
        let signature = sign(self.secret.expose(), &message.id, timestamp, &message.body);
        let request = (client.post(self.url.0.clone()).body(message.body.clone()))
            .header("content-type", "application/json")
            .header("webhook-id", &message.id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signature);
        let answer = request.send().await.map_err(|why| failed(&cause(why)))?;
        let status = answer.status();
        let _ = tokio::time::timeout(ANSWER_TIMEOUT, discard(answer)).await;
        match status {
            _ if status.is_success() => Ok(()),
            _ if status.is_redirection() => {
                Err(failed(&format!("answered {status}, and no redirect is followed")))
            }
            _ => Err(failed(&format!("answered {status}"))),
        }
    }
}

fn sign(key: &[u8], id: &str, timestamp: i64, body: &str) -> String {
    let tag = hmac::sign(&Key::new(HMAC_SHA256, key), format!("{id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}

async fn discard(mut answer: Response) {
    let mut read = 0;
    while read < MAX_ANSWER
        && let Ok(Some(chunk)) = answer.chunk().await
    {
        read += chunk.len();
    }
}

fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("gave no answer in {} seconds", TIMEOUT.as_secs());
    }
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |&error| error.source()).last();
    format!("could not be reached: {}", root.unwrap_or(&error)).replace(char::is_control, " ")
}

impl HookUrl {
    /// The whole URL, with any credential.
    pub fn expose(&self) -> &str {
        self.0.as_str()
    }

    fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }
}

impl FromStr for HookUrl {
    type Err = Invalid;

    /// No error repeats the text.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = |why: String| Invalid::new("cache hook's URL", why);
        let form = "must be like https://example.com/purge";
        let url = Url::parse(text).map_err(|why| refuse(format!("{form} ({why})")))?;
        if !["http", "https"].contains(&url.scheme()) {
            return Err(refuse(form.into()));
        }
        // The start of a password with a bare `/`, `?` or `#` would pass for the host, and be printed.
        if url[url::Position::BeforePath..].contains(['@', '#']) {
            return Err(refuse(
                "has `@` or `#` after its host; write them as %40 and %23, and in a password also `/` and \
                 `?` as %2F and %3F"
                    .into(),
            ));
        }
        Ok(Self(url))
    }
}

impl fmt::Display for HookUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

impl fmt::Debug for HookUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HookUrl({self})")
    }
}

impl HookSecret {
    /// As Standard Webhooks libraries take it: `whsec_…`.
    pub fn expose(&self) -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(self.0.expose()))
    }
}
