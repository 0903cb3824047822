//! URLs that let anyone read or write one object for a while.
//!
//! object_store signs only from the present moment, so no two of its URLs are alike and no browser
//! can cache one. These follow from the key, the term and the credentials alone. Signing asks no
//! service, beyond fetching the credentials that every request uses.

mod azure;
mod gcs;
mod s3;
mod v4;

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use aws_lc_rs::hmac::{self, HMAC_SHA256, Key, Tag};
use blobtend_domain::{ObjectKey, Term};

use crate::error::Result;
use crate::{Error, Store};
pub(crate) use azure::AccountKey;
pub(crate) use gcs::ServiceAccount;
pub(crate) use s3::AwsKeys;

/// What a link allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    /// A GET.
    Read,
    /// A PUT.
    Write,
}

/// A request that needs no other credential.
pub struct SignedUrl {
    /// Whoever has it has the access, so keep it out of logs.
    pub url: String,
    /// What the request must carry.
    pub headers: BTreeMap<String, String>,
}

/// One cloud's way to sign a URL.
#[async_trait]
pub(crate) trait UrlSigner: Send + Sync {
    async fn sign(&self, access: Access, key: &ObjectKey, term: Term) -> Result<Option<SignedUrl>, String>;
}

impl Store {
    /// `None` where this store, or the credentials in use, cannot sign.
    pub async fn sign(&self, access: Access, key: &ObjectKey, term: Term) -> Result<Option<SignedUrl>> {
        let Some(signer) = self.backend.url_signer() else { return Ok(None) };
        signer
            .sign(access, key, term)
            .await
            .map_err(|why| Error::failed(format!("sign a link to {key}"), why))
    }
}

impl From<String> for SignedUrl {
    fn from(url: String) -> Self {
        Self { url, headers: BTreeMap::new() }
    }
}

impl fmt::Debug for SignedUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignedUrl").finish_non_exhaustive()
    }
}

/// A key as the path of a URL, with everything escaped that any server could read in another way.
pub fn url_path(key: &ObjectKey) -> impl fmt::Display {
    percent_encoding::utf8_percent_encode(key.as_str(), crate::rest::PATH)
}

fn hmac(key: impl AsRef<[u8]>, text: &str) -> Tag {
    hmac::sign(&Key::new(HMAC_SHA256, key.as_ref()), text.as_bytes())
}
