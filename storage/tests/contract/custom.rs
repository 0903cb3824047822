//! An `ObjectStore` that a program hands in. object_store's own S3 client shows the trait's limits.

use std::sync::Arc;

use blobtend_storage::Removal::{Failed, Removed, Throttled};
use blobtend_storage::Store;
use blobtend_testkit::{Action, Op, S3};
use chrono::{TimeDelta, Utc};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, RetryConfig,
};

use crate::site::{RemoveKeys, assert_refused, key, listed_names, listing, open, open_custom};

pub fn over(s3: &S3) -> Store {
    let configure = |builder: AmazonS3Builder, (name, value): (String, String)| {
        builder.with_config(name.to_lowercase().parse().unwrap(), value)
    };
    let builder = s3.env().into_iter().fold(AmazonS3Builder::new(), configure).with_bucket_name(S3::BUCKET);
    let no_retries = RetryConfig { max_retries: 0, ..RetryConfig::default() };
    open_custom(Arc::new(builder.with_retry(no_retries).build().unwrap()))
}

#[test]
fn a_name_without_its_store_is_refused() {
    assert_refused(open("custom://ours", Vec::new()), "with_object_store");
}

#[tokio::test]
async fn a_store_that_keeps_no_content_type_still_takes_images() {
    let folder = tempfile::tempdir().unwrap();
    let store = open_custom(Arc::new(LocalFileSystem::new_with_prefix(&folder).unwrap()));
    store.put(&key("avatars/a"), "image".into(), "image/png").await.unwrap();
    assert_eq!(std::fs::read(folder.path().join("avatars/a")).unwrap(), b"image");
}

#[tokio::test]
async fn a_folder_marker_is_not_taken_for_the_key_without_its_slash() {
    let s3 = S3::start();
    let objects = [
        ("avatars/", ""),
        ("avatars/a", "image"),
        ("avatars/a/", ""),
        ("avatars/b/", "x"),
        ("avatars/c", ""),
    ];
    objects.iter().for_each(|(name, bytes)| s3.put(name, bytes));
    assert_eq!(listed_names(&over(&s3)).await, objects.map(|(name, _)| name));
}

#[tokio::test]
async fn an_old_marker_of_any_size_does_not_lend_its_age_to_a_key() {
    let (s3, yesterday) = (S3::start(), Utc::now() - TimeDelta::days(1));
    s3.put("avatars/a", [0; 200]);
    s3.put_at("avatars/a/", [0; 100], yesterday - TimeDelta::days(1));
    let spans: Vec<_> = over(&s3).scan_whole(|_| ()).await.unwrap().try_collect().await.unwrap();
    assert!(matches!(&spans[0].listed[..], [only] if only.size == 200 && only.modified > Some(yesterday)));
}

#[tokio::test]
async fn a_name_that_the_trait_cannot_list_is_an_error_that_names_it() {
    let s3 = S3::start();
    s3.put("avatars/a//b", "bytes");
    assert!(listing(&over(&s3)).await.unwrap_err().to_string().contains("avatars/a//b"));
}

#[tokio::test]
async fn a_keys_fault_is_told_from_the_stores() {
    let (s3, keys) = (S3::start(), ["avatars/a", "avatars/b", "avatars/c"].map(key));
    s3.deny_delete("avatars/b");
    s3.intercept(|it| if it.key() == "avatars/c" { Action::slow_down(0) } else { Action::Pass });
    let answers = over(&s3).remove_keys(&keys).await.unwrap();
    assert!(matches!(answers[..], [Removed, Failed(_), Throttled]), "{answers:?}");

    for fault in [Action::fail(404, "NoSuchBucket"), Action::fail(403, "InvalidAccessKeyId")] {
        s3.intercept(move |_| fault.clone());
        over(&s3).remove_keys(&keys).await.unwrap_err();
    }
    assert_eq!(s3.count(Op::List), 3);
}

/// An adapter whose author left out `copy`.
#[derive(Debug, Default)]
pub struct WithoutCopy(InMemory);

impl std::fmt::Display for WithoutCopy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait::async_trait]
impl ObjectStore for WithoutCopy {
    async fn put_opts(&self, path: &Path, bytes: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.0.put_opts(path, bytes, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.0.get_opts(path, options).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(paths)
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(folder)
    }

    async fn list_with_delimiter(&self, folder: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(folder).await
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(object_store::Error::NotSupported { source: "no copies".into() })
    }
}
