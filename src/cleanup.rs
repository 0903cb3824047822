//! The reconciler's jobs, on a handle's database and store.

use blobtend_domain::{IdempotencyKey, OwnerId};
use blobtend_reconciler::{Control, KeyPatterns, ReconcileOptions, Run, Stakes};

use crate::open::find_or_found;
use crate::{Blobtend, Error, Result, Settings, SlotHandle};

impl Blobtend {
    /// Lists the prefix, judges every key, and removes the orphans.
    pub async fn reconcile(&self, options: ReconcileOptions, control: &Control) -> Result<Run> {
        Ok(self.reconciler().await?.reconcile(options, control).await?)
    }

    /// Removes what the log already knows is due, without listing any images.
    pub async fn sweep(&self, control: &Control) -> Result<Run> {
        Ok(self.reconciler().await?.sweep(control).await?)
    }

    /// Clears every slot of an owner and removes all their images now. History stays.
    pub async fn erase(&self, owner: &OwnerId, control: &Control) -> Result<Run> {
        self.erase_once(owner, None, control).await
    }

    /// Like [`erase`](Self::erase). A repeat under the same key erases nothing that was uploaded
    /// since: it answers with the first run if that was done, and otherwise finishes its work.
    pub async fn erase_once(
        &self,
        owner: &OwnerId,
        key: Option<IdempotencyKey>,
        control: &Control,
    ) -> Result<Run> {
        let target =
            key.into_iter().fold(self.avatar(owner), SlotHandle::idempotency_key).asked_to("erase", "");
        let run = self.reconciler().await?.erase(owner, target.once().cloned(), control).await;
        self.retry_in_background();
        run.map_err(|stopped| match stopped.cause {
            blobtend_reconciler::Error::Database(blobtend_projections::Error::KeyReused) => Error::KeyReused,
            _ => stopped.into(),
        })
    }

    /// A dry run for settings that have no database yet, as an empty one would see the store.
    /// It creates nothing.
    pub async fn preview(settings: Settings, options: ReconcileOptions, control: &Control) -> Result<Run> {
        let absent = Error::NoDatabase(settings.database.to_string());
        let blobtend = Self::scratch(settings).await?;
        let run = blobtend.reconcile(ReconcileOptions { dry_run: true, ..options }, control).await;
        blobtend.close().await;
        run.map(|run| Run { needs: [absent.to_string()].into_iter().chain(run.needs).collect(), ..run })
    }
}

/// A database about to claim a prefix, which need not be the one that it has used so far.
#[derive(Debug)]
pub struct Claimant {
    blobtend: Blobtend,
    key_patterns: KeyPatterns,
}

impl Claimant {
    /// Unlike [`Blobtend::open`], it accepts a store or prefix other than the database's own.
    pub async fn open(settings: Settings) -> Result<Self> {
        let (database, home) = find_or_found(&settings).await?;
        let (place, key_patterns) =
            (settings.place(Some(&home))?, database.setting().await?.unwrap_or_default());
        Ok(Self { blobtend: Blobtend::new(settings, database, place), key_patterns })
    }

    /// The application's own key shapes that count as blobtend's, in place of the last claim's.
    pub fn key_patterns(self, key_patterns: KeyPatterns) -> Self {
        Self { key_patterns, ..self }
    }

    /// What the claim would put in this database's hands. Show it to a person first.
    pub async fn stakes(&self, control: &Control) -> Result<Stakes> {
        Ok(self.blobtend.reconciler().await?.stakes(self.key_patterns.clone(), control).await?)
    }

    /// `exclusive` says that no other program writes under the prefix.
    pub async fn claim(self, exclusive: bool) -> Result<Blobtend> {
        let Self { blobtend, key_patterns } = self;
        // Patterns hold only under the claim that they were declared with, wherever this stops.
        blobtend.database().unset::<KeyPatterns>().await?;
        blobtend.reconciler().await?.claim(exclusive).await?;
        blobtend.database().set(&key_patterns).await?;
        Ok(blobtend)
    }
}
