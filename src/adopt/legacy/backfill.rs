//! Copies legacy objects to keys of their own, beside live uploads.

use blobtend_domain::{ObjectKey, Retirement, Revision};
use blobtend_images::{ImageError, MAX_BYTES};
use blobtend_reconciler::{Census, Control, LegacyObject, LegacySlots, Phase, Steer};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;

use crate::{Blobtend, ErrorKind, Result};

/// Each holds an image in memory.
const COPIES_AT_ONCE: usize = 16;
const MAX_FAILURES_LISTED: usize = 1_000;

/// What became of the legacy objects in one backfill.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Backfilled {
    /// Now under a new key, which their slot points at.
    pub copied: u64,
    /// Set by a live writer in the meantime, or no longer in the store.
    pub overtaken: u64,
    /// Not acceptable as an upload. Reads still fall back to these.
    pub failed: u64,
    /// Slots that still fall back, including those that failed.
    pub remaining: u64,
    /// The first 1,000.
    pub failures: Vec<BackfillFailure>,
}

/// A legacy object that could not be copied.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BackfillFailure {
    /// Where it lies.
    pub key: ObjectKey,
    /// For a person.
    pub reason: String,
}

enum CopyOutcome {
    Done,
    Overtaken,
    Failed(BackfillFailure),
}

impl Blobtend {
    /// Copies up to `limit` legacy objects to new keys, as uploads that expect revision 0. So it
    /// deletes nothing, loses to any live writer, and carries on where an earlier run stopped.
    pub async fn backfill(&self, limit: u64, control: &Control) -> Result<Backfilled> {
        control.supervise(self.copy_legacy(limit, control)).await
    }

    async fn copy_legacy(&self, limit: u64, control: &Control) -> Result<Backfilled> {
        let (template, store, retention) =
            (self.legacy_template().await?, self.store().await?, self.retention().await?);
        let mut census = Census::begin(self.db(), store, &template, retention, control).await?;
        let mut done = Backfilled::default();
        control.begin(Phase::Copying);
        while let Some(mut objects) = census.next_batch().await? {
            objects.retain(|object| object.state == Retirement::Serving);
            done.remaining += objects.len() as u64;
            // Failures do not use up the limit, or enough of them would stop every later run.
            while done.copied < limit && !objects.is_empty() {
                let next: Vec<_> =
                    objects.drain(..objects.len().min((limit - done.copied) as usize)).collect();
                let mut copies = futures::stream::iter(next)
                    .map(|object| self.copy(object, control))
                    .buffer_unordered(COPIES_AT_ONCE);
                while let Some(copy) = copies.try_next().await? {
                    control.advance(1);
                    done.count(copy);
                }
            }
        }
        self.db().set(&LegacySlots(done.remaining)).await?;
        Ok(done)
    }

    async fn copy(&self, object: LegacyObject, control: &Control) -> Result<CopyOutcome> {
        control.check()?;
        match self.try_copy(&object).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(CopyOutcome::Overtaken),
            Err(error) if error.kind() == ErrorKind::BadInput => Ok(CopyOutcome::failed(&object.key, error)),
            result => result,
        }
    }

    async fn try_copy(&self, LegacyObject { owner, key, .. }: &LegacyObject) -> Result<CopyOutcome> {
        let (slot, store) = (self.avatar(owner).if_revision(Revision(0)), self.store().await?);
        // Begun first, so that an erase is noticed whether it comes before the next look or after.
        let upload = slot.begin_upload().await?;
        if !slot.falls_back_to(key).await? {
            return Ok(CopyOutcome::Overtaken);
        }
        let Some((read, bytes)) = store.read(key, MAX_BYTES as u64).await? else {
            return Ok(CopyOutcome::Overtaken);
        };
        let stored = upload.store(bytes.ok_or(ImageError::TooManyBytes { limit: MAX_BYTES })?).await?;
        // The copy must not hide what the old application has done since. If the slot has moved,
        // the commit loses anyway, and records the copy for cleanup.
        let has_changed = store.head(key).await?.is_none_or(|now| now.etag != read.etag);
        if has_changed && slot.falls_back_to(key).await? {
            return Ok(CopyOutcome::failed(key, "it changed while it was being copied; run it again"));
        }
        stored.commit().await.map(|_| CopyOutcome::Done)
    }
}

impl CopyOutcome {
    fn failed(key: &ObjectKey, reason: impl ToString) -> Self {
        Self::Failed(BackfillFailure { key: key.clone(), reason: reason.to_string() })
    }
}

impl Backfilled {
    fn count(&mut self, copy: CopyOutcome) {
        match copy {
            CopyOutcome::Done => (self.copied, self.remaining) = (self.copied + 1, self.remaining - 1),
            CopyOutcome::Overtaken => {
                (self.overtaken, self.remaining) = (self.overtaken + 1, self.remaining - 1)
            }
            CopyOutcome::Failed(failure) => {
                self.failed += 1;
                self.failures.extend((self.failures.len() < MAX_FAILURES_LISTED).then_some(failure));
            }
        }
    }
}
