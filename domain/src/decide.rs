//! The rules: plain functions from state and a command to events.

use crate::{
    Avatar, Cause, Command, Event, Expected, Facts, Grounds, Likeness, Nominee, Object, ObjectKey, Reason,
    Refusal, Retention, RunId, Slot, Standing, Time, Verification,
};

/// The answer to a command. An upload that loses has both events and a refusal.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Decision {
    pub events: Vec<Event>,
    pub refusal: Option<Refusal>,
}

impl From<Result<Vec<Event>, Refusal>> for Decision {
    fn from(result: Result<Vec<Event>, Refusal>) -> Self {
        match result {
            Ok(events) => Self { events, refusal: None },
            Err(refusal) => Self { events: Vec::new(), refusal: Some(refusal) },
        }
    }
}

impl Avatar {
    pub fn decide(&self, command: Command, facts: &Facts) -> Decision {
        match command {
            Command::Upload { object, slot, expected, erasures } => {
                return self.upload(object, &slot, expected, erasures, facts);
            }
            Command::Verify { object } => self.unchanged(&object).map(|_| vec![Event::Verified(object)]),
            Command::Select { object, slot, expected } => self.select(object, &slot, expected, facts.now),
            Command::Clear { slot, expected } => self
                .check_revision(&slot, expected)
                .map(|()| self.supersede(&slot, Cause::Cleared, facts.now).into_iter().collect()),
            Command::Erase { run } => Ok(self.erase(run, facts.now)),
            Command::Delete { nominees, retention, run } => Ok(self.delete(nominees, retention, run, facts)),
        }
        .into()
    }

    fn upload(
        &self,
        object: Verification,
        slot: &Slot,
        expected: Expected,
        erasures: u64,
        facts: &Facts,
    ) -> Decision {
        let (key, size) = (object.key.clone(), object.size);
        if let Err(refusal) = self.check_new(&key, facts) {
            return Err(refusal).into();
        }
        // A loser is recorded too, so that its bytes are a known orphan and not a mystery.
        let mut events =
            vec![Event::Uploaded { key: key.clone(), size, at: facts.now }, Event::Verified(object)];
        if erasures != facts.erasures {
            events.push(Event::Deleted { key, size, reason: Reason::Erased, recorded: true, run: None });
            return Decision { events, refusal: Some(Refusal::Erased) };
        }
        let refusal = self.check_revision(slot, expected).err();
        if refusal.is_none() {
            events.extend(self.repoint(slot, key, size, facts.now));
        }
        Decision { events, refusal }
    }

    fn select(
        &self,
        object: Verification,
        slot: &Slot,
        expected: Expected,
        now: Time,
    ) -> Result<Vec<Event>, Refusal> {
        let known = self.unchanged(&object)?;
        let (key, size) = (object.key.clone(), object.size);
        if let Some(home) = known.slot.as_ref().filter(|home| *home != slot) {
            return Err(Refusal::OtherSlot { key, slot: home.clone() });
        }
        self.check_revision(slot, expected)?;
        if known.standing == Standing::Selected {
            return Ok(Vec::new());
        }
        Ok([Event::Verified(object)].into_iter().chain(self.repoint(slot, key, size, now)).collect())
    }

    fn erase(&self, run: Option<RunId>, now: Time) -> Vec<Event> {
        let cleared = self.slots.keys().filter_map(|slot| self.supersede(slot, Cause::Erased, now));
        let alive = self.objects.iter().filter(|(_, object)| object.standing != Standing::Deleted);
        let deleted = alive.map(|(key, object)| Event::Deleted {
            key: key.clone(),
            size: object.size,
            reason: Reason::Erased,
            recorded: true,
            run,
        });
        cleared.chain(deleted).collect()
    }

    fn delete(
        &self,
        mut nominees: Vec<Nominee>,
        retention: Retention,
        run: RunId,
        facts: &Facts,
    ) -> Vec<Event> {
        nominees.sort();
        nominees.dedup_by(|a, b| a.key == b.key);
        let condemn = |nominee: Nominee| {
            let reason = self.reason_to_delete(&nominee, retention, facts)?;
            let known = self.object(&nominee.key);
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

    /// The second check of state and age. The first was made on the projection, some time ago.
    fn reason_to_delete(&self, nominee: &Nominee, retention: Retention, facts: &Facts) -> Option<Reason> {
        if facts.taken.contains(&nominee.key) {
            return None;
        }
        match (self.object(&nominee.key), nominee.grounds) {
            (Some(Object { standing: Standing::Unselected { since }, slot, .. }), Grounds::Unselected) => {
                let reason = if slot.is_some() { Reason::Superseded } else { Reason::NeverSelected };
                retention.has_passed(*since, facts.now).then_some(reason)
            }
            (None, Grounds::Unrecorded { modified }) => {
                retention.has_passed(modified, facts.now).then_some(Reason::Unrecorded)
            }
            (None, Grounds::Staged { modified }) => {
                Retention::STAGING.has_passed(modified, facts.now).then_some(Reason::Staged)
            }
            (None, Grounds::Erased) => Some(Reason::Erased),
            _ => None,
        }
    }

    /// The fence: a writer that stalls until its key is deleted can never select it.
    fn check_new(&self, key: &ObjectKey, facts: &Facts) -> Result<(), Refusal> {
        match self.standing(key) {
            Some(Standing::Deleted) => Err(Refusal::Deleted(key.clone())),
            None if !facts.taken.contains(key) => Ok(()),
            _ => Err(Refusal::AlreadyRecorded(key.clone())),
        }
    }

    fn check_revision(&self, slot: &Slot, expected: Expected) -> Result<(), Refusal> {
        let current = self.slot(slot).revision;
        match expected {
            Expected::Revision(expected) if expected != current => {
                Err(Refusal::Conflict { slot: slot.clone(), expected, current })
            }
            _ => Ok(()),
        }
    }

    /// The owner's object with this key, unless it is deleted.
    pub fn alive(&self, key: &ObjectKey) -> Result<&Object, Refusal> {
        match self.object(key) {
            None => Err(Refusal::Unknown(key.clone())),
            Some(Object { standing: Standing::Deleted, .. }) => Err(Refusal::Deleted(key.clone())),
            Some(object) => Ok(object),
        }
    }

    /// The known object that a fresh check has found again.
    fn unchanged(&self, fresh: &Verification) -> Result<&Object, Refusal> {
        let object = self.alive(&fresh.key)?;
        let same = object.verified.as_ref().map_or(object.size == fresh.size, |earlier| {
            earlier.compare(fresh.size, fresh.etag.as_deref(), fresh.sha256()) == Likeness::Same
        });
        if same { Ok(object) } else { Err(Refusal::Changed(fresh.key.clone())) }
    }

    fn repoint(&self, slot: &Slot, key: ObjectKey, size: u64, now: Time) -> impl Iterator<Item = Event> {
        let revision = self.slot(slot).revision.next();
        let selected = Event::Selected { key, size, slot: slot.clone(), revision };
        self.supersede(slot, Cause::Replaced, now).into_iter().chain([selected])
    }

    fn supersede(&self, slot: &Slot, cause: Cause, at: Time) -> Option<Event> {
        let state = self.slots.get(slot)?;
        let (key, object) = self.objects.get_key_value(state.key.as_ref()?)?;
        let revision = state.revision.next();
        Some(Event::Superseded {
            key: key.clone(),
            size: object.size,
            slot: slot.clone(),
            revision,
            cause,
            at,
        })
    }
}
