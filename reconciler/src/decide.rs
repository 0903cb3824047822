//! Step 4: ask each owner's aggregate, replayed from its events, to delete its orphans.

use std::collections::{BTreeMap, BTreeSet};

use blobtend_domain::{Command, Event, Grounds, Nominee, OwnerId, Standing};
use blobtend_projections::{Database, Request};
use blobtend_storage::{Sorted, Spool};
use futures::StreamExt;
use serde::{Deserialize, Serialize};

use crate::confirm::Suspect;
use crate::error::Result;
use crate::hold::Gate;
use crate::job::{Job, spawn};
use crate::plan::Doubt;
use crate::report::Label;
use crate::{Kind, Phase};

/// Keys in one commit. An owner's keys stay together up to the larger bound, as two batches of one
/// owner clash, and one is decided twice.
const BATCH: usize = 1_000;
const ONE_OWNERS_BATCH: usize = 4_000;
/// One batch loads while another commits.
const BATCHES_AT_ONCE: usize = 2;

/// Sorts by owner.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub owner: OwnerId,
    pub nominee: Nominee,
}

/// What the aggregates made of a batch.
#[derive(Default)]
struct Rulings {
    deleted: Vec<Candidate>,
    /// Deleted before this run asked.
    already_deleted: Vec<Candidate>,
    spared: Vec<Candidate>,
}

impl Job<'_> {
    /// Reports the candidates that the gate holds back, and returns the others.
    pub fn hold_back(&mut self, candidates: Spool<Candidate>, gate: Gate) -> Result<Spool<Candidate>> {
        let (mut free, mut held) = (Spool::default(), BTreeMap::<_, u64>::new());
        for candidate in candidates.into_sorted()? {
            let Candidate { owner, nominee } = candidate?;
            match gate.holds(nominee.grounds) {
                None => free.push(Candidate { owner, nominee })?,
                Some(hold) => {
                    *held.entry(hold).or_default() += 1;
                    self.note(Label::Held, nominee.key.as_str(), Some(&owner), nominee.size, || {
                        gate.explain(hold)
                    })?;
                }
            }
        }
        self.run
            .needs
            .extend(held.into_iter().map(|(hold, count)| format!("{count} held: {}", gate.explain(hold))));
        Ok(free)
    }

    /// Steps 4 and 5, or what a dry run shows of them.
    pub async fn carry_out(&mut self, candidates: Spool<Candidate>) -> Result<()> {
        let spared = self.decide(candidates).await?;
        self.confirm(spared).await?;
        if self.run.kind.is_dry() { self.count_queue().await } else { self.remove().await }
    }

    /// Commits a `Deleted` for each candidate that its aggregate agrees on, which also queues it.
    /// A dry run only counts them. Returns those that were spared.
    pub async fn decide(&mut self, candidates: Spool<Candidate>) -> Result<Spool<Suspect>> {
        self.control.begin(Phase::Deciding);
        let (mut candidates, mut suspects) = (candidates.into_sorted()?, Spool::default());
        let (database, control, metadata) = (self.database, self.control, self.metadata.clone());
        let (retention, run, is_dry) = (self.run.retention, self.run.id, self.run.kind.is_dry());
        let request = |(owner, nominees)| Request {
            owner,
            command: Command::Delete { nominees, retention, run },
            metadata: metadata.clone(),
            once: None,
        };
        let batches = std::iter::from_fn(|| candidates.peek().is_some().then(|| next_batch(&mut candidates)));
        let rule = |batch: Result<Vec<Candidate>>| async {
            control.check()?;
            match batch? {
                deleted if is_dry => Ok(Rulings { deleted, ..Rulings::default() }),
                // Its own task: a commit that was not being polled would keep SQLite locked.
                batch => {
                    spawn(ask(database.clone(), by_owner(batch).into_iter().map(request).collect())).await
                }
            }
        };
        let mut rulings = futures::stream::iter(batches).map(rule).buffered(BATCHES_AT_ONCE).boxed();
        while let Some(rulings) = rulings.next().await {
            self.enact(rulings?, &mut suspects).await?;
        }
        Ok(suspects)
    }

    async fn enact(&mut self, rulings: Rulings, suspects: &mut Spool<Suspect>) -> Result<()> {
        let Rulings { deleted, mut already_deleted, spared } = rulings;
        self.control.advance(deleted.len() + already_deleted.len() + spared.len());
        let again: Vec<_> = already_deleted
            .iter()
            .map(|Candidate { owner, nominee }| (owner, &nominee.key, nominee.size))
            .collect();
        self.database.requeue(&again, self.run.started_at).await?;
        if self.run.kind == Kind::Erase {
            // The erase has counted the keys that it deleted itself.
            already_deleted.clear();
        }
        for Candidate { owner, nominee } in deleted.into_iter().chain(already_deleted) {
            self.note(Label::Orphan, nominee.key.as_str(), Some(&owner), nominee.size, || {
                reason(nominee.grounds).to_owned()
            })?;
        }
        let doubt = |Candidate { owner, nominee }| Suspect {
            key: nominee.key,
            owner,
            size: nominee.size,
            doubt: Doubt::Disputed,
        };
        Ok(spared.into_iter().try_for_each(|candidate| suspects.push(doubt(candidate)))?)
    }
}

fn next_batch(candidates: &mut Sorted<Candidate>) -> Result<Vec<Candidate>> {
    Ok(candidates.next_groups(BATCH, ONE_OWNERS_BATCH, |last, next| last.owner == next.owner)?)
}

fn by_owner(batch: Vec<Candidate>) -> BTreeMap<OwnerId, Vec<Nominee>> {
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for Candidate { owner, nominee } in batch {
        owners.entry(owner).or_default().push(nominee);
    }
    owners
}

async fn ask(database: Database, requests: Vec<Request>) -> Result<Rulings> {
    let outcomes = database.execute(&requests).await;
    let mut rulings = Rulings::default();
    for (Request { owner, command, .. }, outcome) in requests.into_iter().zip(outcomes) {
        let (Command::Delete { nominees, .. }, outcome) = (command, outcome?) else { continue };
        let just_deleted: BTreeSet<_> = outcome.events.iter().map(Event::key).collect();
        for nominee in nominees {
            let group = match outcome.avatar.standing(&nominee.key) {
                Some(Standing::Deleted) if just_deleted.contains(&nominee.key) => &mut rulings.deleted,
                Some(Standing::Deleted) => &mut rulings.already_deleted,
                _ => &mut rulings.spared,
            };
            group.push(Candidate { owner: owner.clone(), nominee });
        }
    }
    Ok(rulings)
}

pub(crate) fn reason(grounds: Grounds) -> &'static str {
    match grounds {
        Grounds::Unselected => "nothing has pointed at it for longer than the retention window",
        Grounds::Unrecorded { .. } => "the log does not know it, and it is older than the retention window",
        Grounds::Staged { .. } => "it was staged for a direct upload whose link has expired",
        Grounds::Erased => "its owner was erased",
        Grounds::Retired { .. } => "it is a legacy object, and its pointer moved more than a window ago",
        Grounds::Rewritten => "it was written again since its last use, and the claim is exclusive",
        Grounds::Reappeared => "it was deleted earlier, and is still or again in the store",
    }
}
