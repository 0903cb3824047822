//! S3, and the stores that speak its API. GCS's XML API is one, with another signature.

mod acl;
mod copy;
mod delete;
mod list;
mod settings;
mod unlisted;
mod uploads;
mod versions;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use blobtend_domain::Time;
use object_store::aws::{AwsAuthorizer, AwsCredential, AwsCredentialProvider};
use object_store::client::HttpRequest;

use crate::backend::{Backend, Opened, Pages};
use crate::copy::{Order, Original, Step};
use crate::error::{Result, root_cause};
use crate::http::{Connector, no_retries};
use crate::proof::Deadline;
use crate::rest::{Client, Signer};
use crate::sign::{AwsKeys, UrlSigner};
use crate::{Error, Removal, StoreOptions, Target};
pub(crate) use copy::GOOGLE;
use copy::{AMAZON, Copying, Dialect};
use delete::Deletion;
use settings::Settings;
pub use uploads::Unfinished;
pub use versions::OldVersions;

pub(crate) struct S3 {
    client: Arc<Client>,
    has_bulk_delete: AtomicBool,
    /// Until the store rejects a DeleteObjects with ETags, and accepts it without.
    bulk_takes_etags: AtomicBool,
    /// Whether versions, multipart uploads and conditions can be asked for in S3's way.
    has_extras: bool,
    copying: Copying,
    url_signer: Option<Box<dyn UrlSigner>>,
}

#[derive(Clone)]
pub(crate) struct SignatureV4 {
    credentials: AwsCredentialProvider,
    pub region: String,
    pub requester_pays: bool,
}

pub(crate) fn open(bucket: &str, options: &StoreOptions) -> Result<Opened> {
    let Settings { builder, bucket_url, region } = Settings::read(bucket, options)?;
    let connector = Connector::default();
    let objects = builder.with_retry(no_retries()).with_http_connector(connector.clone()).build();
    let objects = objects.map_err(|error| Error::Settings(root_cause(&error)))?;
    let signer = (!options.is_on("AWS_SKIP_SIGNATURE")).then(|| SignatureV4 {
        credentials: objects.credentials().clone(),
        region,
        requester_pays: options.is_on("AWS_REQUEST_PAYER")
            || options.get("AWS_REQUEST_PAYER") == Some("requester"),
    });
    let encryption = options.get("AWS_SERVER_SIDE_ENCRYPTION");
    // With a customer's key, every request must carry that key.
    let url_signer = signer.clone().filter(|_| encryption != Some("sse-c")).map(|identity| AwsKeys {
        identity,
        bucket_url: bucket_url.clone(),
        only_reads: encryption.is_some(),
    });
    let client = Client::new(connector, signer, bucket_url)?;
    let s3 = S3::basic(client, bucket, &AMAZON, !options.is_on("AWS_DISABLE_BULK_DELETE"), url_signer);
    let s3 = S3 { has_extras: true, ..s3 };
    Ok((Arc::new(objects), Arc::new(s3)))
}

impl S3 {
    /// Known once it has answered.
    pub fn is_minio(&self) -> bool {
        self.client.seen.is_minio.load(Ordering::Relaxed)
    }

    /// Lists, copies and removes objects. It knows no versions, multipart uploads or conditional deletes.
    pub fn basic(
        client: Client,
        bucket: &str,
        dialect: &'static Dialect,
        has_bulk_delete: bool,
        url_signer: Option<impl UrlSigner + 'static>,
    ) -> Self {
        Self {
            client: Arc::new(client),
            has_bulk_delete: has_bulk_delete.into(),
            bulk_takes_etags: true.into(),
            has_extras: false,
            copying: Copying::new(dialect, bucket),
            url_signer: url_signer.map(|signer| Box::new(signer) as _),
        }
    }
}

impl SignatureV4 {
    pub async fn credential(&self) -> Result<Arc<AwsCredential>, String> {
        self.credentials.get_credential().await.map_err(|error| {
            format!(
                "no credentials ({}); set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                root_cause(&error)
            )
        })
    }
}

#[async_trait]
impl Signer for SignatureV4 {
    async fn sign(&self, request: &mut HttpRequest) -> Result<(), String> {
        let credential = self.credential().await?;
        let signer =
            AwsAuthorizer::new(&credential, "s3", &self.region).with_request_payer(self.requester_pays);
        signer.try_authorize(request, None).map_err(|error| root_cause(&error))
    }
}

#[async_trait]
impl Backend for S3 {
    fn list(&self, folder: &str, after: Option<&str>) -> Pages {
        list::pages(self.client.clone(), folder, after)
    }

    fn takes_offset(&self) -> bool {
        true
    }

    async fn remove(&self, targets: &[&Target], deadline: Deadline) -> Result<Vec<Removal>> {
        let deletions = targets.iter().map(|target| Deletion {
            key: target.key.as_str(),
            version: None,
            etag: target.condition().filter(|_| self.has_extras),
        });
        self.delete(&Vec::from_iter(deletions), deadline).await
    }

    async fn copy(&self, order: Order) -> Step<Original> {
        order.carry_out(self).await
    }

    fn copies_at_once(&self) -> usize {
        self.copying.dialect.at_once
    }

    /// S3 confirms the removal of a missing key. GCS is known to answer 404 only to a single DELETE.
    fn tells_absence(&self) -> bool {
        !self.has_extras && !self.has_bulk_delete.load(Ordering::Relaxed)
    }

    fn now(&self) -> Option<Time> {
        self.client.seen.clock.now()
    }

    fn times_throttled(&self) -> u64 {
        self.client.seen.throttles.count()
    }

    fn url_signer(&self) -> Option<&dyn UrlSigner> {
        self.url_signer.as_deref()
    }

    fn as_s3(&self) -> Option<&S3> {
        self.has_extras.then_some(self)
    }
}
