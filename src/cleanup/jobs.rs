//! The reconciler's jobs, on a handle's database and store.

use blobtend_reconciler::{Control, ReconcileOptions, Run, reconcile, sweep};

use crate::{Blobtend, Error, Result, Settings};

impl Blobtend {
    /// Lists the prefix, judges every key, and removes the orphans.
    pub async fn reconcile(&self, options: ReconcileOptions, control: &Control) -> Result<Run> {
        Ok(reconcile(&self.reconciler().await?, options, control).await?)
    }

    /// Removes what the log already knows is due, without listing any images.
    pub async fn sweep(&self, control: &Control) -> Result<Run> {
        Ok(sweep(&self.reconciler().await?, control).await?)
    }

    /// A dry run for settings that have no database yet, as an empty one would see the store.
    /// It creates nothing.
    pub async fn preview(settings: Settings, options: ReconcileOptions, control: &Control) -> Result<Run> {
        let absent = Error::NoDatabase(settings.database.to_string());
        let blobtend = Self::scratch(settings).await?;
        let run = blobtend.reconcile(ReconcileOptions { dry_run: true, ..options }, control).await;
        blobtend.close().await;
        let mut run = run?;
        run.needs.insert(0, absent.to_string());
        Ok(run)
    }
}
