//! Erasing an owner: every slot is cleared, and every image removed at once. A receipt accounts for it.

use blobtend_domain::{IdempotencyKey, OwnerId};
use blobtend_reconciler::{Control, ErasePreview, Receipt, Run, erase, preview_erase, receipt};

use crate::{Blobtend, Error, Result, SlotHandle};

impl Blobtend {
    /// Clears every slot of an owner and removes all their images now. History stays.
    pub async fn erase(&self, owner: &OwnerId, control: &Control) -> Result<Run> {
        self.erase_once(owner, None, control).await
    }

    /// What [`erase`](Self::erase) would remove, and what it would leave. It changes nothing.
    pub async fn preview_erase(&self, owner: &OwnerId, control: &Control) -> Result<ErasePreview> {
        owner.check_not_reserved()?;
        Ok(preview_erase(&self.reconciler().await?, owner, control).await?)
    }

    /// Like [`erase`](Self::erase). A repeat under the same key erases nothing that was uploaded
    /// since: it answers with the first run if that was done, and otherwise finishes its work.
    pub(crate) async fn erase_once(
        &self,
        owner: &OwnerId,
        key: Option<IdempotencyKey>,
        control: &Control,
    ) -> Result<Run> {
        let target =
            key.into_iter().fold(self.avatar(owner), SlotHandle::idempotency_key).asked_to("erase", "");
        let run = erase(&self.reconciler().await?, owner, target.once().cloned(), control).await;
        self.retry_in_background();
        run.map_err(|stopped| match stopped.cause {
            blobtend_reconciler::Error::Database(blobtend_projections::Error::KeyReused) => Error::KeyReused,
            _ => stopped.into(),
        })
    }

    /// `None` if the owner has never been erased. It asks only the database.
    pub async fn receipt(&self, owner: &OwnerId) -> Result<Option<Receipt>> {
        self.receipt_after(owner, 0).await
    }

    /// The same receipt, listing the keys that follow an earlier one's [`next`](Receipt::next).
    pub async fn receipt_after(&self, owner: &OwnerId, after: u64) -> Result<Option<Receipt>> {
        Ok(receipt(self.db(), self.place(), owner, after).await?)
    }
}
