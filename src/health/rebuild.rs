//! Recreating the projections.

use blobtend_projections::Rebuilt;
use blobtend_reconciler::{Control, Phase, Steer};

use crate::{Blobtend, Error, Result};

impl Blobtend {
    /// Makes the projections what the events say, in one commit and beside live traffic. After an
    /// error, or if it is stopped or dropped, they are as they were; only when the answer to the
    /// commit itself is lost may they be corrected. It changes no record, and nothing in the store.
    ///
    /// It refuses a log that differs from its seals: a forged event would move a pointer, and
    /// cleanup would then remove the true image.
    pub async fn rebuild(&self, control: &Control) -> Result<Rebuilt> {
        self.rebuild_if(self.check_seals(), control).await
    }

    /// Like [`rebuild`](Self::rebuild), for when the store is out of reach or its seals are known to
    /// be another log's. It takes the events on trust.
    pub async fn rebuild_without_seals(&self, control: &Control) -> Result<Rebuilt> {
        self.rebuild_if(async { Ok(()) }, control).await
    }

    async fn check_seals(&self) -> Result<()> {
        let (store, database) = (self.store().await?, self.db());
        let list = || async { Ok::<_, Error>(((), store.bookkeeping().await?.seals.pop_last())) };
        let ((), Some(seal)) = store.read_newest_seal(list).await? else { return Ok(()) };
        let (head, position) = (database.head().await?, seal.name.position);
        let is_sealed = position <= head.position
            && database.extend_chain(head.genesis(), 0, position).await? == seal.chain;
        if is_sealed { Ok(()) } else { Err(Error::NotAsSealed(position)) }
    }

    async fn rebuild_if(
        &self,
        check: impl Future<Output = Result<()>>,
        control: &Control,
    ) -> Result<Rebuilt> {
        control.begin(Phase::Reading);
        let correct = async {
            // The draft's error first, as it names the event.
            let (draft, check) =
                tokio::join!(self.db().draft_projections(|events| control.advance(events)), check);
            let draft = draft?;
            check?;
            Ok::<_, Error>(draft.correct().await?)
        };
        let corrected = tokio::select! {
            biased;
            () = control.stopped() => return Err(Error::RebuildInterrupted),
            corrected = correct => corrected?,
        };
        // Not to be interrupted, as nobody would know whether it went through.
        Ok(corrected.commit().await?)
    }
}
