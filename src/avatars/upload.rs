//! Upload: check the image, put it under a new key, look at it, and only then commit.
//!
//! No step removes an object because a later one failed, since a failed commit may have gone
//! through. What is left over is an orphan, and the reconciler's to find.

use blobtend_domain::{Check, Command, Content, Digest, Expected, ObjectKey, Refusal, Verification};
use blobtend_images::{Image, ImageError, MAX_BYTES};
use blobtend_projections::{Answer, Pointer};
use bytes::Bytes;
use tokio::sync::OwnedSemaphorePermit;

use super::idempotency::{Idempotency, pointer_in};
use crate::off_thread::off_thread;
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
pub struct StoredUpload(Stored);

#[derive(Debug)]
enum Stored {
    Now(Upload, Verification),
    /// By the first request with the same idempotency key.
    Earlier(ObjectKey, Answer),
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
    /// A repeat under an idempotency key that has had its answer stores nothing.
    pub async fn store(mut self, image: impl Into<Bytes>) -> Result<StoredUpload> {
        let input: Bytes = image.into();
        if matches!(self.target.idempotency, Idempotency::Key(_)) {
            let (turn, input) = (self.target.blobtend.image_turn().await, input.clone());
            let sha256 = turn.run(move || Ok(Digest::of(input))).await?;
            self.target = self.target.asked_to("upload", &sha256.to_string());
        }
        if let Some(answer) = self.target.first_answer().await?
            && let Some(key) = answer.key.clone()
        {
            return Ok(StoredUpload(Stored::Earlier(key, answer)));
        }
        self.put(input).await
    }

    /// Stores the image without looking for an earlier answer.
    pub(crate) async fn put(self, input: Bytes) -> Result<StoredUpload> {
        let blobtend = &self.target.blobtend;
        let prepare = move || {
            let image = blobtend_images::prepare(&input)?;
            Ok((content_of(&image, Digest::of(&image.bytes)), image))
        };
        let (content, Image { bytes, format, .. }) = blobtend.image_turn().await.run(prepare).await?;
        let store = blobtend.store().await?;
        let key = store.prefix().new_key(&self.target.owner, blobtend.db().random(), format.extension())?;
        let size = bytes.len() as u64;

        blobtend.leave_mark().await?;
        store.put(&key, bytes.into(), format.media_type()).await?;
        let etag = match store.head(&key).await? {
            Some(seen) if seen.size == size => seen.etag,
            Some(_) => return Err(Refusal::Changed(key).into()),
            None => return Err(Error::Overtaken(key)),
        };
        let object = Verification { key, size, etag, check: Check::Head, content: Some(content) };
        Ok(StoredUpload(Stored::Now(self, object)))
    }

    async fn commit(self, object: Verification) -> Result<Pointer> {
        let Self { target, expected, erasures } = self;
        let record = Command::Record { key: object.key.clone(), size: object.size, erasures };
        let upload = Command::Upload { object, slot: target.slot.clone(), expected, erasures };
        let outcome = target.execute(upload, target.once().cloned()).await?;
        if outcome.earlier.is_some() {
            // A twin came first. Recorded, these bytes are a known orphan; if not, reconcile finds them.
            let _ = target.execute(record, None).await;
        }
        target.answer(outcome, None).await
    }

    /// An upload that began in an earlier request, which read these two from it.
    pub(crate) fn resumed(target: SlotHandle, expected: Expected, erasures: u64) -> Self {
        Self { target, expected, erasures }
    }

    pub(crate) fn expected(&self) -> Expected {
        self.expected
    }

    pub(crate) fn erasures(&self) -> u64 {
        self.erasures
    }
}

impl StoredUpload {
    /// Where the bytes are. Nothing points at it until the commit.
    pub fn key(&self) -> &ObjectKey {
        let (Stored::Now(_, Verification { key, .. }) | Stored::Earlier(key, _)) = &self.0;
        key
    }

    /// Points the slot at the upload, unless another change or an erase came first.
    pub async fn commit(self) -> Result<Pointer> {
        let result = match self.0 {
            Stored::Earlier(_, answer) => pointer_in(answer),
            Stored::Now(upload, object) => upload.commit(object).await,
        };
        match result {
            Err(Error::Refused(Refusal::Deleted(key))) => Err(Error::Overtaken(key)),
            result => result,
        }
    }
}

/// Refuses an object by its size, before it is read.
pub(crate) fn check_size(size: u64) -> Result<(), ImageError> {
    if size > MAX_BYTES as u64 { Err(ImageError::TooManyBytes { limit: MAX_BYTES }) } else { Ok(()) }
}

pub(crate) fn content_of(image: &Image, sha256: Digest) -> Content {
    let content_type = image.format.media_type().to_owned();
    Content { content_type, width: image.width, height: image.height, sha256 }
}

/// The right to spend a core, and memory, on one image.
pub(crate) struct ImageTurn(Option<OwnedSemaphorePermit>);

impl Blobtend {
    pub(crate) async fn image_turn(&self) -> ImageTurn {
        ImageTurn(self.shared.image_checks.clone().acquire_owned().await.ok())
    }
}

impl ImageTurn {
    /// Works off the async threads.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> Result<T, ImageError> + Send + 'static,
    ) -> Result<T> {
        off_thread(move || {
            // Held here, as the work goes on even if the caller goes away.
            let _turn = self.0;
            Ok(work()?)
        })
        .await
    }
}
