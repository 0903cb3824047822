//! Reads and checks the `AWS_*` options before any request is made.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use url::Url;

use crate::error::Result;
use crate::{Error, StoreOptions};

/// The sets of options from which object_store takes credentials, short of the instance's role.
const CREDENTIAL_SOURCES: [&[&str]; 4] = [
    &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];

pub(super) struct Settings {
    pub builder: AmazonS3Builder,
    /// Without a final slash.
    pub bucket_url: String,
    pub region: String,
}

impl Settings {
    pub fn read(bucket: &str, options: &StoreOptions) -> Result<Self> {
        let mut builder = AmazonS3Builder::new();
        for (name, value) in options.starting_with("AWS_") {
            if let Ok(key) = name.parse() {
                builder = builder.with_config(key, value);
            }
        }
        let setting = |key| builder.get_config_value(&key);
        let region = setting(AmazonS3ConfigKey::Region).unwrap_or_else(|| "us-east-1".to_owned());
        let endpoint =
            setting(AmazonS3ConfigKey::S3Endpoint).or_else(|| setting(AmazonS3ConfigKey::Endpoint));
        check_credentials(options, endpoint.is_some())?;
        if options.is_on("AWS_S3_EXPRESS") {
            return refuse("S3 Express One Zone buckets are not supported");
        }

        let virtual_host = options.is_on("AWS_VIRTUAL_HOSTED_STYLE_REQUEST");
        let dualstack = if options.is_on("AWS_USE_DUALSTACK_ENDPOINT") { ".dualstack" } else { "" };
        let host = if virtual_host { format!("{bucket}.s3") } else { "s3".to_owned() };
        let endpoint =
            endpoint.unwrap_or_else(|| format!("https://{host}{dualstack}.{region}.amazonaws.com"));
        let endpoint = check_endpoint(&endpoint, options)?;
        let bucket_url = if virtual_host { endpoint.clone() } else { format!("{endpoint}/{bucket}") };
        // Given outright, so that object_store and our own requests cannot reach different places.
        let builder = builder.with_bucket_name(bucket).with_config(AmazonS3ConfigKey::S3Endpoint, endpoint);
        Ok(Self { builder, bucket_url, region })
    }
}

/// Without credentials, object_store asks the cloud's metadata address, whatever the endpoint.
fn check_credentials(options: &StoreOptions, has_endpoint: bool) -> Result<()> {
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"] {
        if options.get(name).is_some_and(|value| value.contains(char::is_control)) {
            return refuse(format!("{name} holds a line break or another control character"));
        }
    }
    let is_complete = |source: &&[&str]| source.iter().all(|name| options.get(name).is_some());
    if CREDENTIAL_SOURCES.iter().any(is_complete) || options.is_on("AWS_SKIP_SIGNATURE") {
        return Ok(());
    }
    if options.get("AWS_PROFILE").is_some() {
        return refuse(
            "credentials are not read from AWS_PROFILE; `aws configure export-credentials --format env` \
             prints them as variables",
        );
    }
    if has_endpoint || options.is_on("AWS_EC2_METADATA_DISABLED") {
        return refuse("there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    }
    Ok(())
}

fn check_endpoint(endpoint: &str, options: &StoreOptions) -> Result<String> {
    let is_plain = |url: &Url| {
        url.has_host() && url.password().is_none() && url.username().is_empty() && url.query().is_none()
    };
    match Url::parse(endpoint).ok().filter(is_plain) {
        Some(url) if url.scheme() == "http" && !options.is_on("AWS_ALLOW_HTTP") => {
            refuse("the endpoint is plain HTTP; use https, or set AWS_ALLOW_HTTP=true")
        }
        Some(url) if matches!(url.scheme(), "http" | "https") => {
            Ok(url.as_str().trim_end_matches('/').to_owned())
        }
        _ => refuse("AWS_ENDPOINT_URL must look like https://host:port, and AWS_REGION like eu-west-1"),
    }
}

fn refuse<T>(why: impl ToString) -> Result<T> {
    Err(Error::Settings(why.to_string()))
}
