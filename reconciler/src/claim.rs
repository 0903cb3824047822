//! A person's word that this database is the one that knows the prefix's images.

use blobtend_storage::Place;
use serde::Serialize;

use crate::error::Result;
use crate::ownership::Sealed;
use crate::{Control, Counts, ForeignShape, Home, KeyPatterns, ReconcileOptions, Reconciler, Stopped};

/// What a claim would put in this database's hands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Stakes {
    /// The store and prefix to be claimed.
    #[serde(flatten)]
    pub place: Place,
    /// Where the database has kept its images until now, if elsewhere.
    pub moved_from: Option<Place>,
    /// Marks of other databases, which would be dropped.
    pub unknown_marks: usize,
    /// Seals that this log does not extend, which would be dropped.
    pub unknown_seals: usize,
    /// Deleted keys, such as an erase leaves, whose bytes the next run would remove.
    pub queued: u64,
    /// The application's own key shapes that would count as blobtend's.
    pub key_patterns: KeyPatterns,
    /// The commonest shapes among the keys that would still be left alone.
    pub foreign_shapes: Vec<ForeignShape>,
    /// A dry run's view of the prefix.
    #[serde(flatten)]
    pub counts: Counts,
}

impl Reconciler {
    /// Shows what a claim with these patterns would mean, by a dry run.
    pub async fn stakes(&self, key_patterns: KeyPatterns, control: &Control) -> Result<Stakes, Stopped> {
        let options =
            ReconcileOptions { try_patterns: Some(key_patterns.clone()), ..ReconcileOptions::dry_run() };
        let run = self.reconcile(options, control).await?;
        let look = async {
            let (alien, place) = (self.inspect().await?.alien, self.store.place().clone());
            let moved_from =
                self.database.setting().await?.map(|Home(home)| home).filter(|home| *home != place);
            let queue = self.database.queue_counts(None).await?;
            Result::Ok(Stakes {
                queued: queue.waiting + queue.retrying + queue.awaiting_hook,
                place,
                moved_from,
                unknown_marks: alien.marks.len(),
                unknown_seals: alien.seals.len(),
                key_patterns,
                foreign_shapes: run.foreign_shapes,
                counts: run.counts,
            })
        };
        look.await.map_err(|error: crate::Error| error.into())
    }

    /// Claims the prefix. `exclusive` says that no other program writes under it.
    pub async fn claim(&self, exclusive: bool) -> Result<()> {
        // A claim holds for whichever place is recorded. So the new one must never meet the old
        // place, nor an old exclusive one the new place, wherever this stops.
        let home = Home(self.store.place().clone());
        if self.database.setting().await?.as_ref() != Some(&home) {
            if self.database.marks().await?.claim.is_some_and(|claim| claim.exclusive) {
                self.database.add_claimed_mark(false).await?;
            }
            self.database.set(&home).await?;
        }
        // The new mark goes in before the others go out, so another database is never left unwarned.
        self.database.add_claimed_mark(exclusive).await?;
        self.database.set(&Sealed(false)).await?;
        self.leave_mark().await?;

        let mut inspection = self.inspect().await?;
        for &name in &inspection.found.seals {
            match self.store.read_seal(name).await {
                Err(blobtend_storage::Error::DamagedSeal(_)) => drop(inspection.alien.seals.insert(name)),
                other => drop(other?),
            }
        }
        self.store.drop_bookkeeping(&inspection.alien).await?;
        self.prove_and_seal().await
    }
}
