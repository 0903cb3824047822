//! The first answers that the database keeps for repeated requests.

use blobtend_domain::{Command, OwnerId, Scope};
use chrono::TimeDelta;

use super::once::{Answer, Kept, Once};
use super::{Loaded, Outcome, Request};
use crate::error::Result;
use crate::{Database, Error, Pointer};

/// A day, and a margin: an answer is dated a little before its commit.
const KEPT_FOR: TimeDelta = TimeDelta::hours(25);

const FORGOTTEN_AT_ONCE: usize = 5_000;

const MAX_ROUNDS_OF_FORGETTING: usize = 200;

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

impl Once {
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
