//! Permanent URLs, for a store that a CDN publishes.

use std::{fmt, str::FromStr};

use blobtend_domain::{Invalid, ObjectKey, serde_as_text};
use blobtend_projections::Setting;
use blobtend_storage::url_path;
use url::Url;

/// Where the root of the store is published, such as `https://cdn.example.com/media`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublicUrl(
    /// Without a final slash.
    String,
);

impl PublicUrl {
    /// The key's permanent URL, percent-encoded.
    pub fn of(&self, key: &ObjectKey) -> String {
        format!("{self}/{}", url_path(key))
    }
}

impl Setting for PublicUrl {
    const NAME: &'static str = "public_url";
}

impl FromStr for PublicUrl {
    type Err = Invalid;

    /// No error repeats the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = |why| Err(Invalid::new("public URL", why));
        // A parser would mend `https:cdn` or a stray space, perhaps into something else than was meant.
        let is_plain = text.contains("://") && !text.contains(|c: char| c.is_whitespace() || c == '\\');
        match Url::parse(text).ok().filter(|url| is_plain && matches!(url.scheme(), "http" | "https")) {
            None => refuse("must look like https://cdn.example.com or https://example.com/media"),
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                refuse("holds a user or a password, which every reader would see")
            }
            // The start of a password with a bare `/` would pass for a port, and the rest be published.
            Some(url) if url.path().contains('@') => refuse("has `@` after its host; write it as %40"),
            Some(url) if url.query().is_some() || url.fragment().is_some() => {
                refuse("has a `?` or `#` part, so no key can follow it")
            }
            Some(url) => Ok(Self(url.as_str().trim_end_matches('/').to_owned())),
        }
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!(PublicUrl);
