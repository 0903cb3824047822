//! Checks that every cloud's options get before any request is made.

use url::Url;

use crate::error::Result;
use crate::{Error, StoreOptions};

/// Whether the options hold the whole of one of these sets.
pub fn has_any(options: &StoreOptions, sources: &[&[&str]]) -> bool {
    sources.iter().any(|source| source.iter().all(|name| options.get(name).is_some()))
}

/// A secret read from a file often ends in a line break, which no header can hold.
pub fn check_secrets(options: &StoreOptions, names: &[&str]) -> Result<()> {
    match names.iter().find(|name| options.get(name).is_some_and(|value| value.contains(char::is_control))) {
        Some(name) => refuse(format!("{name} holds a line break or another control character")),
        None => Ok(()),
    }
}

/// The endpoint without its final slash. Errors name it later, so it may hold no secret.
///
/// `allow_http` is the option that permits plain HTTP, and `advice` is for a malformed endpoint.
pub fn check_endpoint(
    endpoint: &str,
    options: &StoreOptions,
    allow_http: &str,
    advice: &str,
) -> Result<String> {
    let is_plain = |url: &Url| {
        let has_user = url.password().is_some() || !url.username().is_empty();
        url.has_host() && !has_user && url.query().is_none() && url.fragment().is_none()
    };
    match Url::parse(endpoint).ok().filter(is_plain) {
        Some(url) if url.scheme() == "http" && !options.is_on(allow_http) => {
            refuse(format!("the endpoint is plain HTTP; use https, or set {allow_http}=true"))
        }
        Some(url) if matches!(url.scheme(), "http" | "https") => {
            Ok(url.as_str().trim_end_matches('/').to_owned())
        }
        _ => refuse(advice),
    }
}

pub fn refuse<T>(why: impl ToString) -> Result<T> {
    Err(Error::Settings(why.to_string()))
}
