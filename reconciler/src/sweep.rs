//! Cleanup without a listing: what the projection already knows is due. Cheap enough to run every
//! minute.

use blobtend_domain::{Grounds, Nominee, ObjectKey, Standing};
use blobtend_storage::Spool;

use crate::decide::Candidate;
use crate::error::Result;
use crate::job::Job;
use crate::{Control, KeyPatterns, Kind, Reconciler, Run, Stopped};

impl Reconciler {
    pub async fn sweep(&self, control: &Control) -> Result<Run, Stopped> {
        let mut job = self.start(Kind::Sweep, None, control).await?;
        let result = control.supervise(job.sweep()).await;
        job.finish(result).await
    }
}

impl Job<'_> {
    async fn sweep(&mut self) -> Result<()> {
        self.reconciler.prove().await?;
        let candidates = self.due().await?;
        self.carry_out(candidates).await
    }

    async fn due(&self) -> Result<Spool<Candidate>> {
        let policy = self.policy(KeyPatterns::default());
        let cutoff = policy.retention.cutoff(policy.now);
        let (mut candidates, mut after) = (Spool::default(), None::<(_, ObjectKey)>);
        loop {
            self.control.check()?;
            let page = self
                .database
                .unselected_by(cutoff, after.as_ref().map(|(since, key)| (*since, key.as_str())))
                .await?;
            let rows = page.rows()?;
            for known in &rows {
                let (Standing::Unselected { since }, key) = (known.standing, known.key.parse::<ObjectKey>()?)
                else {
                    continue;
                };
                after = after.max(Some((since, key.clone())));
                // The database may have had another prefix before, which is not proved to be ours.
                if policy.prefix.contains(&key) && policy.exemption(known.key, false).is_none() {
                    let nominee = Nominee { key, size: known.size, grounds: Grounds::Unselected };
                    candidates.push(Candidate { owner: known.owner.parse()?, nominee })?;
                }
            }
            if rows.len() < blobtend_projections::KnownPage::FULL {
                return Ok(candidates);
            }
        }
    }
}
