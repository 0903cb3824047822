//! What the store and the database say of one name. A store that fails only adds a note.

use std::fmt;
use std::time::Duration;

use blobtend_domain::{ObjectKey, OwnerId, Time};
use blobtend_projections::{Claim, Database};
use blobtend_storage::Listed;

use super::Explanation;
use crate::error::Result;
use crate::hold::{Gate, dated_from_import};
use crate::plan::Policy;
use crate::{Error, Kind, Outcome, Reconciler, Run};

/// After this, the log answers alone.
const PATIENCE: Duration = Duration::from_secs(5);

/// What is known of one name while it is being judged.
pub(super) struct Case<'a> {
    pub database: &'a Database,
    /// `None` once the store has failed.
    pub reconciler: Option<&'a Reconciler>,
    pub policy: Policy,
    /// `None` for a name that the log could not hold.
    pub key: Option<ObjectKey>,
    pub listed: Option<Listed>,
    /// The database's time before the store was asked.
    pub began_at: Time,
    pub found: Explanation,
}

impl<'a> Case<'a> {
    /// The store before the log, so that a key which is removed meanwhile never reads as missing.
    pub async fn gather(&mut self) -> Result<()> {
        let Some(key) = self.key.clone() else { return Ok(()) };
        // The rest of the bucket is none of an auditor's business.
        let is_ours = self.policy.prefix.contains(&key)
            || self.legacy_owner().is_some()
            || !self.database.last_events(&[&key]).await?.is_empty();
        if is_ours && let Some(listed) = self.ask(|it| async { Ok(it.store.look(&key).await?) }).await? {
            self.found.stored = Some(listed.is_some());
            self.listed = listed;
        }
        if let Some(reconciler) = self.reconciler {
            self.policy.now = reconciler.store.earlier_clock(self.began_at);
        }
        self.found.events = self.database.events_of(std::slice::from_ref(&key)).await?;
        self.found.removals = self.database.removals_of(&[&key]).await?;
        self.found.owner = self.found.events.first().map(|first| first.owner.clone());
        Ok(())
    }

    /// `None` if the store fails, now or earlier.
    pub async fn ask<T, F: Future<Output = Result<T>>>(
        &mut self,
        question: impl FnOnce(&'a Reconciler) -> F,
    ) -> Result<Option<T>> {
        let Some(reconciler) = self.reconciler else { return Ok(None) };
        let why = match tokio::time::timeout(PATIENCE, question(reconciler)).await {
            Ok(Err(Error::Store(why))) => why.to_string(),
            Ok(answer) => return answer.map(Some),
            Err(_) => format!("it gave no answer in {} seconds", PATIENCE.as_secs()),
        };
        self.reconciler = None;
        self.found.notes.push(match self.found.stored {
            Some(_) => format!("The store failed before every check was made: {why}."),
            None => without_the_store(why),
        });
        Ok(None)
    }

    pub fn legacy_owner(&self) -> Option<OwnerId> {
        self.policy.legacy.as_ref()?.owner_of(&self.found.key)
    }

    /// Only a listing can count unknown keys and find links, so the latest one speaks for those.
    pub async fn gate(&mut self) -> Result<Gate> {
        let claim = self.claim().await?.unwrap_or(Claim { at: self.began_at, exclusive: false });
        let mut gate = Gate {
            claim: dated_from_import(claim, self.database.setting().await?),
            retention: self.policy.retention,
            unknown: 1,
            listed: 1,
            allowed: None,
            has_linked_keys: false,
        };
        let real = Run::last(self.database, Kind::Reconcile, Outcome::FINISHED).await?;
        let dry = Run::last(self.database, Kind::DryRun, Outcome::FINISHED).await?;
        if let Some(run) = real.into_iter().chain(dry).max_by_key(|run| run.id) {
            (gate.unknown, gate.listed) = (run.counts.held.max(1), run.counts.listed);
            gate.has_linked_keys = run.linked_keys;
        }
        Ok(gate)
    }

    /// The claim that a run would go by, with a note if it would be refused.
    pub async fn claim(&mut self) -> Result<Option<Claim>> {
        match self.ask(Reconciler::check_ownership).await? {
            Some(Ok(claim)) => Ok(claim),
            Some(Err(unproved)) => {
                self.found.notes.push(format!("No run removes it until ownership is proved: {unproved}."));
                Ok(None)
            }
            None => Ok(self.database.marks().await?.claim),
        }
    }
}

pub(super) fn without_the_store(why: impl fmt::Display) -> String {
    format!("The store could not be asked, so this is the log's word alone: {why}.")
}
