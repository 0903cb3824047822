//! Removes copies from the trash. A commit gives a copy up first, so no restore can be counting on it.

use std::collections::HashSet;

use blobtend_domain::{ObjectKey, OwnerId, RunId, Time};
use blobtend_projections::{QueueEntry, TrashFilter};
use blobtend_storage::{Proof, Removal, Store, Target};

use super::pace::{Backlog, Pace};
use crate::error::Result;
use crate::judge::InStore;
use crate::observe::look_at_all;
use crate::own::Ownership;
use crate::run::{Context, Counts, Findings, Journal, Steer};

const BATCH: usize = 4 * Store::REMOVAL_BATCH;

/// Gives up the copies that have been in the trash since `cutoff`: all, or one run's.
pub(crate) async fn expire_trash(
    context: &Context<'_>,
    cutoff: Time,
    run: Option<RunId>,
    findings: &mut Findings,
) -> Result<()> {
    let (database, mut last, mut lost) = (context.database, None, None);
    while database.expire_trash(cutoff, run).await? > 0 {
        context.control.check()?;
    }
    // A remover that stalled may have taken a file that was spared, and then its copy is all there is.
    loop {
        let mut spared = database.trash(TrashFilter::Spared(cutoff, run), last.as_ref(), BATCH).await?;
        let Some(end) = spared.last() else { break };
        last = Some(end.clone());
        spared.retain(|entry| !entry.may_be_under_way(context.started_at));
        let keys: Vec<_> = spared.iter().map(|entry| &entry.key).collect();
        let protected = database.protected_among(&keys).await?;
        let page = database.known_among(&keys).await?;
        let recorded: HashSet<_> = page.rows()?.into_iter().map(|known| known.key).collect();
        let (referenced, mut needless): (Vec<_>, Vec<_>) = spared.iter().partition(|entry| {
            protected.contains(entry.key.as_str()) || recorded.contains(entry.key.as_str())
        });
        let looks = look_at_all(context, &Vec::from_iter(referenced.iter().map(|entry| &entry.key))).await?;
        for (entry, seen) in referenced.into_iter().zip(looks) {
            match seen {
                Ok(InStore::File { .. }) => needless.push(entry),
                _ => drop(lost.get_or_insert_with(|| entry.key.clone())),
            }
        }
        database.expire_spared(&needless, cutoff).await?;
    }
    findings.needs.extend(lost.map(|key| {
        format!(
            "restored files are gone again, such as {key}, so their copies stay in the trash; restore them, or lift \
             their protection"
        )
    }));
    Ok(())
}

/// Removes the copies that have been given up or erased: everyone's, or one owner's.
pub(crate) async fn purge(
    context: &Context<'_>,
    owner: Option<&OwnerId>,
    pace: &mut Pace<'_>,
    journal: &mut Journal,
) -> Result<()> {
    let (mut last, mut first_refusal) = (None, None);
    loop {
        let page = context.database.trash(TrashFilter::ToPurge(owner), last.as_ref(), BATCH).await?;
        let Some(end) = page.last() else { break };
        last = Some(end.clone());
        let mut backlog = Backlog::new(page, 1);
        while !backlog.is_empty() {
            let portion = pace.next_portion(&mut backlog).await?;
            let answers = remove_copies(context, &portion, pace).await?;
            let put_off =
                record(context, portion, answers, &mut journal.findings.counts, &mut first_refusal).await?;
            pace.put_back(&mut backlog, put_off).await?;
        }
        journal.save().await?;
    }
    let left = journal.findings.counts.unpurged;
    journal
        .findings
        .needs
        .extend(first_refusal.map(|why| format!("{left} stay in the trash past their time: {why}")));
    Ok(())
}

