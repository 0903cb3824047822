//! An upload one step at a time, for a service that writes to the store itself.
//!
//! None of these moves a pointer. Each answers with the slot's pointer as read just before the
//! commit, and is a conflict if that is not at a revision that was [given](SlotHandle::if_revision).

use blobtend_domain::{
    Check, Command, Digest, Expected, Invalid, LegacyTemplate, ObjectKey, Refusal, Retention, Shape,
    Standing, Verification,
};
use blobtend_projections::Pointer;
use blobtend_storage::Sighting;

use super::upload::{check_size, content_of};
use crate::{Error, Result, SlotHandle};

impl SlotHandle {
    /// Records an object that the caller has just put under a key such as an upload of this owner gets:
    /// `<prefix>/<owner>/<32 random hex digits>.<ext>`. Unless it is then verified and selected,
    /// cleanup removes it after the retention window. It must never be written again.
    pub async fn record(&self, key: &ObjectKey) -> Result<Pointer> {
        self.step("record", key, async {
            self.blobtend.place().prefix.check_upload_key(&self.owner, key)?;
            let (loaded, _) = self.begin(&[key]).await?;
            // Before the store is asked, which would only say that a removed key is missing.
            loaded.avatar.check_new(key, &loaded.facts)?;
            let store = self.blobtend.store().await?;
            let Sighting { size, modified, .. } =
                store.head(key).await?.ok_or_else(|| Error::Missing(key.clone()))?;
            // An old object may be another program's, which cleanup holds only while it is unrecorded.
            if modified
                .is_none_or(|at| Retention::STAGING.has_passed(at, store.earlier_clock(loaded.facts.now)))
            {
                let why = format!(
                    "{key} was written more than {} ago; record an object as it is stored, or import it",
                    Retention::STAGING
                );
                return Err(Invalid::new("key", why).into());
            }
            Ok(Command::Record { key: key.clone(), size, erasures: loaded.facts.erasures })
        })
        .await
    }

    /// Reads a recorded object and checks it as an upload is checked, so that it can be
    /// [selected](Self::select). It will be served as it lies, so private metadata is refused.
    pub async fn verify(&self, key: &ObjectKey) -> Result<Pointer> {
        self.step("verify", key, async {
            let (loaded, _) = self.begin(&[key]).await?;
            let size = loaded.avatar.alive(key)?.size;
            Ok(Command::Verify { object: self.read_and_check(key, size).await? })
        })
        .await
    }

    /// Deletes a key that nothing points at: at once if it was never selected, and otherwise only
    /// after the retention window. The bytes are left to the removal queue.
    pub async fn delete(&self, key: &ObjectKey) -> Result<Pointer> {
        self.step("delete", key, async {
            let (loaded, _) = self.begin(&[key]).await?;
            if loaded.avatar.object(key).ok_or_else(|| Refusal::Unknown(key.clone()))?.standing
                != Standing::Deleted
            {
                self.check_deletable(key).await?;
            }
            Ok(Command::Discard { key: key.clone(), retention: self.blobtend.retention().await? })
        })
        .await
    }

    async fn step(
        &self,
        operation: &str,
        key: &ObjectKey,
        command: impl Future<Output = Result<Command>>,
    ) -> Result<Pointer> {
        let this = self.clone().asked_to(operation, key.as_str());
        this.unless_answered(async {
            let (command, mut pointer) = (command.await?, self.pointer().await?);
            if let Some(Expected::Revision(expected)) = self.expected
                && expected != pointer.revision
            {
                let conflict =
                    Refusal::Conflict { slot: self.slot.clone(), expected, current: pointer.revision };
                return this.commit(Command::Refuse(conflict)).await;
            }
            if let Command::Verify { object } = &command
                && pointer.key.as_ref() == Some(key)
            {
                pointer.content = object.content.clone();
            }
            self.blobtend.leave_mark().await?;
            this.commit_showing(command, pointer).await
        })
        .await
    }

    async fn read_and_check(&self, key: &ObjectKey, size: u64) -> Result<Verification> {
        check_size(size)?;
        // Taken before the read, so that it also bounds how many objects are in memory.
        let (store, turn) = (self.blobtend.store().await?, self.blobtend.image_turn().await);
        let (seen, bytes) = store.read(key, size).await?.ok_or_else(|| Error::Missing(key.clone()))?;
        let bytes = bytes.filter(|_| seen.size == size).ok_or_else(|| Refusal::Changed(key.clone()))?;
        let check = move || Ok(content_of(&blobtend_images::check_as_it_lies(&bytes)?, Digest::of(&bytes)));
        let content = turn.run(check).await?;
        // The store serves it under that type, and as `text/html` an image can run scripts.
        if let Some(stored) = seen.content_type.filter(|stored| !is_harmless(stored, &content.content_type)) {
            let why = format!("{key} is stored as `{stored}`; store it as {}", content.content_type);
            return Err(Invalid::new("key", why).into());
        }
        Ok(Verification {
            key: key.clone(),
            size,
            etag: seen.etag,
            check: Check::Read,
            content: Some(content),
        })
    }

    /// Another program may have written an imported or legacy name again. Only cleanup checks that.
    async fn check_deletable(&self, key: &ObjectKey) -> Result<()> {
        let legacy: Option<LegacyTemplate> = self.blobtend.db().setting().await?;
        let is_legacy = legacy.is_some_and(|template| template.owner_of(key.as_str()).is_some());
        if is_legacy || !matches!(self.blobtend.place().prefix.shape_of(key.as_str()), Shape::Upload(_)) {
            let why = format!("{key} is an imported or legacy name, which only cleanup or an erase deletes");
            return Err(Invalid::new("key", why).into());
        }
        Ok(())
    }
}

/// A store gives one of the last two to an object that was put without a type.
fn is_harmless(stored: &str, true_type: &str) -> bool {
    [true_type, "application/octet-stream", "binary/octet-stream"]
        .iter()
        .any(|it| stored.eq_ignore_ascii_case(it))
}
