//! Runs commands in batches that span aggregates: the one way in which the log changes.

use std::collections::HashSet;
use std::time::Duration;

use blobtend_domain::{Avatar, Command, Event, Facts, OwnerId, Refusal};
use cqrs_es::{Aggregate, event_sink::EventSink};

use super::batch::{Batch, Decided};
use super::load::Wanted;
use super::{Loaded, Metadata};
use crate::error::Result;
use crate::{Database, Error};

/// A command only loses a round to one that commits, so this many means a very busy owner.
const MAX_LOST_ROUNDS: u64 = 200;

#[derive(Debug, Clone)]
pub struct Request {
    pub owner: OwnerId,
    pub command: Command,
    pub metadata: Metadata,
}

/// What became of a command.
#[derive(Debug)]
pub struct Outcome {
    /// The events that were committed.
    pub events: Vec<Event>,
    pub refusal: Option<Refusal>,
    /// The state afterwards, within the command's scope.
    pub avatar: Avatar,
    pub facts: Facts,
}

struct Pending<'a> {
    index: usize,
    request: &'a Request,
    lost_rounds: u64,
}

impl Database {
    pub async fn execute_one(&self, request: Request) -> Result<Outcome> {
        self.execute(&[request]).await.pop().unwrap_or(Err(Error::Contended))
    }

    /// Executes commands, each owner's in order, and answers in the same order. Each succeeds or
    /// fails on its own. One that clashes with another writer is decided again on the new state.
    pub async fn execute(&self, requests: &[Request]) -> Vec<Result<Outcome>> {
        let mut answers: Vec<_> = requests.iter().map(|_| Err(Error::Contended)).collect();
        let mut waiting: Vec<_> = requests
            .iter()
            .enumerate()
            .map(|(index, request)| Pending { index, request, lost_rounds: 0 })
            .collect();
        while !waiting.is_empty() {
            let round = take_independent(&mut waiting);
            let results = self
                .attempt(&round)
                .await
                .unwrap_or_else(|error| round.iter().map(|_| Err(error.clone())).collect());
            let mut lost = Vec::new();
            for (pending, result) in round.into_iter().zip(results) {
                match result {
                    Err(Error::Contended) if pending.lost_rounds < MAX_LOST_ROUNDS => {
                        lost.push(Pending { lost_rounds: pending.lost_rounds + 1, ..pending });
                    }
                    result => answers[pending.index] = result,
                }
            }
            if let Some(patience) =
                lost.iter().map(|pending| pending.lost_rounds).min().filter(|lost| *lost > 1)
            {
                tokio::time::sleep(Duration::from_millis(rand::random_range(0..4 * patience.min(25)))).await;
            }
            waiting.splice(..0, lost);
        }
        answers
    }

    /// What these commands would do, each on the present state. Nothing is committed.
    pub async fn rehearse(&self, requests: &[Request]) -> Result<Vec<Outcome>> {
        let decided = self.decide(&requests.iter().collect::<Vec<_>>()).await?;
        decided.into_iter().map(|decided| decided.map(|(outcome, _)| outcome)).collect()
    }

    async fn decide(&self, requests: &[&Request]) -> Result<Vec<Result<(Outcome, Loaded)>>> {
        let mut wanted = Vec::new();
        for Request { owner, command, .. } in requests {
            wanted.push(Wanted { owner, scope: command.scope(), keys: command.keys() });
        }
        let mut decided = Vec::with_capacity(wanted.len());
        for (request, loaded) in requests.iter().zip(self.load_all(&wanted).await?) {
            decided.push(match loaded {
                Ok(mut loaded) => Ok((handle(&mut loaded, &request.command).await, loaded)),
                Err(error) => Err(error),
            });
        }
        Ok(decided)
    }

    /// One load and one append. A stale command's answer is [`Error::Contended`].
    async fn attempt(&self, round: &[Pending<'_>]) -> Result<Vec<Result<Outcome>>> {
        let requests: Vec<_> = round.iter().map(|pending| pending.request).collect();
        let decided = self.decide(&requests).await?;

        let mut batch = Batch::default();
        for (entry, (request, decided)) in requests.iter().zip(&decided).enumerate() {
            let Ok((Outcome { events, .. }, on)) = decided else { continue };
            let erases = matches!(request.command, Command::Erase { .. });
            if erases || !events.is_empty() {
                batch.add(
                    entry,
                    Decided { owner: &request.owner, on, events, metadata: &request.metadata, erases },
                )?;
            }
        }
        let stale = self.append(&batch).await?;

        let answer = |(entry, decided): (usize, Result<(Outcome, Loaded)>)| {
            if stale.contains(&entry) { Err(Error::Contended) } else { decided.map(|(outcome, _)| outcome) }
        };
        Ok(decided.into_iter().enumerate().map(answer).collect())
    }
}

async fn handle(loaded: &mut Loaded, command: &Command) -> Outcome {
    let (mut avatar, sink) = (std::mem::take(&mut loaded.avatar), EventSink::default());
    let refusal = avatar.handle(command.clone(), &loaded.facts, &sink).await.err();
    Outcome { events: sink.collect().await, refusal, avatar, facts: loaded.facts.clone() }
}

/// Takes the commands that share no owner and no key with an earlier one.
fn take_independent<'a>(waiting: &mut Vec<Pending<'a>>) -> Vec<Pending<'a>> {
    let (mut owners, mut keys) = (HashSet::new(), HashSet::new());
    let is_independent = |pending: &mut Pending<'a>| {
        let named = pending.request.command.keys();
        let is_free = owners.insert(&pending.request.owner) && !named.iter().any(|key| keys.contains(key));
        keys.extend(named);
        is_free
    };
    waiting.extract_if(.., is_independent).collect()
}