async fn remove_copies(
    context: &Context<'_>,
    entries: &[QueueEntry],
    pace: &mut Pace<'_>,
) -> Result<Vec<Removal>> {
    let store = context.store;
    let proof = Ownership::of(context).permit([].into_iter()).await?.proof;
    context.control.check()?;
    pace.sending(entries.len());
    // A key that was too long for the trash has no copy.
    let copies: Vec<_> = entries.iter().map(|entry| ObjectKey::try_from(entry.trash_key()?).ok()).collect();
    let targets: Vec<Target> = copies.iter().flatten().cloned().map(Target::from).collect();
    let requests = targets.chunks(Store::REMOVAL_BATCH).map(|chunk| store.remove(&proof, chunk));
    let mut answers = futures::future::try_join_all(requests).await?.concat();
    for (Target { key, .. }, answer) in targets.iter().zip(&mut answers) {
        if !store.prefix().contains(key) && store.head(key).await.is_ok_and(|seen| seen.is_none()) {
            *answer = Removal::Absent;
        }
    }
    remove_their_versions(store, &proof, &targets, &mut answers).await?;
    let mut answers = answers.into_iter();
    Ok(copies
        .iter()
        .map(|copy| copy.as_ref().and_then(|_| answers.next()).unwrap_or(Removal::Absent))
        .collect())
}

/// A versioned bucket would keep a purged copy for ever. Those that it goes on keeping stay `Hidden`.
async fn remove_their_versions(
    store: &Store,
    proof: &Proof,
    targets: &[Target],
    answers: &mut [Removal],
) -> Result<()> {
    let hidden = answers.iter_mut().zip(targets).filter(|(answer, _)| **answer == Removal::Hidden);
    let (answers, keys): (Vec<_>, Vec<_>) =
        hidden.map(|(answer, target)| (answer, target.key.clone())).unzip();
    let removed = match store.old_versions(&keys).await {
        Ok(Some(versions)) => store.remove_versions(proof, &versions).await,
        // As for any key of such a store, the receipt notes what it may keep.
        Ok(None) => return Ok(()),
        Err(why) => Err(why),
    };
    let removed = match removed {
        Err(why) if why.is_denied() => vec![Removal::Failed(why.to_string()); keys.len()],
        removed => removed?,
    };
    for (answer, removed) in answers.into_iter().zip(removed) {
        *answer = match removed {
            Removal::Failed(why) => Removal::Failed(format!(
                "the bucket keeps an old version of the copy ({why}); removing that takes s3:ListBucketVersions and \
                 s3:DeleteObjectVersion"
            )),
            Removal::Hidden | Removal::Absent => Removal::Removed,
            other => other,
        };
    }
    Ok(())
}

/// Returns the entries that the store was too busy for.
async fn record(
    context: &Context<'_>,
    entries: Vec<QueueEntry>,
    answers: Vec<Removal>,
    counts: &mut Counts,
    first_refusal: &mut Option<String>,
) -> Result<Vec<QueueEntry>> {
    let [mut freed, mut hidden, mut absent] = [const { Vec::new() }; 3];
    let mut put_off = Vec::new();
    for (entry, answer) in entries.iter().zip(answers) {
        match answer {
            Removal::Removed => freed.push(entry),
            Removal::Hidden => hidden.push(entry),
            Removal::Absent => absent.push(entry),
            Removal::Throttled | Removal::Unsent | Removal::Changed => put_off.push(entry.clone()),
            Removal::Failed(why) => {
                counts.unpurged += 1;
                first_refusal
                    .get_or_insert_with(|| format!("{}: {why}", entry.trash_key().unwrap_or_default()));
            }
        }
    }
    for (gone, bytes) in
        [(freed, &mut counts.bytes_freed), (hidden, &mut counts.bytes_hidden), (absent, &mut 0)]
    {
        // A place may have been recorded and never copied to.
        for copy in
            context.database.finish_purges(&gone).await?.iter().filter(|entry| entry.copied_at.is_some())
        {
            counts.purged += 1;
            *bytes = bytes.saturating_add(copy.size);
        }
    }
    context.control.advance(entries.len() - put_off.len());
    Ok(put_off)
}
