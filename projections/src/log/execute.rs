//! Runs commands in batches that span aggregates: the one way in which the log changes.

use std::time::Duration;

use blobtend_domain::{Command, Sharing};
use cqrs_es::Aggregate;
use cqrs_es::event_sink::EventSink;

use super::batch::{Batch, Decided};
use super::load::Wanted;
use super::request::{Outcome, Request};
use super::rounds::rounds;
use super::{Loaded, Once};
use crate::error::Result;
use crate::{Database, Error};

/// A command only loses a round to one that commits, so this many means a very busy owner.
pub(super) const MAX_LOST_ROUNDS: u64 = 200;

impl Database {
    /// Executes commands, each owner's in order, and answers in the same order. Each succeeds or
    /// fails on its own. One that clashes with another writer is decided again on the new state.
    pub async fn execute(&self, requests: &[Request]) -> Vec<Result<Outcome>> {
        let mut answers: Vec<_> = requests.iter().map(|_| Err(Error::Contended)).collect();
        for mut round in rounds(requests) {
            for lost_rounds in 0..=MAX_LOST_ROUNDS {
                self.back_off(lost_rounds).await;
                match self.attempt(&round.iter().map(|&n| &requests[n]).collect::<Vec<_>>()).await {
                    Ok(results) => round.iter().zip(results).for_each(|(&n, result)| answers[n] = result),
                    Err(error) => round.iter().for_each(|&n| answers[n] = Err(error.clone())),
                }
                round.retain(|&n| matches!(answers[n], Err(Error::Contended)));
                if round.is_empty() {
                    break;
                }
            }
        }
        answers
    }

    /// Writers that keep clashing wait a random while, so that they fall out of step.
    pub(super) async fn back_off(&self, lost_rounds: u64) {
        if lost_rounds > 1 {
            tokio::time::sleep(Duration::from_millis(self.random() as u64 % (4 * lost_rounds.min(25)))).await;
        }
    }

    /// What these commands would do, each on the present state. Nothing is committed.
    pub async fn rehearse(&self, requests: &[Request]) -> Result<Vec<Outcome>> {
        let decided = self.decide(&requests.iter().collect::<Vec<_>>()).await?;
        decided.into_iter().map(|decided| decided.map(|(outcome, _)| outcome)).collect()
    }

    async fn decide(&self, requests: &[&Request]) -> Result<Vec<Result<(Outcome, Loaded)>>> {
        let wanted: Vec<_> = requests.iter().map(|request| request.wanted()).collect();
        let mut decided = Vec::with_capacity(wanted.len());
        for (request, loaded) in requests.iter().zip(self.load_all(&wanted).await?) {
            decided.push(match loaded {
                Ok(loaded) => handle(loaded, request).await,
                Err(error) => Err(error),
            });
        }
        Ok(decided)
    }

    /// One load and one append, of commands from one of the [`rounds`]. A stale command's answer
    /// is [`Error::Contended`].
    pub(super) async fn attempt(&self, requests: &[&Request]) -> Result<Vec<Result<Outcome>>> {
        let decided = self.decide(requests).await?;

        let mut batch = Batch::default();
        for (entry, (request, decided)) in requests.iter().zip(&decided).enumerate() {
            let Ok((outcome @ Outcome { events, earlier: None, .. }, on)) = decided else { continue };
            let Request { owner, command, metadata, once } = request;
            let erases = matches!(command, Command::Erase { .. });
            if erases || !events.is_empty() || once.is_some() {
                batch.add(
                    entry,
                    Decided { owner, on, events, metadata, by: Some((command, &outcome.avatar)) },
                )?;
            }
            if let Some(once) = once {
                batch.keep(entry, owner, once.keep(request, outcome)?);
            }
        }
        let stale = self.append(&batch).await?;

        let answer = |(entry, decided): (usize, Result<(Outcome, Loaded)>)| {
            if stale.contains(&entry) { Err(Error::Contended) } else { decided.map(|(outcome, _)| outcome) }
        };
        Ok(decided.into_iter().enumerate().map(answer).collect())
    }
}

impl Request {
    fn wanted(&self) -> Wanted<'_> {
        Wanted {
            protection: matches!(
                self.command,
                Command::Record { .. }
                    | Command::Select { .. }
                    | Command::Discard { .. }
                    | Command::Delete { .. }
                    | Command::Revert(_)
            ),
            sequels: matches!(self.command, Command::Delete { sharing: Sharing::Shared { .. }, .. }),
            seen_at: self.command.seen_at(),
            answer: self.once.as_ref().map(Once::id),
            ..Wanted::new(&self.owner, self.command.scope(), self.command.keys())
        }
    }
}

async fn handle(mut loaded: Loaded, request: &Request) -> Result<(Outcome, Loaded)> {
    let earlier = request.once.as_ref().map(|once| once.recall(&loaded)).transpose()?.flatten();
    let (mut avatar, sink) = (std::mem::take(&mut loaded.avatar), EventSink::default());
    let refusal = match &earlier {
        Some(answer) => answer.refusal.clone(),
        None => avatar.handle(request.command.clone(), &loaded.facts, &sink).await.err(),
    };
    let (events, facts) = (sink.collect().await, loaded.facts.clone());
    Ok((Outcome { events, refusal, avatar, facts, earlier }, loaded))
}
