//! One key's whole life, and what a run would make of it now. It changes nothing.
//!
//! The rules are `plan`'s and `hold`'s. Here they are asked about the log's word, and one HEAD stands
//! in for the listing.

use std::fmt;
use std::time::Duration;

use blobtend_domain::{
    Avatar, Event, Grounds, Likeness, Object, ObjectKey, OwnerId, Prefix, Retention, Scope, Slot, Standing,
    Time,
};
use blobtend_projections::{Claim, Database, Known, QueueEntry, Recorded};
use blobtend_storage::Listed;
use serde::Serialize;

use crate::error::Result;
use crate::fate::{Fate, sentence, when};
use crate::hold::{Gate, Hold, dated_from_import};
use crate::plan::{Doubt, Policy, Verdict as Planned};
use crate::{Error, Kind, Outcome, Reconciler, Run, confirm, decide};

/// After this, the log answers alone.
const PATIENCE: Duration = Duration::from_secs(5);

/// A key's whole life, and why it is kept or gone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Explanation {
    /// As the store spells it, so not always a valid key.
    pub key: String,
    /// By the log, or else by the key's shape.
    pub owner: Option<OwnerId>,
    /// The reason, in one word.
    pub verdict: Verdict,
    /// A full sentence.
    pub reason: String,
    /// From when a run may remove the bytes. `None` if they are gone, or no date is set.
    pub removable_at: Option<Time>,
    /// Whether the store has it. `None` if the store was not asked, or did not answer.
    pub stored: Option<bool>,
    /// What else bears on it, such as what would stop a run. Each is a full sentence.
    pub notes: Vec<String>,
    /// Oldest first.
    pub events: Vec<Recorded>,
    /// Oldest first. There are several if the key came back.
    pub removals: Vec<QueueEntry>,
}

/// A run's verdicts, and what can become of a key after them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A slot points at it.
    Live,
    /// Not in use, and inside the retention window.
    Retained,
    /// The next run deletes and removes it.
    Orphan,
    /// An orphan that the log does not know, and that may be something else's.
    Held,
    /// Not blobtend's to remove.
    Foreign,
    /// Selected, and not in the store.
    Missing,
    /// Selected, and no longer the bytes that were verified.
    Changed,
    /// Dead in the log, and its bytes are in the queue.
    Deleted,
    /// Removed from a versioned bucket, which still has its old versions.
    Hidden,
    /// Dead in the log, and the store has confirmed that it is gone.
    Removed,
    /// Not in the log, and not found in the store.
    Unknown,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Explains keys, even without a store.
pub struct Inquiry<'a> {
    /// Whose log and queue are asked.
    pub database: &'a Database,
    /// Gives a name its shape.
    pub prefix: &'a Prefix,
    /// The window to judge by.
    pub retention: Retention,
    /// Or why the store cannot be opened.
    pub reconciler: Result<Reconciler, String>,
}

/// What is known of one name while it is being judged.
struct Case<'a> {
    database: &'a Database,
    /// `None` once the store has failed.
    reconciler: Option<&'a Reconciler>,
    policy: Policy,
    /// `None` for a name that the log could not hold.
    key: Option<ObjectKey>,
    listed: Option<Listed>,
    /// The database's time before the store was asked.
    began_at: Time,
    found: Explanation,
}

impl Inquiry<'_> {
    /// `name` is as the store spells it. Changes nothing.
    pub async fn explain(&self, name: &str) -> Result<Explanation> {
        let (database, began_at) = (self.database, self.database.now().await?);
        let policy = Policy {
            prefix: self.prefix.clone(),
            patterns: database.setting().await?.unwrap_or_default(),
            legacy: database.setting().await?,
            retention: self.retention,
            now: began_at,
        };
        let found = Explanation {
            key: name.to_owned(),
            owner: None,
            verdict: Verdict::Unknown,
            reason: String::new(),
            removable_at: None,
            stored: None,
            notes: Vec::from_iter(self.reconciler.as_ref().err().map(without_the_store)),
            events: Vec::new(),
            removals: Vec::new(),
        };
        let (reconciler, key) = (self.reconciler.as_ref().ok(), name.parse().ok());
        let mut case = Case { database, reconciler, policy, key, listed: None, began_at, found };
        case.gather().await?;
        case.judge().await?;
        Ok(case.found)
    }
}

fn without_the_store(why: impl fmt::Display) -> String {
    format!("The store could not be asked, so this is the log's word alone: {why}.")
}

