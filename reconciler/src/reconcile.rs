//! The whole job. A dry run is the same run without the steps that change things.

use std::io::Write;

use blobtend_projections::Claim;

use crate::error::Result;
use crate::hold::Gate;
use crate::job::Job;
use crate::plan::Policy;
use crate::report::{Findings, MAX_DRIFTED};
use crate::{Control, Kind, Reconciler, Run, Stopped};

#[derive(Default)]
pub struct ReconcileOptions {
    /// Report what a real run would do, and write nothing to the store or the log.
    pub dry_run: bool,
    /// Delete orphans that the log does not know, if there are at most this many.
    pub allow_unknown: Option<u64>,
    /// Gets one JSON line for each key that is not live.
    pub report: Option<Box<dyn Write + Send>>,
}

impl ReconcileOptions {
    pub fn dry_run() -> Self {
        Self { dry_run: true, ..Self::default() }
    }
}

impl Reconciler {
    /// Lists the prefix, judges every key, and removes the orphans.
    pub async fn reconcile(&self, options: ReconcileOptions, control: &Control) -> Result<Run, Stopped> {
        let mut job =
            self.start(if options.dry_run { Kind::DryRun } else { Kind::Reconcile }, None, control).await?;
        if options.report.is_some() {
            job.findings = Findings::for_a_report();
        }
        let mut result = control.supervise(job.reconcile(options.allow_unknown)).await;
        if let Some(report) = options.report {
            result = result.and(job.write_report(report).await);
        }
        job.finish(result).await
    }
}

impl Job<'_> {
    async fn reconcile(&mut self, allowed: Option<u64>) -> Result<()> {
        let is_dry = self.run.kind == Kind::DryRun;
        let mut claim =
            if is_dry { self.supposed_claim().await? } else { self.reconciler.prove().await?.claim };

        // Every read comes before the first write, so a read that fails has deleted nothing.
        let (database, policy) = (self.database, self.policy());
        let cross_check = async {
            // It reads both projections whole, which would double the cost of a dry run.
            if is_dry { Ok(Vec::new()) } else { Ok(database.inconsistent_keys(MAX_DRIFTED).await?) }
        };
        let (survey, inconsistent) = tokio::try_join!(self.observe(policy), cross_check)?;
        self.confirm(survey.suspects).await?;
        inconsistent.iter().try_for_each(|key| self.note_drift(key, None))?;

        if !is_dry {
            // The listing may have taken long, and a `Deleted` cannot be taken back.
            claim = self.reconciler.prove().await?.claim;
        }
        let gate = Gate {
            claim,
            retention: self.run.retention,
            unknown: survey.unknown,
            listed: self.run.counts.listed,
            allowed,
            has_linked_keys: self.has_linked_keys(survey.links).await?,
        };
        let candidates = self.hold_back(survey.candidates, gate)?;
        let spared = self.decide(candidates).await?;
        self.confirm(spared).await?;
        if is_dry { self.count_queue().await } else { self.remove().await }?;
        self.abort_abandoned_uploads().await
    }

    /// A dry run goes on without ownership, as if a plain `claim` came next.
    async fn supposed_claim(&mut self) -> Result<Claim> {
        let claim = self.reconciler.check_ownership().await?.unwrap_or_else(|unproved| {
            self.run.needs.push(format!("a real run would be refused: {unproved}"));
            None
        });
        Ok(claim.unwrap_or(Claim { at: self.run.started_at, exclusive: false }))
    }

    pub fn policy(&self) -> Policy {
        Policy { prefix: self.store.prefix().clone(), retention: self.run.retention, now: self.now() }
    }
}
