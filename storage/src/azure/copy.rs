//! Copy Blob, which may answer before it has copied anything.

use blobtend_domain::ObjectKey;
use object_store::azure::AzureCredential;

use super::{Azure, could_be_rewritten};
use crate::backend::condition;
use crate::copy::{Copier, Look, Order, Step, Stop, Unfinished};
use crate::error::{Result, root_cause};

const TO_COPY: &str = "reading and writing blobs, as the role Storage Blob Data Contributor does";

impl Copier for Azure {
    async fn look(&self, key: &ObjectKey) -> Step<Option<Look>> {
        if could_be_rewritten(key.as_str()) {
            return Err(Stop::failed("Azure could take this name for another; move it by hand"));
        }
        let Some(look) = self.client.look(key.as_str(), &[], TO_COPY).await? else { return Ok(None) };
        // A blob can have its whole size before it has its bytes.
        let unfinished = match look.header("x-ms-copy-status") {
            None | Some("success") => None,
            Some("pending") => Some(Unfinished::Pending),
            Some(_) => Some(Unfinished::Abandoned),
        };
        Ok(Some(Look { unfinished, ..look }))
    }

    async fn send(&self, order: &Order, source: &Look) -> Step<()> {
        let tier = source.header("x-ms-access-tier");
        if tier == Some("Archive") {
            return Err(Stop::failed(format!(
                "{} is archived, and cannot be copied; thaw it with `az storage blob set-tier`, and try again",
                order.from
            )));
        }
        let from = self.source_url(&order.from).await?;
        let etag = condition(source.etag.as_deref()).map(|etag| format!("\"{etag}\""));
        let is_chosen = source.header("x-ms-access-tier-inferred") != Some("true");
        let mut headers = vec![("x-ms-copy-source", from.as_str())];
        headers.extend(etag.as_deref().map(|etag| ("x-ms-source-if-match", etag)));
        headers.extend(order.is_back().then_some(("if-none-match", "*")));
        headers.extend(tier.filter(|_| is_chosen).map(|tier| ("x-ms-access-tier", tier)));
        match self.client.copy(order.to.as_str(), &headers).await? {
            Ok(response) if response.headers().contains_key("x-ms-copy-status") => Ok(()),
            Ok(_) => Err(Stop::failed("the store's answer does not confirm the copy; try again")),
            Err(refusal) => Err(self.client.stop("copy it", &refusal, TO_COPY)),
        }
    }
}

impl Azure {
    /// A key or an identity covers the source too. A SAS token covers only the URL that it is on.
    async fn source_url(&self, key: &ObjectKey) -> Result<String> {
        let url = self.client.object_url(key.as_str());
        let Some(credentials) = &self.credentials else { return Ok(url) };
        let credential = credentials.get_credential().await;
        match &*credential.map_err(|why| self.client.error("get credentials for", root_cause(&why)))? {
            AzureCredential::SASToken(pairs) => {
                let mut query = url::form_urlencoded::Serializer::new(String::new());
                Ok(format!("{url}?{}", query.extend_pairs(pairs).finish()))
            }
            _ => Ok(url),
        }
    }
}
