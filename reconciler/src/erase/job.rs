//! One commit clears the owner's slots and deletes their keys. The rest is a run like any other.

use blobtend_domain::{Command, Event, LegacyTemplate, ObjectKey, OwnerId, Standing, Time};
use blobtend_projections::{Answer, Database, Once, Request};

use super::search::Search;
use crate::decide::decide;
use crate::error::{Error, Result};
use crate::hook::tell_of_erases;
use crate::judge::{Rules, Task};
use crate::legacy::legacy_object;
use crate::observe::rules;
use crate::reconciler::{Reconciler, enter};
use crate::remove::{HiddenKeys, Pace, RemovalOptions, count_queue, purge, remove_due, remove_versions};
use crate::run::{
    Context, Control, Findings, Journal, Kind, Label, Outcome, Phase, Run, Steer, Stopped, numbered_run,
};

const ERASE_AGAIN: &str = "the erase is recorded and the slots are cleared; erase again to remove the bytes";

/// The commit comes first and needs no proof, so the images stop being served even if the store is
/// down. It adds no pointer, so there is nothing to warn another database of.
///
/// A repeat of a request takes nothing that came after the first. It answers with the first run if
/// that was done, and otherwise does what is left.
pub async fn erase(
    reconciler: &Reconciler,
    owner: &OwnerId,
    once: Option<Once>,
    control: &Control,
) -> Result<Run, Stopped> {
    let database = &reconciler.database;
    if let Some(once) = &once
        && let answer = database.first_answer(owner, once).await.map_err(Error::from)?
        && let Some(first @ Run { outcome: Outcome::Done, .. }) = run_of(database, answer.as_ref()).await?
    {
        return Ok(first);
    }
    let (context, mut journal) = reconciler.start(Kind::Erase, Some(owner), control).await?;
    let work = async {
        let search = commit(&context, owner, once, &mut journal).await?;
        // Before the search, so that caches are emptied even while the store is down.
        tell_of_erases(&context, std::slice::from_ref(owner), &mut journal.findings).await?;
        let Err(error) = remove(&context, search, reconciler.removal, &mut journal).await else {
            return Ok(());
        };
        journal.findings.needs.push(ERASE_AGAIN.to_owned());
        let Error::Store(why) = error else { return Err(error) };
        // A removal that fails is the operator's concern, and no error of whoever asked.
        journal.findings.counts.failed = database.queue_counts(Some(owner)).await?.waiting.max(1);
        journal.findings.needs.push(why.to_string());
        Ok(())
    };
    let result = control.supervise(work).await;
    journal.close(result).await
}

/// The command, and the owner's legacy key.
pub(super) async fn request(context: &Context<'_>, owner: &OwnerId) -> Result<(Request, Option<ObjectKey>)> {
    let legacy_key =
        context.database.setting::<LegacyTemplate>().await?.and_then(|template| template.key_of(owner));
    let legacy = match legacy_key.clone() {
        // If the store is down, the recorded erase alone ends the fallback.
        Some(key) => legacy_object(context.store, key).await.unwrap_or_default(),
        None => None,
    };
    let command = Command::Erase { run: Some(context.run), legacy };
    Ok((
        Request { owner: owner.clone(), command, metadata: context.metadata.clone(), once: None },
        legacy_key,
    ))
}

/// What the command deletes, and what it has to keep.
pub(super) fn report(
    owner: &OwnerId,
    outcome: &blobtend_projections::Outcome,
    findings: &mut Findings,
) -> Result<()> {
    for event in &outcome.events {
        if let Event::Deleted { key, size, .. } = event {
            findings.note(Label::Orphan, key.as_str(), Some(owner), *size, "")?;
        }
    }
    let is_kept = |key: &&ObjectKey| outcome.avatar.standing(key) != Some(Standing::Deleted);
    let kept = outcome.facts.protected.iter().filter(is_kept);
    findings
        .needs
        .extend(kept.map(|key| format!("{key} is protected, as something else may use it, and was kept")));
    Ok(())
}

async fn commit(
    context: &Context<'_>,
    owner: &OwnerId,
    once: Option<Once>,
    journal: &mut Journal,
) -> Result<Search> {
    let database = context.database;
    let (request, legacy_key) = request(context, owner).await?;
    let outcome = database.execute_one(Request { once, ..request }).await?;
    journal.run.erased = true;
    report(owner, &outcome, &mut journal.findings)?;
    let written_by = match &outcome.earlier {
        Some(answer) => {
            Some(run_of(database, Some(answer)).await?.map_or(Time::MIN_UTC, |run| run.started_at))
        }
        None => None,
    };
    Ok(Search { owner: owner.clone(), avatar: outcome.avatar, facts: outcome.facts, legacy_key, written_by })
}

async fn remove(
    context: &Context<'_>,
    search: Search,
    removal: RemovalOptions,
    journal: &mut Journal,
) -> Result<()> {
    let (owner, findings) = (&search.owner, &mut journal.findings);
    let rules = rules(context, enter(context, findings).await?).await?;
    let rules = Rules { task: Task::Erase { owner: owner.clone(), written_by: search.written_by }, ..rules };
    let sharing = rules.sharing;
    let (plan, unsure) = search.run(context, rules, findings).await?;
    // Those spared are another owner's by the log, or were uploaded after the erase.
    decide(context, plan, sharing, findings).await?;
    (journal.run.searched, journal.run.unsure) = (true, unsure);
    if let kept @ 1.. = findings.counts.foreign {
        findings.needs.push(format!("{kept} may be the owner's, and were kept; the receipt names them"));
    }
    tell_of_erases(context, std::slice::from_ref(owner), findings).await?;

    context.control.begin(Phase::Removing);
    let mut pace = Pace::new(context, removal);
    remove_due(context, &mut pace, journal).await?;
    remove_versions(context, HiddenKeys::Of(owner.clone()), &mut pace, &mut journal.findings).await?;
    purge(context, Some(owner), &mut pace, journal).await?;
    count_queue(context.database, Some(owner), &mut journal.findings.counts).await
}

async fn run_of(database: &Database, answer: Option<&Answer>) -> Result<Option<Run>> {
    let Some(id) = answer.and_then(|answer| answer.run) else { return Ok(None) };
    numbered_run(database, id).await
}
