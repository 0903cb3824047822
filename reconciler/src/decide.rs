//! Asks each owner's aggregate, replayed from its events, to delete the keys in a plan.

use std::collections::{BTreeMap, BTreeSet};

use blobtend_domain::{Command, Event, Grounds, Nominee, OwnerId, Sharing, Standing};
use blobtend_projections::{Database, Request};
use blobtend_storage::Spool;
use futures::StreamExt;

use crate::error::Result;
use crate::observe::{Doubt, Suspect};
use crate::plan::{Orphan, Plan};
use crate::run::{Context, Findings, Phase, Steer, spawn};

/// Keys in one commit. An owner's keys stay together up to the larger bound, as two batches of one
/// owner clash, and one is decided twice.
const BATCH: usize = 1_000;
const ONE_OWNERS_BATCH: usize = 4_000;
/// One batch loads while another commits.
const BATCHES_AT_ONCE: usize = 2;

/// What the aggregates made of a batch.
#[derive(Default)]
struct Answers {
    deleted: Vec<Orphan>,
    /// Deleted before this run asked. With each, whether it goes to the trash.
    already_deleted: Vec<(Orphan, bool)>,
    spared: Vec<Orphan>,
}

/// Commits a `Deleted` for each key that its aggregate agrees on, which also queues it. Returns those
/// that were spared.
pub(crate) async fn decide(
    context: &Context<'_>,
    plan: Plan,
    sharing: Sharing,
    findings: &mut Findings,
) -> Result<Spool<Suspect>> {
    let Context { database, control, retention, run, started_at, .. } = *context;
    control.begin(Phase::Deciding);
    let (mut orphans, mut suspects) = (plan.into_orphans()?, Spool::default());
    let request = |(owner, nominees)| Request {
        owner,
        command: Command::Delete { nominees, retention, sharing, run, judged_at: started_at },
        metadata: context.metadata.clone(),
        once: None,
    };
    let batches = std::iter::from_fn(|| {
        orphans.peek()?;
        Some(orphans.next_groups(BATCH, ONE_OWNERS_BATCH, |last, next| last.owner == next.owner))
    });
    let start = |batch: Result<Vec<Orphan>, _>| async {
        control.check()?;
        // Its own task: a commit that was not being polled would keep SQLite locked.
        spawn(ask(database.clone(), by_owner(batch?).into_iter().map(request).collect())).await
    };
    let mut answers = futures::stream::iter(batches).map(start).buffered(BATCHES_AT_ONCE).boxed();
    while let Some(answers) = answers.next().await {
        let Answers { deleted, already_deleted, spared } = answers?;
        control.advance(deleted.len() + already_deleted.len() + spared.len());
        let again =
            already_deleted.iter().map(|(orphan, to_trash)| (&orphan.owner, &orphan.nominee, *to_trash));
        database.requeue(&again.collect::<Vec<_>>(), run, started_at).await?;
        deleted
            .iter()
            .chain(already_deleted.iter().map(|(orphan, _)| orphan))
            .try_for_each(|orphan| orphan.report(findings))?;
        for Orphan { owner, nominee: Nominee { key, size, .. } } in spared {
            suspects.push(Suspect { key, owner, size, doubt: Doubt::Disputed })?;
        }
    }
    Ok(suspects)
}

fn by_owner(batch: Vec<Orphan>) -> BTreeMap<OwnerId, Vec<Nominee>> {
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for Orphan { owner, nominee } in batch {
        owners.entry(owner).or_default().push(nominee);
    }
    owners
}

async fn ask(database: Database, requests: Vec<Request>) -> Result<Answers> {
    let outcomes = database.execute(&requests).await;
    let mut answers = Answers::default();
    for (Request { owner, command, .. }, outcome) in requests.into_iter().zip(outcomes) {
        let (Command::Delete { nominees, .. }, outcome) = (command, outcome?) else { continue };
        let just_deleted: BTreeSet<_> = outcome.events.iter().map(Event::key).collect();
        for nominee in nominees {
            let is_theirs = !outcome.facts.taken.contains(&nominee.key);
            let dead = outcome
                .avatar
                .object(&nominee.key)
                .filter(|it| it.standing == Standing::Deleted && is_theirs);
            let is_erased = matches!(nominee.grounds, Grounds::Erased | Grounds::NamedForErased);
            let orphan = Orphan { owner: owner.clone(), nominee };
            match dead {
                Some(_) if just_deleted.contains(&orphan.nominee.key) => answers.deleted.push(orphan),
                Some(object) => answers.already_deleted.push((orphan, object.goes_to_trash() && !is_erased)),
                None => answers.spared.push(orphan),
            }
        }
    }
    Ok(answers)
}
