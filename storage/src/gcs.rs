//! Google Cloud Storage, through its XML API: S3's requests with a bearer token.

use std::sync::Arc;

use async_trait::async_trait;
use http::header::{AUTHORIZATION, HeaderValue};
use object_store::client::HttpRequest;
use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder, GoogleConfigKey};

use crate::backend::Opened;
use crate::error::{Result, root_cause};
use crate::http::{Connector, no_retries};
use crate::rest::settings::{check_endpoint, check_secrets, has_any, refuse};
use crate::rest::{Client, Signer};
use crate::s3::{GOOGLE, S3};
use crate::sign::ServiceAccount;
use crate::{Error, StoreOptions};

/// The options from which object_store takes credentials, short of gcloud's file and the instance.
const CREDENTIAL_SOURCES: [&[&str]; 5] = [
    &["GOOGLE_APPLICATION_CREDENTIALS"],
    &["GOOGLE_SERVICE_ACCOUNT"],
    &["GOOGLE_SERVICE_ACCOUNT_PATH"],
    &["GOOGLE_SERVICE_ACCOUNT_KEY"],
    &["GOOGLE_BEARER_TOKEN"],
];

struct Bearer(GcpCredentialProvider);

pub(crate) fn open(bucket: &str, options: &StoreOptions) -> Result<Opened> {
    let builder = options.configure(
        "GOOGLE_",
        GoogleCloudStorageBuilder::new(),
        GoogleCloudStorageBuilder::with_config,
    );
    let is_anonymous = options.is_on("GOOGLE_SKIP_SIGNATURE");
    let custom = options.get("GOOGLE_BASE_URL").or(options.get("STORAGE_EMULATOR_HOST")).map(str::to_owned);
    let account = service_account(&builder);
    // object_store lets a key name an emulator. Ignoring that would send its requests to Google.
    let custom = custom.or_else(|| Some(account.as_ref()?.get("gcs_base_url")?.as_str()?.to_owned()));
    let account = account.or_else(|| json_in(options.get("GOOGLE_APPLICATION_CREDENTIALS")?));
    check_secrets(options, &["GOOGLE_BEARER_TOKEN"])?;
    // Without credentials, object_store asks the cloud's metadata address, whatever the endpoint.
    if custom.is_some() && !is_anonymous && !has_any(options, &CREDENTIAL_SOURCES) {
        return refuse(
            "there are no credentials; set GOOGLE_APPLICATION_CREDENTIALS, or GOOGLE_SKIP_SIGNATURE=true for \
             an emulator",
        );
    }
    let endpoint = check_endpoint(
        custom.as_deref().unwrap_or("https://storage.googleapis.com"),
        options,
        "GOOGLE_ALLOW_HTTP",
        "GOOGLE_BASE_URL or STORAGE_EMULATOR_HOST must look like https://host:port",
    )?;

    let connector = Connector::default();
    // Given outright, so that object_store and our own requests cannot reach different places.
    let builder = builder.with_bucket_name(bucket).with_config(GoogleConfigKey::BaseUrl, &endpoint);
    let objects = builder.with_retry(no_retries()).with_http_connector(connector.clone()).build();
    let objects =
        objects.map_err(|error| Error::Settings(format!("its credentials: {}", root_cause(&error))))?;
    let signer = (!is_anonymous).then(|| Bearer(objects.credentials().clone()));
    let bucket_url = format!("{endpoint}/{bucket}");
    // Other credentials could sign only by asking Google, or the metadata address, for each link.
    let url_signer =
        account.filter(|_| !is_anonymous).and_then(|it| ServiceAccount::read(&it, bucket_url.clone()));
    let client = Client::new(connector, signer, bucket_url)?;
    let has_bulk_delete = !options.is_on("GOOGLE_DISABLE_BULK_DELETE");
    Ok((Arc::new(objects), Arc::new(S3::basic(client, bucket, &GOOGLE, has_bulk_delete, url_signer))))
}

fn service_account(builder: &GoogleCloudStorageBuilder) -> Option<serde_json::Value> {
    match builder.get_config_value(&GoogleConfigKey::ServiceAccountKey) {
        Some(key) => serde_json::from_str(&key).ok(),
        None => json_in(&builder.get_config_value(&GoogleConfigKey::ServiceAccount)?),
    }
}

fn json_in(file: &str) -> Option<serde_json::Value> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

#[async_trait]
impl Signer for Bearer {
    async fn sign(&self, request: &mut HttpRequest) -> Result<(), String> {
        let credential = self.0.get_credential().await.map_err(|error| {
            format!("no credentials ({}); set GOOGLE_APPLICATION_CREDENTIALS", root_cause(&error))
        })?;
        if !credential.bearer.is_empty() {
            let mut header = HeaderValue::try_from(format!("Bearer {}", credential.bearer))
                .map_err(|_| "the token is not fit for a header")?;
            header.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, header);
        }
        Ok(())
    }
}
