//! Azure's service SAS, from an account key.

use std::collections::BTreeMap;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use blobtend_domain::{ObjectKey, Term};
use chrono::SecondsFormat;
use percent_encoding::utf8_percent_encode;

use super::{Access, SignedUrl, UrlSigner, hmac, url_path};
use crate::rest::QUERY;

/// It decides which fields are signed.
const VERSION: &str = "2023-11-03";

pub struct AccountKey {
    pub secret: Vec<u8>,
    pub account: String,
    pub container: String,
    pub endpoint: String,
}

#[async_trait]
impl UrlSigner for AccountKey {
    async fn sign(&self, access: Access, key: &ObjectKey, term: Term) -> Result<Option<SignedUrl>, String> {
        let Self { secret, account, container, endpoint } = self;
        let (permission, headers) = match access {
            Access::Read => ("r", BTreeMap::new()),
            Access::Write => ("w", BTreeMap::from([("x-ms-blob-type".to_owned(), "BlockBlob".to_owned())])),
        };
        let end = term.end.to_rfc3339_opts(SecondsFormat::Secs, true);
        // The name is signed unescaped. There is no start, which Azure's clock might not have reached.
        let resource = format!("/blob/{account}/{container}/{key}");
        let fields = [permission, "", &end, &resource, "", "", "", VERSION, "b", "", "", "", "", "", "", ""];
        let signature = BASE64_STANDARD.encode(hmac(secret, &fields.join("\n")));
        let url = format!(
            "{endpoint}/{container}/{}?sv={VERSION}&sr=b&sp={permission}&se={}&sig={}",
            url_path(key),
            utf8_percent_encode(&end, QUERY),
            utf8_percent_encode(&signature, QUERY),
        );
        Ok(Some(SignedUrl { url, headers }))
    }
}
