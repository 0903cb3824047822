//! S3, and the stores that speak its API.

mod client;
mod delete;
mod list;
mod settings;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use blobtend_domain::{ObjectKey, Time};
use object_store::ObjectStore;

use crate::backend::{Backend, Pages};
use crate::error::{Result, root_cause};
use crate::http::{Connector, StoreClock, no_retries};
use crate::{Error, Removal, StoreOptions};
use client::Client;
use settings::Settings;

struct S3 {
    client: Arc<Client>,
    clock: StoreClock,
    has_bulk_delete: AtomicBool,
}

pub(crate) fn open(bucket: &str, options: &StoreOptions) -> Result<(Arc<dyn ObjectStore>, Arc<dyn Backend>)> {
    let Settings { builder, bucket_url, region } = Settings::read(bucket, options)?;
    let connector = Connector::default();
    let objects = builder.with_retry(no_retries()).with_http_connector(connector.clone()).build();
    let objects = objects.map_err(|error| Error::Settings(root_cause(&error)))?;
    let client = Client {
        http: connector.stores_client().ok_or_else(|| Error::Settings("it has no HTTP client".into()))?,
        credentials: (!options.is_on("AWS_SKIP_SIGNATURE")).then(|| objects.credentials().clone()),
        requester_pays: options.is_on("AWS_REQUEST_PAYER")
            || options.get("AWS_REQUEST_PAYER") == Some("requester"),
        bucket_url,
        region,
    };
    let has_bulk_delete = AtomicBool::new(!options.is_on("AWS_DISABLE_BULK_DELETE"));
    Ok((
        Arc::new(objects),
        Arc::new(S3 { client: Arc::new(client), clock: connector.clock, has_bulk_delete }),
    ))
}

#[async_trait]
impl Backend for S3 {
    fn list(&self, folder: &str, after: Option<&str>) -> Pages {
        list::pages(self.client.clone(), folder, after)
    }

    fn takes_offset(&self) -> bool {
        true
    }

    async fn remove(&self, keys: &[ObjectKey]) -> Result<Vec<Removal>> {
        self.delete(keys).await
    }

    fn now(&self) -> Option<Time> {
        self.clock.now()
    }
}
