//! The whole job: list the prefix, judge every key, and remove the orphans.

use std::io::Write;

use blobtend_domain::ObjectKey;

use super::finish::{carry_out, preview};
use super::survey::{has_linked_keys, judge_backlog, judge_former_prefixes, name_the_queue, survey};
use crate::error::Result;
use crate::hook::then_deliver_backlog;
use crate::judge::{Backlog, KeyPatterns, Rules};
use crate::legacy::recount;
use crate::observe::{confirm, rules};
use crate::own::{Ownership, look_around};
use crate::plan::Plan;
use crate::reconciler::{Reconciler, enter};
use crate::remove::{RemovalOptions, abandoned_uploads, abort_uploads};
use crate::run::{Context, Control, Journal, Kind, MAX_DRIFTED, Run, Steer, Stopped};
use crate::undo::{account_for_trash, heal};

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

/// Lists the prefix, judges every key, and removes the orphans.
pub async fn reconcile(
    reconciler: &Reconciler,
    mut options: ReconcileOptions,
    control: &Control,
) -> Result<Run, Stopped> {
    let kind = if options.dry_run { Kind::DryRun } else { Kind::Reconcile };
    let (context, mut journal) = reconciler.start(kind, None, control).await?;
    journal.report_to(options.report.take());
    let result = if options.dry_run {
        control.supervise(dry_run(&context, options, &mut journal)).await
    } else {
        let result = control.supervise(real_run(&context, options, reconciler.removal, &mut journal)).await;
        then_deliver_backlog(reconciler, &context, result, &mut journal.findings).await
    };
    journal.close(result).await
}

async fn dry_run(context: &Context<'_>, options: ReconcileOptions, journal: &mut Journal) -> Result<()> {
    let (plan, rules) = plan(context, options, journal).await?;
    preview(context, plan, &mut journal.findings).await?;
    abandoned_uploads(context, &rules.neighbours, &mut journal.findings).await.map(drop)
}

async fn real_run(
    context: &Context<'_>,
    options: ReconcileOptions,
    removal: RemovalOptions,
    journal: &mut Journal,
) -> Result<()> {
    // It reads both projections whole, which would double the cost of a dry run.
    let cross_check = async { Ok(context.database.inconsistent_keys(MAX_DRIFTED).await?) };
    let ((plan, rules), inconsistent) = tokio::try_join!(plan(context, options, journal), cross_check)?;
    inconsistent.iter().try_for_each(|key| journal.findings.note_drift(key, None))?;
    recount(context).await?;

    // The listing may have taken long, and a `Deleted` cannot be taken back. An import that ended
    // meanwhile has keys that the listing misjudged, so it can only make the evidence weaker.
    let claim = Ownership::of(context).prove().await?;
    let sharing = rules.sharing.min(self::rules(context, Some(claim)).await?.sharing);
    let mut pace = carry_out(context, plan, sharing, removal, journal).await?;
    let abandoned = abandoned_uploads(context, &rules.neighbours, &mut journal.findings).await?;
    abort_uploads(context, &abandoned, &mut pace, &mut journal.findings).await
}

/// Every read comes before the first `Deleted`, so a read that fails has deleted nothing.
async fn plan(
    context: &Context<'_>,
    options: ReconcileOptions,
    journal: &mut Journal,
) -> Result<(Plan, Rules)> {
    let Context { database, store, .. } = *context;
    let Journal { run, findings, .. } = journal;
    let (claim, neighbours) = tokio::try_join!(enter(context, findings), look_around(database, store))?;
    let mut rules = rules(context, claim).await?;
    if neighbours != rules.neighbours {
        database.set(&neighbours).await?;
        rules = self::rules(context, claim).await?;
    }
    rules.patterns = options.try_patterns.filter(|_| options.dry_run).unwrap_or(rules.patterns);

    let mut survey = survey(context, &mut rules, findings).await?;
    if neighbours != rules.neighbours {
        database.set(&rules.neighbours).await?;
    }
    if !options.dry_run {
        survey.suspects = heal(context, &rules, survey.suspects, findings).await?;
    }
    confirm(context, survey.suspects, !options.dry_run, findings).await?;
    account_for_trash(context, survey.trash, findings).await?;
    run.foreign_shapes = survey.shapes.summary(&rules.prefix);
    run.linked_keys = has_linked_keys(database, survey.links).await?;

    let (listed, allowed) = (findings.counts.listed, options.allow_unknown);
    let backlog = Backlog { listed, allowed, has_linked_keys: run.linked_keys, ..Backlog::default() };
    let matched = survey.undecided.match_with_originals(database).await?;
    judge_backlog(matched, &rules, backlog, &mut survey.plan, findings)?;
    judge_former_prefixes(context, &rules, &mut survey.plan, findings).await?;
    name_the_queue(database, &rules, |key: &ObjectKey| !rules.prefix.contains(key), findings).await?;
    Ok((survey.plan, rules))
}
