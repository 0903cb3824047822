//! Azure Blob Storage.

mod copy;
mod list;
mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use blobtend_domain::Time;
use http::HeaderValue;
use object_store::azure::{AzureAuthorizer, AzureConfigKey, AzureCredentialProvider};
use object_store::client::HttpRequest;

use crate::backend::{Backend, Opened, Pages};
use crate::copy::{Order, Original, Step};
use crate::error::{Result, root_cause};
use crate::http::{Connector, no_retries};
use crate::proof::Deadline;
use crate::rest::{Burst, Client, Signer, one_by_one};
use crate::sign::{AccountKey, UrlSigner};
use crate::{Error, Removal, StoreOptions, Target};
use settings::Settings;

struct Azure {
    client: Arc<Client>,
    credentials: Option<AzureCredentialProvider>,
    takes_offset: bool,
    account_key: Option<AccountKey>,
}

struct Authorization {
    /// `None` sends requests unsigned.
    credentials: Option<AzureCredentialProvider>,
    account: String,
}

pub(crate) fn open(container: &str, options: &StoreOptions) -> Result<Opened> {
    let Settings { builder, account, endpoint, is_azure_itself } = Settings::read(container, options)?;
    // With a customer's encryption key, every request must carry that key.
    let can_sign = builder.get_config_value(&AzureConfigKey::EncryptionKey).is_none()
        && !options.is_on("AZURE_SKIP_SIGNATURE");
    let account_key =
        builder.get_config_value(&AzureConfigKey::AccessKey).filter(|_| can_sign).and_then(|key| {
            let secret = BASE64_STANDARD.decode(key).ok()?;
            Some(AccountKey {
                secret,
                account: account.clone(),
                container: container.to_owned(),
                endpoint: endpoint.clone(),
            })
        });
    let connector = Connector::default();
    let objects = builder.with_retry(no_retries()).with_http_connector(connector.clone()).build();
    let objects =
        objects.map_err(|error| Error::Settings(format!("its credentials: {}", root_cause(&error))))?;
    let credentials = (!options.is_on("AZURE_SKIP_SIGNATURE")).then(|| objects.credentials().clone());
    let signer = Authorization { credentials: credentials.clone(), account };
    let client = Client::new(connector, Some(signer), format!("{endpoint}/{container}"))?;
    // Azurite ignores an offset.
    let azure = Azure { client: Arc::new(client), credentials, takes_offset: is_azure_itself, account_key };
    Ok((Arc::new(objects), Arc::new(azure)))
}

#[async_trait]
impl Signer for Authorization {
    async fn sign(&self, request: &mut HttpRequest) -> Result<(), String> {
        let Some(credentials) = &self.credentials else {
            // Without a version, Azure answers in its oldest format.
            request.headers_mut().insert("x-ms-version", HeaderValue::from_static("2023-11-03"));
            return Ok(());
        };
        let credential = credentials.get_credential().await.map_err(|error| {
            format!("no credentials ({}); set AZURE_STORAGE_ACCOUNT_KEY", root_cause(&error))
        })?;
        AzureAuthorizer::new(&credential, &self.account)
            .try_authorize(request)
            .map_err(|why| root_cause(&why))
    }
}

#[async_trait]
impl Backend for Azure {
    fn list(&self, folder: &str, after: Option<&str>) -> Pages {
        list::pages(self.client.clone(), folder, after)
    }

    fn takes_offset(&self) -> bool {
        self.takes_offset
    }

    async fn remove(&self, targets: &[&Target], deadline: Deadline) -> Result<Vec<Removal>> {
        let burst = Burst::new(&self.client, "remove objects from", deadline);
        one_by_one(targets.iter().map(|target| delete(&burst, target)).collect()).await
    }

    async fn copy(&self, order: Order) -> Step<Original> {
        order.carry_out(self).await
    }

    fn copies_at_once(&self) -> usize {
        128
    }

    fn tells_absence(&self) -> bool {
        true
    }

    fn now(&self) -> Option<Time> {
        self.client.seen.clock.now()
    }

    fn times_throttled(&self) -> u64 {
        self.client.seen.throttles.count()
    }

    fn url_signer(&self) -> Option<&dyn UrlSigner> {
        self.account_key.as_ref().map(|key| key as _)
    }
}

/// Microsoft warns against these names: the service may drop the dot, or turn the backslash.
fn could_be_rewritten(key: &str) -> bool {
    key.contains('\\') || key.split('/').any(|segment| segment.ends_with('.'))
}

async fn delete(burst: &Burst<'_>, target: &Target) -> Result<Removal> {
    let key = target.key.as_str();
    if could_be_rewritten(key) {
        return Ok(Removal::Failed("Azure could take this name for another; remove it by hand".into()));
    }
    burst.delete(key, &[], target.condition()).await
}
