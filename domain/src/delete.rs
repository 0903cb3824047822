//! When a key may be deleted. This is the second check: the reconciler's judge went by a projection
//! and a listing some time ago, and this goes by the key's own events at the commit.

use crate::{
    Avatar, Cause, Event, Facts, Grounds, Nominee, Object, ObjectKey, Reason, Refusal, Retention, Retirement,
    RunId, Sharing, Standing,
};

impl Avatar {
    pub(crate) fn erase(&self, run: Option<RunId>, facts: &Facts) -> Vec<Event> {
        let cleared = self.slots.keys().filter_map(|slot| self.supersede(slot, Cause::Erased, facts.now));
        let alive = self
            .objects()
            .filter(|(key, object)| object.standing != Standing::Deleted && !facts.forbid_deleting(key));
        let deleted = alive.map(|(key, object)| Event::Deleted {
            key: key.clone(),
            size: object.size,
            reason: Reason::Erased,
            recorded: true,
            run,
        });
        cleared.chain(deleted).collect()
    }

    pub(crate) fn delete(
        &self,
        mut nominees: Vec<Nominee>,
        retention: Retention,
        sharing: Sharing,
        run: RunId,
        facts: &Facts,
    ) -> Vec<Event> {
        nominees.sort();
        nominees.dedup_by(|a, b| a.key == b.key);
        let condemn = |nominee: Nominee| {
            let reason = self.reason_to_delete(&nominee, retention, sharing, facts)?;
            let known = self.object(&nominee.key);
            // No import follows an erase, so only a protection kept this one. It must not reach the trash.
            let outlived_an_erase = facts.erasures > 0 && known.is_some_and(|object| object.import.is_some());
            let reason = if outlived_an_erase { Reason::Erased } else { reason };
            Some(Event::Deleted {
                size: known.map_or(nominee.size, |object| object.size),
                recorded: known.is_some(),
                key: nominee.key,
                reason,
                run: Some(run),
            })
        };
        nominees.into_iter().filter_map(condemn).collect()
    }

    /// No page has shown a key that was never selected, so it need not wait for the window.
    pub(crate) fn discard(
        &self,
        key: ObjectKey,
        retention: Retention,
        facts: &Facts,
    ) -> Result<Vec<Event>, Refusal> {
        let Some(object) = self.object(&key) else { return Err(Refusal::Unknown(key)) };
        let reason = match object.standing {
            Standing::Deleted => return Ok(Vec::new()),
            Standing::Selected => return Err(Refusal::InUse(key)),
            _ if facts.forbid_deleting(&key) => return Err(Refusal::Protected(key)),
            _ if object.import.is_some() => return Err(Refusal::Imported(key)),
            _ if object.slot.is_none() => Reason::NeverSelected,
            Standing::Unselected { since } if retention.has_passed(since, facts.now) => Reason::Superseded,
            Standing::Unselected { since } => {
                return Err(Refusal::Retained { key, until: retention.end(since) });
            }
        };
        Ok(vec![Event::Deleted { key, size: object.size, reason, recorded: true, run: None }])
    }

    fn reason_to_delete(
        &self,
        Nominee { key, grounds, .. }: &Nominee,
        retention: Retention,
        sharing: Sharing,
        facts: &Facts,
    ) -> Option<Reason> {
        if facts.forbid_deleting(key) {
            return None;
        }
        let has_passed = |since| retention.has_passed(since, facts.now);
        let is_vouched_for = |since| has_passed(since) && sharing.vouches_for(since, retention);
        let is_unused = |object: &Object| match object.standing {
            Standing::Unselected { since } if object.was_dropped_by_import() => is_vouched_for(since),
            Standing::Unselected { since } => has_passed(since),
            Standing::Selected | Standing::Deleted => false,
        };
        let unselected =
            |object: &Object| if object.slot.is_some() { Reason::Superseded } else { Reason::NeverSelected };
        let is_exclusive = sharing == Sharing::Exclusive;
        match (self.object(key), *grounds) {
            (Some(object), _) if !is_unused(object) => None,
            (Some(object), Grounds::Unselected) => Some(unselected(object)),
            (Some(object), Grounds::Rewritten) => is_exclusive.then(|| unselected(object)),
            (None, Grounds::Unrecorded { modified }) => {
                is_vouched_for(modified).then_some(Reason::Unrecorded)
            }
            (None, Grounds::Staged { modified }) => {
                Retention::STAGING.has_passed(modified, facts.now).then_some(Reason::Staged)
            }
            (None, Grounds::Erased) => Some(Reason::Erased),
            (None, Grounds::NamedForErased) => is_exclusive.then_some(Reason::Erased),
            (_, Grounds::Retired { .. }) if !self.left_legacy_by_import().is_none_or(is_vouched_for) => None,
            (_, Grounds::Retired { modified, even_if_overwritten, template_since }) => {
                match self.retirement(key, modified, retention, template_since, facts) {
                    Retirement::Due => Some(Reason::Retired),
                    Retirement::Overwritten if even_if_overwritten => Some(Reason::Retired),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
