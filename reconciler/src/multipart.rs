//! Aborts the multipart uploads that other programs began under the prefix and abandoned. Their parts
//! are stored and billed, and show in no listing.

use blobtend_storage::{Removal, Store, Unfinished};

use crate::Error;
use crate::error::Result;
use crate::job::Job;
use crate::pace::Backlog;

impl Job<'_> {
    /// A dry run only counts them. Images do not depend on this, so no error of the store stops the run.
    pub async fn abort_abandoned_uploads(&mut self) -> Result<()> {
        let why = match self.find_and_abort().await {
            Ok(refusal) => refusal,
            Err(Error::Store(why)) => Some(why.to_string()),
            Err(other) => return Err(other),
        };
        self.run.needs.extend(why.map(|why| {
            format!(
                "abandoned multipart uploads may remain ({why}); aborting them takes \
                 s3:ListBucketMultipartUploads and s3:AbortMultipartUpload"
            )
        }));
        Ok(())
    }

    /// Returns the first refusal.
    async fn find_and_abort(&mut self) -> Result<Option<String>> {
        self.control.check()?;
        let abandoned = self.store.uploads_begun_by(self.run.retention.cutoff(self.now())).await?;
        self.run.counts.abandoned_uploads = abandoned.len() as u64;
        let mut refusal = None;
        if !self.run.kind.is_dry() {
            for uploads in abandoned.chunks(Store::REMOVAL_BATCH) {
                refusal = refusal.or(self.abort(uploads).await?);
            }
        }
        Ok(refusal)
    }

    async fn abort(&mut self, uploads: &[Unfinished]) -> Result<Option<String>> {
        let (mut backlog, mut refusal) = (Backlog::new(uploads.to_vec(), 1), None);
        while !backlog.is_empty() {
            let portion = self.next_portion(&mut backlog).await?;
            self.reconciler.prove_and_seal().await?;
            self.pace.sending(portion.len());
            let (answers, mut throttled) = (self.store.abort(&portion).await?, Vec::new());
            for (upload, answer) in portion.into_iter().zip(answers) {
                match answer {
                    Removal::Removed | Removal::Hidden => self.run.counts.aborted_uploads += 1,
                    Removal::Failed(why) => drop(refusal.get_or_insert(why)),
                    Removal::Throttled => throttled.push(upload),
                    // Finished or aborted by someone else.
                    Removal::Absent => {}
                }
            }
            self.put_back(&mut backlog, throttled).await?;
        }
        Ok(refusal)
    }
}
