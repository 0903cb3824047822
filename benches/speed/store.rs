//! The stores that are measured.

use std::collections::HashMap;
use std::time::Duration;

use blobtend::object_store::aws::AmazonS3Builder;
use blobtend::object_store::local::LocalFileSystem;
use blobtend::object_store::path::Path;
use blobtend::object_store::{ObjectStore, ObjectStoreExt};
use blobtend_domain::Verification;
use blobtend_testkit::{Minio, Op, Planted, Quirks, S3};
use chrono::{TimeDelta, Utc};
use futures::StreamExt;
use tempfile::TempDir;

/// A listing costs the same whatever the objects hold.
const BYTES: &[u8] = b"image";

pub enum Store {
    Simulated(S3),
    Minio(Minio),
    Directory(TempDir),
}

impl Store {
    pub fn simulated() -> Self {
        Self::Simulated(S3::start())
    }

    pub fn s3(&self) -> Option<&S3> {
        if let Self::Simulated(s3) = self { Some(s3) } else { None }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Simulated(s3) => s3.url(),
            Self::Minio(minio) => minio.url(),
            Self::Directory(folder) => folder.path().display().to_string(),
        }
    }

    pub fn env(&self) -> Vec<(String, String)> {
        match self {
            Self::Simulated(s3) => s3.env(),
            Self::Minio(minio) => minio.env(),
            Self::Directory(_) => Vec::new(),
        }
    }

    /// Only the simulated store can be slowed.
    pub fn set_latency(&self, milliseconds: u64) {
        let list = Duration::from_millis(milliseconds);
        let latency = HashMap::from([(Op::List, list), (Op::BulkDelete, 3 * list)]);
        if let Some(s3) = self.s3() {
            s3.set_quirks(Quirks { latency, ..Quirks::default() });
        }
    }

    /// Stores the objects, and corrects each to what the store now holds.
    pub async fn plant(&self, objects: impl Iterator<Item = &mut Verification>) {
        match self {
            Self::Simulated(s3) => {
                let planted = objects
                    .map(|it| Planted::new(it.key.as_str(), it.size).with_etag(it.etag.as_deref().unwrap()));
                s3.plant(planted, Utc::now() - TimeDelta::days(30));
            }
            Self::Minio(minio) => {
                let configure = |builder: AmazonS3Builder, (name, value): (String, String)| {
                    builder.with_config(name.to_lowercase().parse().unwrap(), value)
                };
                let builder = AmazonS3Builder::new().with_url(minio.url());
                put(&minio.env().into_iter().fold(builder, configure).build().unwrap(), objects).await;
            }
            Self::Directory(folder) => put(&LocalFileSystem::new_with_prefix(folder).unwrap(), objects).await,
        }
    }

    /// The images in the simulated store, in byte order.
    pub fn images(&self) -> Vec<String> {
        self.s3()
            .unwrap()
            .keys()
            .into_iter()
            .filter(|key| !key.contains(".blobtend") && !key.contains(".trash/"))
            .collect()
    }
}

async fn put(client: &dyn ObjectStore, objects: impl Iterator<Item = &mut Verification>) {
    let put_one = async |object: &mut Verification| {
        let stored = client.put(&Path::parse(object.key.as_str()).unwrap(), BYTES.into()).await.unwrap();
        object.size = BYTES.len() as u64;
        object.etag = stored.e_tag.map(|etag| etag.trim_matches('"').to_owned());
    };
    futures::stream::iter(objects).for_each_concurrent(16, &put_one).await;
}
