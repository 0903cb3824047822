//! An image's bytes: under their true type, and whole only if they are those that were verified.

use std::collections::HashSet;
use std::fmt;

use blobtend_domain::{Content, Digest, ObjectKey, OwnerId, Refusal, Scope};
use blobtend_projections::Pointer;
use blobtend_storage::Sighting;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sha2::{Digest as _, Sha256};

use super::upload::check_size;
use crate::{Blobtend, Error, Result, SlotHandle};

/// The type of anything but an accepted image, under which no browser renders it.
pub(crate) const NO_IMAGE_TYPE: &str = "application/octet-stream";
/// How much [`blobtend_images::sniff`] looks at.
const SIGNATURE_BYTES: usize = 12;

type Body = BoxStream<'static, Result<Bytes>>;

/// An image on its way from the store.
#[non_exhaustive]
pub struct Download {
    /// Told from the bytes, whatever the store or the key says.
    pub content_type: String,
    /// The length of the body, in bytes.
    pub size: u64,
    /// Strong, and without quotes: the SHA-256 where that is known.
    pub etag: String,
    /// If the bytes are not those that were verified, an error takes the place of the last chunk.
    pub body: Body,
}

impl SlotHandle {
    /// The current image. Bytes other than those that were verified are an error.
    pub async fn download(&self) -> Result<(Pointer, Bytes)> {
        let pointer = self.pointer().await?;
        let download = self.blobtend.stream(&pointer).await?;
        Ok((pointer, download.bytes().await?))
    }
}

impl Blobtend {
    /// The image that a pointer names, in constant memory.
    pub async fn stream(&self, pointer: &Pointer) -> Result<Download> {
        let Pointer { owner, slot, key, size, legacy, content, .. } = pointer;
        let key = key.as_ref().ok_or_else(|| Error::NoImage { owner: owner.clone(), slot: slot.clone() })?;
        // A legacy object was never verified, and the old application may overwrite it.
        self.stream_object(key, size.filter(|_| !legacy), content.as_ref()).await
    }

    /// Any image of an owner that was verified and is not deleted, be it current or not.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub(crate) async fn stream_key(&self, owner: &OwnerId, key: &ObjectKey) -> Result<Download> {
        let loaded = self.db().load(owner, Scope::Narrow(None), &[key]).await?;
        let verified = loaded.avatar.servable(key, &loaded.facts)?;
        self.stream_object(key, Some(verified.size), verified.content.as_ref()).await
    }

    /// Those of these keys that [`stream_key`](Self::stream_key) would look for.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub(crate) async fn showable(&self, keys: &[(&OwnerId, &ObjectKey)]) -> Result<HashSet<ObjectKey>> {
        let loaded = keys.iter().zip(self.db().load_each(keys, Scope::Narrow(None)).await?);
        Ok(loaded
            .filter_map(|((_, key), it)| Some(it.avatar.servable(key, &it.facts).ok()?.key.clone()))
            .collect())
    }

    /// `size` and `content` are what was verified, if anything.
    pub(crate) async fn stream_object(
        &self,
        key: &ObjectKey,
        size: Option<u64>,
        content: Option<&Content>,
    ) -> Result<Download> {
        let sha256 = content.map(|content| content.sha256);
        let (seen, body) = self.checked_body(key, size, sha256).await?;
        let (content_type, body) = match content {
            Some(content) => (content.content_type.clone(), body),
            None => sniffed(body).await?,
        };
        let etag = sha256.unwrap_or_else(|| {
            let version = seen.etag.or(seen.modified.map(|time| time.to_rfc3339())).unwrap_or_default();
            Digest::of(format!("{key}\n{}\n{version}", seen.size))
        });
        Ok(Download { content_type, size: seen.size, etag: etag.to_string(), body })
    }

    /// An object's bytes, which end in an error unless they have this size and SHA-256.
    pub(crate) async fn checked_body(
        &self,
        key: &ObjectKey,
        size: Option<u64>,
        sha256: Option<Digest>,
    ) -> Result<(Sighting, Body)> {
        let (seen, body) =
            self.store().await?.stream(key).await?.ok_or_else(|| Error::Missing(key.clone()))?;
        if size.is_some_and(|size| size != seen.size) {
            return Err(Refusal::Changed(key.clone()).into());
        }
        let body = checked(body.err_into().boxed(), key.clone(), seen.size, sha256);
        Ok((seen, body))
    }
}

impl Download {
    /// Reads the whole body into memory, unless it is larger than an upload may be. An import or a
    /// legacy template can name an object of any size.
    pub async fn bytes(mut self) -> Result<Bytes> {
        check_size(self.size).map_err(|_| Error::TooLargeToHold(self.size))?;
        let mut bytes = Vec::with_capacity(self.size as usize);
        while let Some(chunk) = self.body.try_next().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }
}

/// Gives the chunk that completes `size` only if everything is right, and never more than that.
fn checked(body: Body, key: ObjectKey, size: u64, sha256: Option<Digest>) -> Body {
    let start = (body, key, size, sha256.map(|expected| (Sha256::new(), expected)));
    let step = |(mut body, key, left, mut hash): (Body, ObjectKey, u64, Option<(Sha256, Digest)>)| async move {
        let chunk = body.try_next().await?;
        let bytes = chunk.as_deref().unwrap_or_default();
        hash.iter_mut().for_each(|(hasher, _)| hasher.update(bytes));
        let is_intact = || hash.as_ref().is_none_or(|(hasher, sum)| hasher.clone().finalize()[..] == sum.0);
        match (left.checked_sub(bytes.len() as u64), chunk) {
            (Some(0), None) => Ok(None),
            (Some(left), Some(chunk)) if left > 0 || is_intact() => {
                Ok(Some((chunk, (body, key, left, hash))))
            }
            _ => Err(Refusal::Changed(key).into()),
        }
    };
    stream::try_unfold(start, step).fuse().boxed()
}

/// The type that a body's first bytes show, and the body, whole again.
async fn sniffed(mut body: Body) -> Result<(String, Body)> {
    let mut start = Vec::new();
    while start.len() < SIGNATURE_BYTES
        && let Some(chunk) = body.try_next().await?
    {
        start.extend_from_slice(&chunk);
    }
    let content_type = blobtend_images::sniff(&start).map_or(NO_IMAGE_TYPE, |format| format.media_type());
    Ok((content_type.to_owned(), stream::iter([Ok(start.into())]).chain(body).boxed()))
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { content_type, size, etag, .. } = self;
        write!(f, "Download({size} bytes of {content_type}, {etag})")
    }
}
