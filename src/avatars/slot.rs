//! Changing one slot.

use blobtend_domain::{Command, Expected, Likeness, ObjectKey, OwnerId, Refusal, Revision, Scope, Slot};
use blobtend_projections::{Loaded, Once, Outcome, Pointer, Request};

use super::idempotency::{Idempotency, pointer_in};
use crate::{Blobtend, Error, Result};

/// One slot of one owner, and the revision that a change to it expects.
///
/// Unless told otherwise, a change expects the revision that is current when it begins.
#[derive(Debug, Clone)]
#[must_use]
pub struct SlotHandle {
    pub(crate) blobtend: Blobtend,
    pub(crate) owner: OwnerId,
    pub(crate) slot: Slot,
    pub(crate) expected: Option<Expected>,
    pub(crate) idempotency: Idempotency,
}

impl Blobtend {
    /// An owner's `default` slot.
    pub fn avatar(&self, owner: &OwnerId) -> SlotHandle {
        SlotHandle {
            blobtend: self.clone(),
            owner: owner.clone(),
            slot: Slot::default(),
            expected: None,
            idempotency: Idempotency::None,
        }
    }
}

impl SlotHandle {
    /// Another slot of the same owner.
    pub fn slot(self, slot: Slot) -> Self {
        Self { slot, ..self }
    }

    /// A change wins only if the slot is still at this revision.
    pub fn if_revision(self, revision: Revision) -> Self {
        Self { expected: Some(Expected::Revision(revision)), ..self }
    }

    /// A change wins whatever has happened to the slot, short of an erase.
    pub fn last_wins(self) -> Self {
        Self { expected: Some(Expected::Any), ..self }
    }

    /// Points the slot at an earlier upload, after a fresh check that it exists unchanged.
    pub async fn select(&self, key: &ObjectKey) -> Result<Pointer> {
        let this = self.clone().asked_to("select", key.as_str());
        this.unless_answered(async {
            let (loaded, expected) = self.begin(&[key]).await?;
            let object = match self.blobtend.store().await?.recheck(loaded.avatar.verified(key)?).await? {
                Some((Likeness::Same, fresh)) => fresh,
                Some(_) => return Err(Refusal::Changed(key.clone()).into()),
                None => return Err(Error::Missing(key.clone())),
            };
            self.blobtend.leave_mark().await?;
            this.commit(Command::Select { object, slot: self.slot.clone(), expected }).await
        })
        .await
    }

    /// Leaves the slot without an image. The image itself stays for the retention window.
    pub async fn clear(&self) -> Result<Pointer> {
        let this = self.clone().asked_to("clear", "");
        this.unless_answered(async {
            let (loaded, expected) = self.begin(&[]).await?;
            let state = loaded.avatar.slot(&self.slot);
            let legacy = self.fallback(state.revision).await?;
            if state.key.is_some() || legacy.is_some() {
                self.blobtend.leave_mark().await?;
            }
            this.commit(Command::Clear { slot: self.slot.clone(), expected, legacy }).await
        })
        .await
    }

    /// The state that a change starts from, and the revision that it therefore expects.
    pub(crate) async fn begin(&self, keys: &[&ObjectKey]) -> Result<(Loaded, Expected)> {
        self.owner.check_not_reserved()?;
        let loaded = self.blobtend.db().load(&self.owner, Scope::Narrow(Some(&self.slot)), keys).await?;
        let current = Expected::Revision(loaded.avatar.slot(&self.slot).revision);
        Ok((loaded, self.expected.unwrap_or(current)))
    }

    /// Answers with the pointer as this command left it, whatever has happened since.
    pub(crate) async fn commit(&self, command: Command) -> Result<Pointer> {
        self.answer(self.execute(command, self.once().cloned()).await?, None).await
    }

    /// A command that concerns no slot answers with the pointer that it is given.
    pub(crate) async fn commit_showing(&self, command: Command, shown: Pointer) -> Result<Pointer> {
        let once = self.once().cloned().map(|once| once.answering(shown.clone()));
        self.answer(self.execute(command, once).await?, Some(shown)).await
    }

    pub(crate) async fn execute(&self, command: Command, once: Option<Once>) -> Result<Outcome> {
        let request =
            Request { owner: self.owner.clone(), command, metadata: self.blobtend.metadata(), once };
        Ok(self.blobtend.db().execute_one(request).await?)
    }

    /// What the caller is told of a command's outcome.
    pub(crate) async fn answer(&self, outcome: Outcome, shown: Option<Pointer>) -> Result<Pointer> {
        let Outcome { refusal, avatar, earlier, .. } = outcome;
        if let Some(answer) = earlier {
            return pointer_in(answer);
        }
        self.blobtend.retry_in_background();
        if matches!(refusal, Some(Refusal::Conflict { .. })) {
            // A conflict that goes uncounted is still a conflict, and no other error.
            let _ = self.blobtend.db().count_conflict().await;
        }
        match refusal {
            Some(refusal) => Err(refusal.into()),
            None => Ok(shown.unwrap_or_else(|| Pointer::of(&self.owner, &self.slot, &avatar))),
        }
    }
}
