//! The whole job. A dry run is the same run without the steps that change things.

use std::io::Write;

use blobtend_projections::Claim;

use crate::error::Result;
use crate::hold::{Gate, dated_from_import};
use crate::job::Job;
use crate::plan::Policy;
use crate::report::MAX_DRIFTED;
use crate::{Control, KeyPatterns, Kind, Reconciler, Run, Stopped};

/// The default is a real run, without a report.
#[derive(Default)]
pub struct ReconcileOptions {
    /// Report what a real run would do, and write nothing to the store or the log.
    pub dry_run: bool,
    /// Delete orphans that the log does not know, if there are at most this many.
    pub allow_unknown: Option<u64>,
    /// For a dry run: patterns to try in place of those that the claim declared.
    pub try_patterns: Option<KeyPatterns>,
    /// Gets one JSON line for each key that is not live.
    pub report: Option<Box<dyn Write + Send>>,
}

impl ReconcileOptions {
    /// A dry run, without a report.
    pub fn dry_run() -> Self {
        Self { dry_run: true, ..Self::default() }
    }
}

impl Reconciler {
    /// Lists the prefix, judges every key, and removes the orphans.
    pub async fn reconcile(&self, mut options: ReconcileOptions, control: &Control) -> Result<Run, Stopped> {
        let mut job =
            self.start(if options.dry_run { Kind::DryRun } else { Kind::Reconcile }, None, control).await?;
        let report = job.reporting_to(options.report.take());
        let result = control.supervise(job.reconcile(options)).await;
        let result = job.then_deliver_backlog(result).await;
        job.finish_with_report(result, report).await
    }
}

impl Job<'_> {
    async fn reconcile(&mut self, options: ReconcileOptions) -> Result<()> {
        let is_dry = options.dry_run;
        let mut claim = self.claim().await?;
        let patterns = match options.try_patterns.filter(|_| is_dry) {
            Some(patterns) => patterns,
            None => self.database.setting().await?.unwrap_or_default(),
        };
        // Before the listing: an import that ends during it has keys that the listing misjudges.
        let last_import = self.database.setting().await?;

        // Every read comes before the first write, so a read that fails has deleted nothing.
        let (database, policy) = (self.database, self.policy(patterns));
        let cross_check = async {
            // It reads both projections whole, which would double the cost of a dry run.
            if is_dry { Ok(Vec::new()) } else { Ok(database.inconsistent_keys(MAX_DRIFTED).await?) }
        };
        let (survey, inconsistent) = tokio::try_join!(self.observe(policy), cross_check)?;
        self.confirm(survey.suspects).await?;
        inconsistent.iter().try_for_each(|key| self.note_drift(key, None))?;

        self.run.foreign_shapes = survey.shapes.summary(self.store.prefix());

        if !is_dry {
            self.recount_legacy().await?;
            // The listing may have taken long, and a `Deleted` cannot be taken back.
            claim = self.claim().await?;
        }
        let gate = Gate {
            claim: dated_from_import(claim, last_import),
            retention: self.run.retention,
            unknown: survey.unknown,
            listed: self.run.counts.listed,
            allowed: options.allow_unknown,
            has_linked_keys: self.has_linked_keys(survey.links).await?,
        };
        let candidates = self.hold_back(survey.candidates, gate)?;
        self.run.linked_keys = gate.has_linked_keys;
        self.carry_out(candidates).await?;
        self.abort_abandoned_uploads().await
    }

    /// Proves ownership. A dry run goes on without, as if a plain `claim` came next.
    pub async fn claim(&mut self) -> Result<Claim> {
        if !self.run.kind.is_dry() {
            return Ok(self.reconciler.prove().await?.claim);
        }
        let claim = self.reconciler.check_ownership().await?.unwrap_or_else(|unproved| {
            self.run.needs.push(format!("a real run would be refused: {unproved}"));
            None
        });
        Ok(claim.unwrap_or(Claim { at: self.run.started_at, exclusive: false }))
    }

    pub fn policy(&self, patterns: KeyPatterns) -> Policy {
        let (prefix, legacy) = (self.store.prefix().clone(), self.store.legacy().cloned());
        Policy { prefix, patterns, legacy, retention: self.run.retention, now: self.now() }
    }
}
