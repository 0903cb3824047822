//! Cleanup without a listing: what the projection already knows is due. Cheap enough to run every
//! minute.

use blobtend_domain::{Grounds, Nominee, ObjectKey, Standing};
use blobtend_projections::{Claim, Known, KnownPage};
use blobtend_storage::Spool;

use crate::decide::Candidate;
use crate::error::Result;
use crate::job::Job;
use crate::plan::{Policy, Verdict};
use crate::{Control, KeyPatterns, Kind, Reconciler, Run, Stopped};

impl Reconciler {
    /// Removes what the log already knows is due, without listing the images.
    pub async fn sweep(&self, control: &Control) -> Result<Run, Stopped> {
        let mut job = self.start(Kind::Sweep, None, control).await?;
        let result = control.supervise(job.sweep()).await;
        let result = job.then_deliver_backlog(result).await;
        job.finish(result).await
    }
}

impl Job<'_> {
    async fn sweep(&mut self) -> Result<()> {
        self.database.forget_old_answers().await?;
        let claim = self.claim().await?;
        let mut candidates = self.due(claim).await?;
        let expired = self.nominate_staged(&mut candidates).await?;
        self.carry_out(candidates).await?;
        self.database.forget_uploads(&expired).await?;
        self.forget_idle_sweeps().await
    }

    async fn due(&self, claim: Claim) -> Result<Spool<Candidate>> {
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
                let is_ours = policy.prefix.contains(&key) && policy.exemption(known.key, false).is_none();
                if is_ours && (claim.exclusive || !self.may_be_rewritten(&policy, known, &key).await?) {
                    let nominee = Nominee { key, size: known.size, grounds: Grounds::Unselected };
                    candidates.push(Candidate { owner: known.owner.parse()?, nominee })?;
                }
            }
            if rows.len() < KnownPage::FULL {
                return Ok(candidates);
            }
        }
    }

    /// Such a key may be another program's new image. It is left for `reconcile` to report.
    async fn may_be_rewritten(&self, policy: &Policy, known: &Known<'_>, key: &ObjectKey) -> Result<bool> {
        if !policy.is_reusable(known.key) {
            return Ok(false);
        }
        let Ok(listed) = self.look_at(key).await? else { return Ok(true) };
        Ok(policy.known(known, listed.as_ref()) == Some(Verdict::Orphan(Grounds::Rewritten)))
    }
}
