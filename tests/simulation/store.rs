//! The store as a process sees it: each request is a call on its line.

use std::fmt;

use async_trait::async_trait;
use blobtend::object_store::path::Path;
use blobtend::object_store::{
    CopyMode, CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};

use crate::line::{Call, Line, Order};

pub fn broken() -> Error {
    Error::Generic { store: "simulated", source: "the connection broke".into() }
}

pub fn not_found(key: &str) -> Error {
    Error::NotFound { path: key.into(), source: "no such key".into() }
}

pub fn denied(key: &str) -> Error {
    Error::PermissionDenied { path: key.into(), source: "access denied".into() }
}

pub fn already_exists(key: &str) -> Error {
    Error::AlreadyExists { path: key.into(), source: "the name is taken".into() }
}

pub fn not_supported() -> Error {
    Error::NotSupported { source: "no conditional copies".into() }
}

#[async_trait]
impl ObjectStore for Line {
    async fn put_opts(&self, key: &Path, payload: PutPayload, _: PutOptions) -> Result<PutResult> {
        self.call(|reply| Call::Put(key.to_string(), payload.into(), reply)).await.map_err(|_| broken())?;
        Ok(PutResult { e_tag: None, version: None, extensions: Default::default() })
    }

    async fn get_opts(&self, key: &Path, _: GetOptions) -> Result<GetResult> {
        let found = self.call(|reply| Call::Get(key.to_string(), reply)).await.map_err(|_| broken())?;
        let object = found.ok_or_else(|| not_found(key.as_ref()))?;
        let meta = object.meta(key.as_ref());
        Ok(GetResult {
            payload: GetResultPayload::Stream(stream::iter([Ok(object.bytes)]).boxed()),
            range: 0..meta.size,
            meta,
            attributes: Default::default(),
            extensions: Default::default(),
        })
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let line = self.clone();
        let delete = move |key: Path| {
            let answer = line.call(|reply| Call::Delete(key.to_string(), reply));
            answer.map(|answer| answer.map_err(|_| broken())?.map(|()| key))
        };
        keys.and_then(delete).boxed()
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let answer = self.call(|reply| Call::List(format!("{}/", folder.unwrap()), reply));
        answer
            .map(|entries| stream::iter(entries.unwrap_or_else(|_| vec![Err(broken())])))
            .flatten_stream()
            .boxed()
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        panic!("blobtend starts no multipart upload")
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        panic!("blobtend lists without a delimiter")
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let only_if_free = matches!(options.mode, CopyMode::Create);
        let order = Order { from: from.to_string(), to: to.to_string(), only_if_free };
        self.call(|reply| Call::Copy(order, reply)).await.map_err(|_| broken())?
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("simulated")
    }
}
