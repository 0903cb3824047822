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
use crate::s3::S3;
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
    let custom = custom.or_else(|| endpoint_in_service_account(&builder));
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
    let client = Client::new(connector, signer, format!("{endpoint}/{bucket}"))?;
    Ok((Arc::new(objects), Arc::new(S3::basic(client, !options.is_on("GOOGLE_DISABLE_BULK_DELETE")))))
}

/// object_store lets a key name an emulator. Ignoring that would send its requests to Google.
fn endpoint_in_service_account(builder: &GoogleCloudStorageBuilder) -> Option<String> {
    let from_file =
        || std::fs::read_to_string(builder.get_config_value(&GoogleConfigKey::ServiceAccount)?).ok();
    let key = builder.get_config_value(&GoogleConfigKey::ServiceAccountKey).or_else(from_file)?;
    Some(serde_json::from_str::<serde_json::Value>(&key).ok()?.get("gcs_base_url")?.as_str()?.to_owned())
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
