//! Reads and checks the `AWS_*` options before any request is made.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};

use crate::StoreOptions;
use crate::error::Result;
use crate::rest::settings::{check_endpoint, check_secrets, has_any, refuse};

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
        let builder = options.configure("AWS_", AmazonS3Builder::new(), AmazonS3Builder::with_config);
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
        let advice = "AWS_ENDPOINT_URL must look like https://host:port, and AWS_REGION like eu-west-1";
        let endpoint = check_endpoint(&endpoint, options, "AWS_ALLOW_HTTP", advice)?;
        let bucket_url = if virtual_host { endpoint.clone() } else { format!("{endpoint}/{bucket}") };
        // Given outright, so that object_store and our own requests cannot reach different places.
        let builder = builder.with_bucket_name(bucket).with_config(AmazonS3ConfigKey::S3Endpoint, endpoint);
        Ok(Self { builder, bucket_url, region })
    }
}

/// Without credentials, object_store asks the cloud's metadata address, whatever the endpoint.
fn check_credentials(options: &StoreOptions, has_endpoint: bool) -> Result<()> {
    check_secrets(options, &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"])?;
    if has_any(options, &CREDENTIAL_SOURCES) || options.is_on("AWS_SKIP_SIGNATURE") {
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
