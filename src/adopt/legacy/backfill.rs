//! From one overwritten key for each owner to unique keys, with no flag day.

use blobtend_domain::{LegacyTemplate, ObjectKey, Retirement, Revision};
use blobtend_images::{ImageError, MAX_BYTES};
use blobtend_reconciler::{Control, LegacyObject, LegacySlots, Phase, RetireOptions, Run};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;

use crate::{Blobtend, Error, ErrorKind, Result};

/// Each holds an image in memory.
const COPIES_AT_ONCE: usize = 16;
const MAX_FAILURES_LISTED: usize = 1_000;

/// What a template finds in the store.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LegacyCount {
    /// The one that reads now fall back to.
    pub template: LegacyTemplate,
    /// Objects that fit it.
    pub found: u64,
    /// Slots that fall back to one of them.
    pub legacy_slots: u64,
}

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
    /// Makes reads of a default slot that has never been set fall back to the template's key.
    pub async fn set_legacy(&self, template: LegacyTemplate, control: &Control) -> Result<LegacyCount> {
        let (found, serving) = self.reconciler().await?.count_legacy(&template, control).await?;
        self.db().set(&template).await?;
        self.forget_recent_settings();
        self.db().set(&serving).await?;
        Ok(LegacyCount { template, found, legacy_slots: serving.0 })
    }

    /// Ends the fallback. It deletes nothing.
    pub async fn unset_legacy(&self) -> Result<()> {
        self.db().unset::<LegacyTemplate>().await?;
        self.forget_recent_settings();
        Ok(self.db().unset::<LegacySlots>().await?)
    }

    /// Copies up to `limit` legacy objects to new keys, as uploads that expect revision 0. So it
    /// deletes nothing, loses to any live writer, and carries on where an earlier run stopped.
    pub async fn backfill(&self, limit: u64, control: &Control) -> Result<Backfilled> {
        control.supervise(self.copy_legacy(limit, control)).await
    }

    /// Deletes and removes legacy objects, a full window after their pointers moved.
    pub async fn retire(&self, options: RetireOptions, control: &Control) -> Result<Run> {
        Ok(self.reconciler().await?.retire(&self.legacy_template().await?, options, control).await?)
    }

    async fn legacy_template(&self) -> Result<LegacyTemplate> {
        self.db().setting().await?.ok_or(Error::NoLegacyTemplate)
    }

    async fn copy_legacy(&self, limit: u64, control: &Control) -> Result<Backfilled> {
        let (template, reconciler) = (self.legacy_template().await?, self.reconciler().await?);
        let (mut census, mut done) = (reconciler.census(&template, control).await?, Backfilled::default());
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
