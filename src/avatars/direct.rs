//! Direct uploads: the client puts its bytes under a staging key, and then asks for them to be used.
//!
//! A signed PUT can be replayed until it expires, so a staged object is never selected. Completing
//! the upload reads it once, and stores what it read as any other upload.

use std::collections::BTreeMap;
use std::fmt;

use blobtend_domain::{Command, Expected, ObjectKey, OwnerId, Retention, Term, Time, UploadId};
use blobtend_projections::{Answer, Outcome, Pointer, StartedUpload};
use blobtend_storage::{Access, SignedUrl};
use bytes::Bytes;
use chrono::{TimeDelta, Utc};

use super::download::NO_IMAGE_TYPE;
use super::idempotency::pointer_in;
use super::upload::check_size;
use crate::access::links::Grant;
use crate::{Blobtend, Error, Result, SlotHandle, Upload};

/// Where a client can PUT an image, with no other credential.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirectUpload {
    /// Names the upload when it is completed.
    pub id: UploadId,
    /// blobtend's own links are relative: `/links/<token>`.
    pub url: String,
    /// What the PUT must carry.
    pub headers: BTreeMap<String, String>,
    /// For the PUT. The upload can be completed for as long again.
    pub expires_at: Time,
}

/// One of blobtend's own upload links, found valid.
#[derive(Debug)]
#[must_use]
pub struct StagingLink {
    blobtend: Blobtend,
    grant: Grant,
}

/// A direct upload whose bytes have arrived, and have not been read.
#[derive(Debug)]
#[must_use]
pub struct Staged {
    target: SlotHandle,
    expected: Expected,
    erasures: u64,
    key: ObjectKey,
    size: u64,
    /// What an earlier completion was told.
    first_answer: Option<Answer>,
}

impl SlotHandle {
    /// Begins an upload whose bytes go straight to the store, where that can sign a URL. A change
    /// or an erase before it is [completed](Blobtend::complete_direct_upload) wins over it.
    pub async fn start_direct_upload(&self) -> Result<DirectUpload> {
        let Self { blobtend, owner, slot, .. } = self;
        let id = UploadId(blobtend.db().random());
        let begun = self.begin_upload().await?;
        blobtend.leave_mark().await?;
        let (expected, erasures) = (begun.expected(), begun.erasures());
        let started = StartedUpload { id, owner: owner.clone(), slot: slot.clone(), expected, erasures };
        blobtend.db().add_upload(&started).await?;

        let (id, age) = self.first_started(id).await?.unwrap_or((id, TimeDelta::zero()));
        let key = blobtend.place().prefix.staging_key(owner, id)?;
        let term = Term::starting(Utc::now() - age, Retention::LINK_LIFETIME);
        let SignedUrl { url, headers } = blobtend.sign(Access::Write, owner, &key, term).await?;
        Ok(DirectUpload { id, url, headers, expires_at: term.end })
    }

    /// The upload that an earlier request under this idempotency key started, and how long ago: its
    /// link must not outlast the time when its staged bytes are looked for.
    async fn first_started(&self, ours: UploadId) -> Result<Option<(UploadId, TimeDelta)>> {
        let Self { blobtend, owner, .. } = self;
        let Some(once) = self.clone().asked_to("start", "").once().cloned() else { return Ok(None) };
        let command = Command::Stage(blobtend.place().prefix.staging_key(owner, ours)?);
        let Outcome { earlier, facts, .. } = self.execute(command, Some(once)).await?;
        let Some(key) = earlier.and_then(|answer| answer.key) else { return Ok(None) };
        let first = key.as_str().rsplit('/').next().unwrap_or_default().parse()?;
        let started_at = blobtend.db().upload_started_at(first).await?.ok_or(Error::NoSuchUpload)?;
        Ok(Some((first, facts.now - started_at)))
    }
}

impl Blobtend {
    /// Checks one of blobtend's own upload links, before any body is read. `token` is what follows
    /// `/links/`.
    pub async fn staging_link(&self, token: &str) -> Result<StagingLink> {
        let (grant, loaded) = self.redeem(Access::Write, token).await?;
        // All that the log can say of a staging key is that it is deleted.
        if loaded.avatar.object(&grant.key).is_some() {
            return Err(Error::LinkExpired);
        }
        Ok(StagingLink { blobtend: self.clone(), grant })
    }

    /// Checks the staged bytes, stores them anew and points the slot at them. Doing it again gives
    /// the first answer, whatever has been staged since.
    pub async fn complete_direct_upload(&self, owner: &OwnerId, id: &UploadId) -> Result<Pointer> {
        self.staged_upload(owner, id).await?.complete().await
    }

    /// The first step of [`complete_direct_upload`](Self::complete_direct_upload), for a caller who
    /// bounds memory.
    pub async fn staged_upload(&self, owner: &OwnerId, id: &UploadId) -> Result<Staged> {
        let StartedUpload { slot, expected, erasures, .. } =
            self.db().open_upload(owner, *id).await?.ok_or(Error::NoSuchUpload)?;
        let target = self.avatar(owner).slot(slot).once_under(&format!("direct upload {id}"));
        let key = self.place().prefix.staging_key(owner, *id)?;
        let first_answer = target.first_answer().await?;
        let size = match first_answer {
            Some(_) => 0,
            None => self.store().await?.head(&key).await?.ok_or(Error::NothingStaged)?.size,
        };
        check_size(size)?;
        Ok(Staged { target, expected, erasures, key, size, first_answer })
    }
}

impl StagingLink {
    /// Stages the bytes as they are, in place of any that were sent before.
    pub async fn put(self, bytes: Bytes) -> Result<()> {
        let Self { blobtend, grant } = self;
        check_size(bytes.len() as u64)?;
        // After a body this slow, a sweep may have looked for it already.
        if Retention::LINK_LIFETIME.has_passed(grant.expires_at, Utc::now()) {
            return Err(Error::LinkExpired);
        }
        Ok(blobtend.store().await?.put(&grant.key, bytes, NO_IMAGE_TYPE).await?)
    }
}

impl Staged {
    /// The most that [`complete`](Self::complete) will read: 0 if the upload has had its answer.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Checks the staged bytes, stores them under a new key, and points the slot at it.
    pub async fn complete(self) -> Result<Pointer> {
        if let Some(answer) = self.first_answer {
            return pointer_in(answer);
        }
        let upload = Upload::resumed(self.target.clone(), self.expected, self.erasures);
        let result = async { upload.put(self.read().await?).await?.commit().await }.await;
        self.target.settle(result).await
    }

    async fn read(&self) -> Result<Bytes> {
        let download = match self.target.blobtend.stream_object(&self.key, None, None).await {
            Err(Error::Missing(_)) => Err(Error::NothingStaged),
            result => result,
        }?;
        check_size(download.size)?;
        if download.size > self.size {
            return Err(Error::Restaged);
        }
        download.bytes().await
    }
}

impl fmt::Debug for DirectUpload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DirectUpload({}, until {})", self.id, self.expires_at)
    }
}
