//! How the server meets its clients.

use std::str::FromStr;
use std::time::Duration;

use axum::http::HeaderValue;
use url::Url;

use crate::{Invalid, PublicUrl};

/// What a [`Server`](super::Server) needs to know of its clients.
#[derive(Debug, Clone)]
pub struct HttpOptions {
    /// Where browsers reach this service, for its own links. `None` takes `http://` and each
    /// request's `Host`.
    pub base_url: Option<PublicUrl>,
    /// The sites whose pages may call `/v1` and `/links`.
    pub allowed_origins: Vec<Origin>,
    /// How long a client may be silent, or leave an answer unread.
    pub client_timeout: Duration,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self { base_url: None, allowed_origins: Vec::new(), client_timeout: Duration::from_secs(30) }
    }
}

/// A site, spelt as a browser's `Origin` header spells it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin(pub(super) HeaderValue);

impl FromStr for Origin {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_a_site = |url: &Url| {
            let origin = url.origin().ascii_serialization();
            url.as_str().strip_suffix('/') == Some(&origin) && !origin.contains('*')
        };
        let url = Url::parse(text).ok().filter(is_a_site);
        url.and_then(|url| url.origin().ascii_serialization().try_into().ok()).map(Self).ok_or_else(|| {
            Invalid::new(
                "origin",
                "must be one site with no path or wildcard, such as https://app.example.com",
            )
        })
    }
}