impl<'a> Case<'a> {
    /// The store before the log, so that a key which is removed meanwhile never reads as missing.
    async fn gather(&mut self) -> Result<()> {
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
    async fn ask<T, F: Future<Output = Result<T>>>(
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

    async fn judge(&mut self) -> Result<()> {
        let avatar: Avatar = self.found.events.iter().map(|recorded| recorded.event.clone()).collect();
        let is_protected = !self.database.protected_among(self.key.as_slice()).await?.is_empty();
        let object = self.key.as_ref().and_then(|key| avatar.object(key));
        let planned = match object {
            None => self.plan_unknown(),
            Some(Object { standing: Standing::Deleted, .. }) => self.plan_deleted(is_protected).await?,
            Some(object) => Some(self.plan_known(object)),
        };
        let Some(mut planned) = planned else { return Ok(()) };
        if planned.is_unused() {
            let is_outside = !self.found.key.starts_with(self.policy.prefix.as_str());
            let outside = is_outside
                .then_some(Planned::Foreign("it lies outside the prefix, where cleanup never looks"));
            planned = self.policy.exemption(&self.found.key, is_protected).or(outside).unwrap_or(planned);
        }
        match planned {
            Planned::Live => self.live(object),
            Planned::Doubtful(doubt) => self.settle(doubt, object).await?,
            Planned::Retained { until } => self.retained(until, object).await?,
            Planned::Orphan(grounds) => self.orphan(grounds, object).await?,
            Planned::Foreign(why) => {
                self.conclude(Verdict::Foreign, format!("{why}; cleanup leaves it alone"))
            }
        }
        self.note_fallback().await
    }

    fn conclude(&mut self, verdict: Verdict, reason: impl AsRef<str>) {
        (self.found.verdict, self.found.reason) = (verdict, sentence(reason.as_ref()));
    }

    fn legacy_owner(&self) -> Option<OwnerId> {
        self.policy.legacy.as_ref()?.owner_of(&self.found.key)
    }

    /// What a listing would show if the store, which has not said, agrees with the log.
    fn presumed(&self, size: u64) -> Listed {
        Listed { name: self.found.key.clone(), size, modified: None, etag: None, is_regular: true }
    }

    fn plan_known(&mut self, object: &Object) -> Planned {
        let etag = object.verified.as_ref().and_then(|verified| verified.etag.as_deref());
        let owner = self.found.owner.as_ref().map_or("", OwnerId::as_str);
        let known = Known { key: &self.found.key, owner, size: object.size, etag, standing: object.standing };
        let presumed = self.presumed(object.size);
        let listed = self.listed.as_ref().or(self.found.stored.is_none().then_some(&presumed));
        // A run has nothing to say of a retained key that the store lacks.
        let planned =
            self.policy.known(&known, listed).or_else(|| self.policy.known(&known, Some(&presumed)));
        if self.found.stored == Some(false) && object.standing != Standing::Selected {
            self.found.notes.push("The store does not have it, and blobtend did not remove it.".to_owned());
        }
        planned.unwrap_or(Planned::Doubtful(Doubt::Disputed))
    }

    /// `None` if the matter is settled without a plan.
    fn plan_unknown(&mut self) -> Option<Planned> {
        let presumed = self.presumed(0);
        let (owner, planned) = (self.policy.unknown(self.listed.as_ref().unwrap_or(&presumed)))
            .unwrap_or((None, Planned::Foreign("it is in the folder of blobtend's own marks and seals")));
        self.found.owner = owner.or_else(|| self.legacy_owner());
        let is_in_prefix = self.found.key.starts_with(self.policy.prefix.as_str());
        let why = match (self.found.stored, &planned) {
            (Some(true), _) => return Some(planned),
            (Some(false), _) => "the log has never recorded it, and the store does not have it".to_owned(),
            (None, _) if !is_in_prefix && self.found.owner.is_none() => format!(
                "the log has never recorded it, and it lies outside the prefix `{}`, where cleanup never looks",
                self.policy.prefix
            ),
            (None, Planned::Foreign(_)) => return Some(planned),
            (None, _) => "the log has never recorded it, and only the store could say more".to_owned(),
        };
        self.conclude(Verdict::Unknown, why);
        None
    }

    /// `None` unless the key is in the store with no removal under way.
    async fn plan_deleted(&mut self, is_protected: bool) -> Result<Option<Planned>> {
        let Some(Recorded { time, event: Event::Deleted { reason, .. }, .. }) =
            self.found.events.last().cloned()
        else {
            return Ok(Some(Planned::Doubtful(Doubt::Disputed)));
        };
        let entry = self.found.removals.last().cloned();
        let is_under_way =
            entry.as_ref().is_some_and(|entry| entry.removed_at.is_none_or(|at| at > self.began_at));
        if let Some(listed) = self.listed.as_ref().filter(|_| !is_under_way) {
            return Ok(Some(self.policy.unprojected(listed, Some(time))));
        }
        let fate = Fate::of(entry.as_ref(), is_protected);
        let verdict = match fate {
            Fate::Removed => Verdict::Removed,
            Fate::OldVersions => Verdict::Hidden,
            _ => Verdict::Deleted,
        };
        let (why, since) = (crate::fate::why_deleted(reason), fate.in_detail(entry.as_ref()));
        self.conclude(verdict, format!("it was deleted at {} because {why}; {since}", when(time)));
        if let Some(entry) = entry.filter(|_| verdict == Verdict::Deleted) {
            let is_due = matches!(fate, Fate::Waiting | Fate::Retrying);
            self.found.removable_at = is_due.then(|| entry.next_attempt_at.unwrap_or(entry.queued_at));
            self.claim().await?;
        }
        Ok(None)
    }

    fn live(&mut self, object: Option<&Object>) {
        let slot = object.and_then(|object| object.slot.clone()).unwrap_or_default();
        self.conclude(Verdict::Live, format!("the slot `{slot}` points at it, so it is kept"));
    }

    /// Like a run, it reads the object only if nothing less will tell.
    async fn settle(&mut self, doubt: Doubt, object: Option<&Object>) -> Result<()> {
        match (doubt, object.and_then(|object| object.verified.as_ref())) {
            (Doubt::Absent, _) => self.conclude(Verdict::Missing, confirm::MISSING),
            (Doubt::Differs, Some(verified)) => {
                match self.ask(|it| async { Ok(it.store.recheck(verified).await?) }).await? {
                    Some(Some((Likeness::Same, _))) | None => self.live(object),
                    Some(Some(_)) => self.conclude(Verdict::Changed, confirm::CHANGED),
                    Some(None) => self.conclude(Verdict::Missing, confirm::MISSING),
                }
            }
            _ => {
                self.conclude(Verdict::Unknown, "its events do not fit together; run `blobtend audit verify`")
            }
        }
        Ok(())
    }

    async fn retained(&mut self, until: Option<Time>, object: Option<&Object>) -> Result<()> {
        let what = match object {
            Some(Object { slot: Some(slot), .. }) => format!("the slot `{slot}` no longer points at it"),
            Some(_) => "it was stored and never selected".to_owned(),
            None => "the log does not know it, as with an upload that is still under way".to_owned(),
        };
        let reason = match until {
            Some(until) => format!("{what}, and it is kept until {}", when(until)),
            None => "the log does not know it, and the store gives no date to judge it by, so it is kept"
                .to_owned(),
        };
        self.conclude(Verdict::Retained, reason);
        self.found.removable_at = until;
        self.claim().await.map(drop)
    }

    async fn orphan(&mut self, grounds: Grounds, object: Option<&Object>) -> Result<()> {
        let gate = self.gate().await?;
        if let Some(hold) = gate.holds(grounds) {
            self.conclude(Verdict::Held, format!("it is {}", gate.explain(hold)));
            return Ok(());
        }
        let run = if matches!(grounds, Grounds::Unselected) { "sweep or reconcile" } else { "reconcile" };
        self.conclude(
            Verdict::Orphan,
            format!("{}; it is due for removal by the next {run}", decide::reason(grounds)),
        );
        self.found.removable_at = Some(match (grounds, object.map(|object| object.standing)) {
            (_, Some(Standing::Unselected { since })) | (Grounds::Unrecorded { modified: since }, _) => {
                self.policy.retention.end(since)
            }
            (Grounds::Staged { modified }, _) => Retention::STAGING.end(modified),
            _ => self.began_at,
        });
        if matches!(grounds, Grounds::Unrecorded { .. }) {
            let note = "That run holds it instead if it finds too many keys that the log does not know.";
            self.found.notes.push(note.to_owned());
        }
        Ok(())
    }

    /// Only a listing can count unknown keys and find links, so the latest one speaks for those.
    async fn gate(&mut self) -> Result<Gate> {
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
            let linked = gate.explain(Hold::MaybeLinked);
            (gate.unknown, gate.listed) = (run.counts.held.max(1), run.counts.listed);
            gate.has_linked_keys = run.needs.iter().any(|need| need.ends_with(&linked));
        }
        Ok(gate)
    }

    /// The claim that a run would go by, with a note if it would be refused.
    async fn claim(&mut self) -> Result<Option<Claim>> {
        match self.ask(Reconciler::check_ownership).await? {
            Some(Ok(claim)) => Ok(claim),
            Some(Err(unproved)) => {
                self.found.notes.push(format!("No run removes it until ownership is proved: {unproved}."));
                Ok(None)
            }
            None => Ok(self.database.marks().await?.claim),
        }
    }

    async fn note_fallback(&mut self) -> Result<()> {
        let Some((owner, key)) = self.legacy_owner().zip(self.key.as_ref()) else { return Ok(()) };
        let loaded = self.database.load(&owner, Scope::Narrow(Some(&Slot::default())), &[key]).await?;
        if loaded.avatar.falls_back_to(key, &loaded.facts) {
            self.found
                .notes
                .push(format!("The default slot of `{owner}` has never been set, and falls back to it."));
        }
        Ok(())
    }
}
