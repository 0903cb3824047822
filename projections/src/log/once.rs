//! Idempotency: a request's first answer is committed with its events, and given to every repeat.

use blobtend_domain::{Actor, Command, Digest, IdempotencyKey, ObjectKey, OwnerId, Refusal, RunId, Scope};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{Loaded, Outcome, Request};
use crate::error::Result;
use crate::sql::unpack;
use crate::{Database, Error, Pointer};

/// A day, and a margin: an answer is dated a little before its commit.
const KEPT_FOR: TimeDelta = TimeDelta::hours(25);
const FORGOTTEN_AT_ONCE: usize = 5_000;
const MAX_ROUNDS_OF_FORGETTING: usize = 200;

/// What tells a request's repeats from other requests.
#[derive(Debug, Clone)]
pub struct Once {
    id: Digest,
    fingerprint: Digest,
    pointer: Option<Box<Pointer>>,
}

/// What a request was first told.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// `None` if it succeeded.
    pub refusal: Option<Refusal>,
    /// The slot's pointer, if the command concerned one slot.
    pub pointer: Option<Pointer>,
    /// The first key that the command named.
    pub key: Option<ObjectKey>,
    /// The run that an erase belonged to.
    pub run: Option<RunId>,
}

/// A row of `answers`.
#[derive(Debug, Serialize)]
pub(super) struct Kept {
    id: Digest,
    fingerprint: Digest,
    answer: String,
}

impl Once {
    /// For an actor's key. `request` is everything that a repeat must have in common with the first.
    pub fn new(actor: &Actor, key: &IdempotencyKey, request: &[&str]) -> Self {
        Self { id: digest(&[actor.as_str(), key.as_str()]), fingerprint: digest(request), pointer: None }
    }

    /// For a name that blobtend has made itself. It is the same for every actor, and no actor's key.
    pub fn internal(name: &str, request: &[&str]) -> Self {
        Self { id: digest(&[name]), fingerprint: digest(request), pointer: None }
    }

    /// The pointer to keep in the answer, for a command that concerns no slot.
    pub fn answering(self, pointer: Pointer) -> Self {
        Self { pointer: Some(Box::new(pointer)), ..self }
    }

    pub(super) fn id(&self) -> Digest {
        self.id
    }

    pub(super) fn keep(&self, request: &Request, outcome: &Outcome) -> Result<Kept> {
        let Request { owner, command, .. } = request;
        let pointer = match command.scope() {
            Scope::Narrow(Some(slot)) => Some(Pointer::of(owner, slot, &outcome.avatar)),
            _ => self.pointer.as_deref().cloned(),
        };
        let run = if let Command::Erase { run, .. } = command { *run } else { None };
        let key = command.keys().first().copied().cloned();
        let answer = serde_json::to_string(&Answer { refusal: outcome.refusal.clone(), pointer, key, run })?;
        Ok(Kept { id: self.id, fingerprint: self.fingerprint, answer })
    }

    pub(super) fn recall(&self, loaded: &Loaded) -> Result<Option<Answer>> {
        match &loaded.answer {
            None => Ok(None),
            Some(kept) if kept.fingerprint == self.fingerprint => Ok(serde_json::from_str(&kept.answer)?),
            Some(_) => Err(Error::KeyReused),
        }
    }
}

impl Kept {
    pub fn unpack(packed: &str) -> Result<Self> {
        let [id, fingerprint, answer] =
            unpack(packed).next().ok_or_else(|| Error::corrupt("an empty answer"))??;
        Ok(Self { id: id.parse()?, fingerprint: fingerprint.parse()?, answer: answer.to_owned() })
    }
}

/// Each part is hashed by itself, so no two lists give the same digest.
fn digest(parts: &[&str]) -> Digest {
    parts.iter().map(Digest::of).fold(Digest([0; 32]), Digest::then)
}

impl Database {
    /// The answer that this request has had, if any. [`Error::KeyReused`] if another had its key.
    pub async fn first_answer(&self, owner: &OwnerId, once: &Once) -> Result<Option<Answer>> {
        once.recall(&self.load_together(owner, None, &[], Some(once.id)).await?)
    }

    /// Forgets up to a million answers that are more than a day old. Returns how many.
    pub async fn forget_old_answers(&self) -> Result<u64> {
        let sql = "DELETE FROM blobtend.answers WHERE id = ANY (ARRAY(
                       SELECT id FROM blobtend.answers WHERE given_at < $1::timestamptz ORDER BY given_at LIMIT $2))
                   RETURNING true";
        let (cutoff, mut forgotten) = (self.now().await? - KEPT_FOR, 0);
        for _ in 0..MAX_ROUNDS_OF_FORGETTING {
            let rows = self.sql(sql).time(cutoff).integer(FORGOTTEN_AT_ONCE).all::<()>().await?.len();
            forgotten += rows as u64;
            if rows < FORGOTTEN_AT_ONCE {
                break;
            }
        }
        Ok(forgotten)
    }
}
