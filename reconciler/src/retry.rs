//! Step 5 alone: it deletes no key, so it does not depend on the caller's retention.

use crate::{Control, Kind, Reconciler, Run, Stopped};

impl Reconciler {
    /// Removes what is due in the queue, under the same proof as any run.
    pub async fn retry(&self, control: &Control) -> Result<Run, Stopped> {
        let mut job = self.start(Kind::Retry, None, control).await?;
        let result = control.supervise(job.remove()).await;
        job.finish(result).await
    }
}
