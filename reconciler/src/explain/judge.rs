//! Asks the plan what a run would make of a name.

use blobtend_domain::{Avatar, Event, Object, OwnerId, Standing};
use blobtend_projections::{Known, Recorded};
use blobtend_storage::Listed;

use super::Verdict;
use super::case::Case;
use crate::error::Result;
use crate::fate::{Fate, when, why_deleted};
use crate::plan::{Doubt, Verdict as Planned};
use crate::rewritten::when_condemned;

impl Case<'_> {
    pub async fn judge(&mut self) -> Result<()> {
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
            Planned::Retained { until, .. } => self.retained(until, object).await?,
            Planned::Orphan(grounds) => self.orphan(grounds, object).await?,
            Planned::Foreign(why) => {
                self.conclude(Verdict::Foreign, format!("{why}; cleanup leaves it alone"))
            }
        }
        self.note_fallback().await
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
        let is_under_way = entry.as_ref().is_some_and(|entry| entry.was_open_after(self.began_at));
        if let Some(listed) = self.listed.as_ref().filter(|_| !is_under_way) {
            let condemned_at = when_condemned(self.database, &self.found.events).await?.into_values().next();
            return Ok(Some(self.policy.unprojected(listed, condemned_at)));
        }
        let fate = Fate::of(entry.as_ref(), is_protected);
        let verdict = match fate {
            Fate::Removed => Verdict::Removed,
            Fate::OldVersions => Verdict::Hidden,
            _ => Verdict::Deleted,
        };
        let (why, since) = (why_deleted(reason), fate.in_detail(entry.as_ref()));
        self.conclude(verdict, format!("it was deleted at {} because {why}; {since}", when(time)));
        if let Some(entry) = entry.filter(|_| verdict == Verdict::Deleted) {
            let is_due = matches!(fate, Fate::Waiting | Fate::Retrying);
            self.found.removable_at = is_due.then(|| entry.next_attempt_at.unwrap_or(entry.queued_at));
            self.claim().await?;
        }
        Ok(None)
    }
}
