//! Reads and checks the `AZURE_*` options before any request is made.

use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use url::Url;

use crate::StoreOptions;
use crate::error::Result;
use crate::rest::settings::{check_endpoint, check_secrets, refuse};

const CONNECTION_STRING: &str = "AZURE_STORAGE_CONNECTION_STRING";
/// The `az` command's names, which object_store does not know.
const OTHER_NAMES: [(&str, AzureConfigKey); 3] = [
    ("AZURE_STORAGE_ACCOUNT", AzureConfigKey::AccountName),
    ("AZURE_STORAGE_KEY", AzureConfigKey::AccessKey),
    // Set by App Service and Container Apps.
    ("IDENTITY_ENDPOINT", AzureConfigKey::MsiEndpoint),
];
/// The sets of options from which object_store takes credentials, short of a managed identity.
const CREDENTIAL_SOURCES: [&[AzureConfigKey]; 5] = [
    &[AzureConfigKey::AccessKey],
    &[AzureConfigKey::SasKey],
    &[AzureConfigKey::Token],
    &[AzureConfigKey::ClientId, AzureConfigKey::AuthorityId, AzureConfigKey::ClientSecret],
    &[AzureConfigKey::ClientId, AzureConfigKey::AuthorityId, AzureConfigKey::FederatedTokenFile],
];
const AZURE_HOSTS: [&str; 3] =
    [".blob.core.windows.net", ".blob.core.usgovcloudapi.net", ".blob.core.chinacloudapi.cn"];
const NO_EMULATOR: &str = "name an emulator like any endpoint: its account, key and BlobEndpoint go in \
                           AZURE_STORAGE_CONNECTION_STRING";

pub(super) struct Settings {
    pub builder: MicrosoftAzureBuilder,
    pub account: String,
    /// Without a final slash.
    pub endpoint: String,
    pub is_azure_itself: bool,
}

impl Settings {
    pub fn read(container: &str, options: &StoreOptions) -> Result<Self> {
        check_secrets(options, &[CONNECTION_STRING, "AZURE_STORAGE_TOKEN"])?;
        // object_store would then choose an endpoint of its own, and our requests could go elsewhere.
        if options.is_on("AZURE_STORAGE_USE_EMULATOR") {
            return refuse(NO_EMULATOR);
        }
        let mut builder = MicrosoftAzureBuilder::new();
        for (key, value) in OTHER_NAMES.iter().filter_map(|(name, key)| Some((*key, options.get(name)?))) {
            builder = builder.with_config(key, value);
        }
        builder = options.configure("AZURE_", builder, MicrosoftAzureBuilder::with_config);
        if let Some(text) = options.get(CONNECTION_STRING) {
            builder = with_connection_string(builder, text)?;
        }

        let is_plain = |name: &String| !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric());
        let Some(account) = builder.get_config_value(&AzureConfigKey::AccountName).filter(is_plain) else {
            return refuse("set AZURE_STORAGE_ACCOUNT_NAME to the storage account, in letters and digits");
        };
        let custom = builder.get_config_value(&AzureConfigKey::Endpoint);
        // Without credentials, object_store asks the cloud's metadata address, whatever the endpoint.
        if custom.is_some() && !has_credentials(&builder, options) {
            return refuse(
                "there are no credentials; set AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN, or \
                 AZURE_CREDENTIAL_TYPE=managed_identity",
            );
        }
        let endpoint = check_endpoint(
            &custom.unwrap_or_else(|| format!("https://{account}.blob.core.windows.net")),
            options,
            "AZURE_ALLOW_HTTP",
            "the endpoint must look like https://host:port; a SAS token goes in AZURE_STORAGE_SAS_TOKEN",
        )?;
        let is_azure = |host: &str| AZURE_HOSTS.iter().any(|end| host.ends_with(end));
        let is_azure_itself = Url::parse(&endpoint).is_ok_and(|url| url.host_str().is_some_and(is_azure));
        // Given outright, so that object_store and our own requests cannot reach different places.
        let builder = builder.with_container_name(container).with_endpoint(endpoint.clone());
        Ok(Self { builder, account, endpoint, is_azure_itself })
    }
}

fn has_credentials(builder: &MicrosoftAzureBuilder, options: &StoreOptions) -> bool {
    let is_set = |key: &AzureConfigKey| builder.get_config_value(key).is_some();
    CREDENTIAL_SOURCES.iter().any(|source| source.iter().all(is_set))
        || options.is_on("AZURE_USE_AZURE_CLI")
        || options.is_on("AZURE_SKIP_SIGNATURE")
        || options.get("AZURE_CREDENTIAL_TYPE").is_some_and(|kind| kind != "auto")
}

/// The string holds a secret, so no error repeats any of it.
fn with_connection_string(mut builder: MicrosoftAzureBuilder, text: &str) -> Result<MicrosoftAzureBuilder> {
    let parts = text.split(';').map(str::trim).filter(|part| !part.is_empty());
    let Some(pairs) = parts.map(|part| part.split_once('=')).collect::<Option<Vec<_>>>() else {
        return refuse(format!("{CONNECTION_STRING} must look like AccountName=…;AccountKey=…"));
    };
    let get = |wanted: &str| {
        let found = pairs.iter().find(|(name, value)| name.eq_ignore_ascii_case(wanted) && !value.is_empty());
        found.map(|(_, value)| (*value).to_owned())
    };
    if get("UseDevelopmentStorage").is_some() {
        return refuse(NO_EMULATOR);
    }
    let from_suffix = || Some(format!("https://{}.blob.{}", get("AccountName")?, get("EndpointSuffix")?));
    let endpoint = get("BlobEndpoint").or_else(from_suffix);
    // The portal's string for a SAS token names the account only in the endpoint.
    let from_endpoint = || {
        let url = Url::parse(endpoint.as_deref()?).ok()?;
        Some(url.host_str()?.split_once(".blob.")?.0.to_owned())
    };
    let settings = [
        (AzureConfigKey::AccountName, get("AccountName").or_else(from_endpoint)),
        (AzureConfigKey::AccessKey, get("AccountKey")),
        (AzureConfigKey::SasKey, get("SharedAccessSignature")),
        (AzureConfigKey::Endpoint, endpoint),
    ];
    for (key, value) in settings.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        builder = builder.with_config(key, value);
    }
    Ok(builder)
}
