//! Upload: check the image, put it under a new key, look at it, and only then commit.
//!
//! No step removes an object because a later one failed, since a failed commit may have gone
//! through. What is left over is an orphan, and the reconciler's to find.

use blobtend_domain::{Check, Command, Content, Digest, Expected, ObjectKey, Refusal, Verification};
use blobtend_images::{Image, ImageError};
use blobtend_projections::Pointer;
use bytes::Bytes;

use crate::{Blobtend, Error, Result, SlotHandle};

/// An upload that has begun: it knows the revision that it must find, and awaits its bytes.
#[derive(Debug)]
#[must_use]
pub struct Upload {
    target: SlotHandle,
    expected: Expected,
    erasures: u64,
}

/// An upload whose bytes are in the store, and that nothing points at yet.
#[derive(Debug)]
#[must_use = "until it is committed, the object is an orphan"]
pub struct StoredUpload {
    upload: Upload,
    object: Verification,
}

impl SlotHandle {
    /// Checks an image, strips its private metadata, stores it, and points the slot at it.
    pub async fn upload(&self, image: impl Into<Bytes>) -> Result<Pointer> {
        self.begin_upload().await?.store(image).await?.commit().await
    }

    /// The first step of [`upload`](Self::upload). Take it before reading a slow request's body, so
    /// that a change or an erase in the meantime is noticed.
    pub async fn begin_upload(&self) -> Result<Upload> {
        let (loaded, expected) = self.begin(&[]).await?;
        Ok(Upload { target: self.clone(), expected, erasures: loaded.facts.erasures })
    }
}

impl Upload {
    pub async fn store(self, image: impl Into<Bytes>) -> Result<StoredUpload> {
        let blobtend = &self.target.blobtend;
        let (Image { bytes, format, width, height, .. }, sha256) = prepare(blobtend, image.into()).await?;
        let store = blobtend.store().await?;
        let key = store.prefix().new_key(&self.target.owner, rand::random(), format.extension())?;
        let size = bytes.len() as u64;

        blobtend.leave_mark().await?;
        store.put(&key, bytes.into(), format.media_type()).await?;
        let etag = match store.head(&key).await? {
            Some(seen) if seen.size == size => seen.etag,
            Some(_) => return Err(Refusal::Changed(key).into()),
            None => return Err(Error::Overtaken(key)),
        };
        let content = Content { content_type: format.media_type().to_owned(), width, height, sha256 };
        let object = Verification { key, size, etag, check: Check::Head, content: Some(content) };
        Ok(StoredUpload { upload: self, object })
    }
}

impl StoredUpload {
    pub fn key(&self) -> &ObjectKey {
        &self.object.key
    }

    pub async fn commit(self) -> Result<Pointer> {
        let Self { upload: Upload { target, expected, erasures }, object } = self;
        match target.commit(Command::Upload { object, slot: target.slot.clone(), expected, erasures }).await {
            Err(Error::Refused(Refusal::Deleted(key))) => Err(Error::Overtaken(key)),
            result => result,
        }
    }
}

async fn prepare(blobtend: &Blobtend, input: Bytes) -> Result<(Image, Digest), ImageError> {
    let turn = blobtend.shared.image_checks.clone().acquire_owned().await;
    let work = tokio::task::spawn_blocking(move || {
        // Held here, as the work goes on even if the caller goes away.
        let _turn = turn;
        let image = blobtend_images::prepare(&input)?;
        let sha256 = Digest::of(&image.bytes);
        Ok((image, sha256))
    });
    work.await.unwrap_or(Err(ImageError::NotAnImage))
}
