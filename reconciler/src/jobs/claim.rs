//! A person's word that this database is the one that knows the prefix's images.

use blobtend_domain::LegacyTemplate;
use blobtend_storage::Place;
use serde::Serialize;

use super::reconcile::{ReconcileOptions, reconcile};
use crate::error::Result;
use crate::hook::HookPaused;
use crate::judge::KeyPatterns;
use crate::own::{Home, LegacyInherited};
use crate::reconciler::Reconciler;
use crate::run::{Control, Counts, ForeignShape, Stopped};

/// What a claim would put in this database's hands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ClaimPreview {
    /// The store and prefix to be claimed.
    #[serde(flatten)]
    pub place: Place,
    /// Where the database has kept its images until now, if elsewhere.
    pub moved_from: Option<Place>,
    /// Marks of other databases, which would be dropped.
    pub unknown_marks: usize,
    /// Seals that this log does not extend, which would be dropped.
    pub unknown_seals: usize,
    /// Stamps of runs that this database has no record of, which would be dropped.
    pub unknown_runs: usize,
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

/// Shows what a claim with these patterns would mean, by a dry run.
pub async fn preview_claim(
    reconciler: &Reconciler,
    key_patterns: KeyPatterns,
    control: &Control,
) -> Result<ClaimPreview, Stopped> {
    let options =
        ReconcileOptions { try_patterns: Some(key_patterns.clone()), ..ReconcileOptions::dry_run() };
    let run = reconcile(reconciler, options, control).await?;
    let (alien, moved_from) = (reconciler.ownership().alien_files().await?, former_home(reconciler).await?);
    let queue = reconciler.database.queue_counts(None).await.map_err(crate::error::Error::from)?;
    Ok(ClaimPreview {
        place: reconciler.store.place().clone(),
        moved_from,
        unknown_marks: alien.marks.len(),
        unknown_seals: alien.seals.len(),
        unknown_runs: alien.stamps.len(),
        queued: queue.waiting + queue.retrying + queue.awaiting_hook,
        key_patterns,
        foreign_shapes: run.foreign_shapes,
        counts: run.counts,
    })
}

/// Claims the prefix. `exclusive` says that no other program writes under it.
pub async fn claim(reconciler: &Reconciler, exclusive: bool, key_patterns: &KeyPatterns) -> Result<()> {
    let database = &reconciler.database;
    // A database that moves may be a staging copy, with a hook and a template that are production's.
    if former_home(reconciler).await?.is_some() {
        if database.hook().await?.is_some() {
            database.set(&HookPaused).await?;
        }
        if database.setting::<LegacyTemplate>().await?.is_some() {
            database.set(&LegacyInherited).await?;
        }
    }
    // Patterns hold only under the claim that they were declared with, wherever this stops.
    database.unset::<KeyPatterns>().await?;
    reconciler.ownership().claim(exclusive).await?;
    Ok(database.set(key_patterns).await?)
}

async fn former_home(reconciler: &Reconciler) -> Result<Option<Place>> {
    let home = reconciler.database.setting().await?.map(|Home(home)| home);
    Ok(home.filter(|home| home != reconciler.store.place()))
}
