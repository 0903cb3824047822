//! Removes legacy objects, a full window after their pointers moved away from them.

use std::io::Write;

use blobtend_domain::{LegacyTemplate, ObjectKey};

use super::census::{Census, LegacyObject, LegacySlots};
use crate::error::Result;
use crate::jobs::{carry_out, name_the_queue, preview};
use crate::judge::{Evidence, InLog, Rules, Ruling, Task, judge};
use crate::observe::rules;
use crate::own::{LegacyFolder, Ownership};
use crate::plan::Plan;
use crate::reconciler::{Reconciler, enter};
use crate::run::{Context, Control, Findings, Kind, Label, Run, Steer, Stopped};

/// Which legacy objects a run may remove.
pub struct RetireOptions {
    /// Say what would happen, and change nothing.
    pub dry_run: bool,
    /// The most objects to delete in this run.
    pub limit: u64,
    /// Also those that were written after their pointer moved.
    pub even_if_overwritten: bool,
    /// Gets one JSON line for each object that no longer serves.
    pub report: Option<Box<dyn Write + Send>>,
}

/// Deletes and removes the objects that are due.
pub async fn retire(
    reconciler: &Reconciler,
    template: &LegacyTemplate,
    options: RetireOptions,
    control: &Control,
) -> Result<Run, Stopped> {
    let RetireOptions { dry_run, limit, even_if_overwritten, report } = options;
    let (context, mut journal) =
        reconciler.start(if dry_run { Kind::DryRetire } else { Kind::Retire }, None, control).await?;
    journal.report_to(report);
    let folder = LegacyFolder::new(context.database, context.store, template);
    let work = async {
        let findings = &mut journal.findings;
        let rules = rules(&context, enter(&context, findings).await?).await?;
        let (plan, sharing) =
            (plan(&context, template, &rules, limit, even_if_overwritten, findings).await?, rules.sharing);
        if dry_run {
            findings
                .needs
                .extend(folder.check().await?.err().map(|why| format!("a real run would be refused: {why}")));
            return preview(&context, plan, findings).await;
        }
        context.database.set(&LegacySlots(findings.counts.live)).await?;
        Ownership::of(&context).prove().await?;
        folder.mark().await??;
        carry_out(&context, plan, sharing, reconciler.removal, &mut journal).await.map(drop)
    };
    let result = control.supervise(work).await;
    journal.close(result).await
}

async fn plan(
    context: &Context<'_>,
    template: &LegacyTemplate,
    rules: &Rules,
    limit: u64,
    even_if_overwritten: bool,
    findings: &mut Findings,
) -> Result<Plan> {
    let Context { database, store, retention, control, .. } = *context;
    let mut census = Census::begin(database, store, template, retention, control).await?;
    let rules =
        Rules { task: Task::Retire { even_if_overwritten, template_since: census.since.0 }, ..rules.clone() };
    let (mut plan, mut due) = (Plan::default(), 0);
    while let Some(objects) = census.next_batch().await? {
        findings.counts.listed += objects.len() as u64;
        for key in evidence(context, objects).await? {
            let may_go = matches!(judge(&rules, &key), Ruling::Go(_));
            due += u64::from(may_go);
            if may_go && due > limit {
                let why = "it is due, and beyond this run's limit";
                findings.note(Label::Retained, &key.name, key.owner.as_ref(), key.size(), why)?;
            } else {
                plan.add(&rules, key, findings)?;
            }
        }
    }
    if due > limit {
        findings.needs.push(format!("{} more are due than the limit allows; run it again", due - limit));
    }
    name_the_queue(database, &rules, |key: &ObjectKey| !rules.is_legacy(key.as_str()), findings).await?;
    Ok(plan)
}

async fn evidence(context: &Context<'_>, objects: Vec<LegacyObject>) -> Result<Vec<Evidence>> {
    let recorded: Vec<_> = objects.iter().filter(|it| it.recorded.is_some()).map(|it| &it.key).collect();
    let entries = context.database.latest_removals(&recorded).await?;
    let evidence = |LegacyObject { owner, key, state, listed, recorded, left_by_import }| Evidence {
        owner: Some(owner),
        log: recorded
            .map_or(InLog::Unknown, |object| InLog::replayed(&object, entries.get(&key), context.started_at)),
        retirement: Some(state),
        left_by_import,
        ..Evidence::listed(listed)
    };
    Ok(objects.into_iter().map(evidence).collect())
}
