//! What cleanup has done, and what it has left in the queue.

use blobtend_domain::{ObjectKey, RunId};
use blobtend_projections::QueueEntry;
use blobtend_reconciler::{Kind, Run, latest_runs, numbered_run};

use crate::{Blobtend, Result};

impl Blobtend {
    /// The latest runs, newest first.
    pub async fn runs(&self, limit: usize) -> Result<Vec<Run>> {
        self.runs_before(None, None, limit).await
    }

    /// A page of runs, of one kind or of all, newest first.
    pub(crate) async fn runs_before(
        &self,
        kind: Option<Kind>,
        before: Option<RunId>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        Ok(latest_runs(self.db(), kind, before.unwrap_or(RunId::MAX), limit).await?)
    }

    /// `None` if there is no such run.
    pub async fn run(&self, id: RunId) -> Result<Option<Run>> {
        Ok(numbered_run(self.db(), id).await?)
    }

    /// Deleted keys whose bytes are not yet removed, in key order.
    pub async fn queue(&self, after: Option<&ObjectKey>, limit: usize) -> Result<Vec<QueueEntry>> {
        Ok(self.db().queue(after.map_or("", ObjectKey::as_str), limit).await?)
    }

    /// Makes one failed or parked removal, or all of them, due at the next run. Returns how many.
    pub async fn retry_removals(&self, key: Option<&ObjectKey>) -> Result<u64> {
        Ok(self.db().retry_removals(key).await?)
    }
}
