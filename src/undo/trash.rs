//! Looking into the trash, restoring from it, and emptying it.

use blobtend_domain::{Invalid, ObjectKey, RunId, TrashPeriod};
use blobtend_projections::TrashFilter;
use blobtend_reconciler::{
    Control, Restored, Run, ToRestore, TrashedFile, empty_trash, restore, trashed_files,
};
use blobtend_storage::Spool;

use crate::{Blobtend, Result};

impl Blobtend {
    /// Sets how long the trash keeps a file, for every process and for what it holds already.
    pub async fn set_trash(&self, period: TrashPeriod) -> Result<()> {
        self.shared.settings.check_trash(period)?;
        Ok(self.db().set(&period).await?)
    }

    /// The next files that can be restored, in key order: all, or those that one run took.
    pub async fn trash(
        &self,
        run: Option<RunId>,
        after: Option<&TrashedFile>,
        limit: usize,
    ) -> Result<Vec<TrashedFile>> {
        Ok(trashed_files(self.db(), run, after, limit).await?)
    }

    /// Puts files back, each named as [`explain`](Self::explain) takes it or by its copy in the trash. They are
    /// then protected until a slot points at them.
    pub async fn restore(
        &self,
        names: &[impl AsRef<str> + Sync],
        dry_run: bool,
        control: &Control,
    ) -> Result<Restored> {
        let mut keys = Spool::<ObjectKey>::default();
        for name in names.iter().map(AsRef::as_ref) {
            let is_plain = name.starts_with(self.place().prefix.as_str()) && !name.contains(['?', ':']);
            let name = if is_plain { name.to_owned() } else { self.name_in(name).await? };
            keys.push(self.place().prefix.split_trash(&name).map_or(&*name, |(_, key)| key).parse()?)?;
        }
        self.restore_keys(keys, dry_run, control).await
    }

    /// Puts back all that a run took, and calls off the removals that it left in the queue.
    pub async fn restore_run(&self, run: RunId, dry_run: bool, control: &Control) -> Result<Restored> {
        if self.db().trash(TrashFilter::NotYetMoved(run), None, 1).await?.is_empty() {
            self.check_has_trash(run).await?;
        }
        Ok(restore(&self.reconciler().await?, ToRestore::Run(run), dry_run, control).await?)
    }

    /// Purges the trash now: all of it, or what one run took. A file that something references stays.
    pub async fn empty_trash(&self, run: Option<RunId>, control: &Control) -> Result<Run> {
        if let Some(run) = run {
            self.check_has_trash(run).await?;
        }
        Ok(empty_trash(&self.reconciler().await?, run, control).await?)
    }

    pub(crate) async fn restore_keys(
        &self,
        keys: Spool<ObjectKey>,
        dry_run: bool,
        control: &Control,
    ) -> Result<Restored> {
        Ok(restore(&self.reconciler().await?, ToRestore::Keys(keys), dry_run, control).await?)
    }

    async fn check_has_trash(&self, id: RunId) -> Result<()> {
        if !self.trash(Some(id), None, 1).await?.is_empty() {
            return Ok(());
        }
        let why = match self.run(id).await?.map(|run| run.counts) {
            None => "is not on record",
            Some(counts) if counts.trashed > 0 => {
                "has nothing left in the trash: its files were purged or erased"
            }
            Some(counts) if counts.removed > 0 => {
                "moved nothing to the trash: it removed erased files or blobtend's own old uploads, or the trash was off"
            }
            Some(_) => "removed nothing",
        };
        Err(Invalid::new(
            "run",
            format!("numbered {id} {why}. `blobtend runs` and `blobtend trash list` show which runs did"),
        )
        .into())
    }
}
