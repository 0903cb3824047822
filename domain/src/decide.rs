//! The rules: plain functions from state and a command to events.

use crate::{
    Avatar, Cause, Command, Event, Expected, Facts, Likeness, Object, ObjectKey, Reason, Refusal, Slot,
    Standing, Time, Verification,
};

/// The answer to a command. An upload that loses has both events and a refusal.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Decision {
    /// To be committed together, in this order.
    pub events: Vec<Event>,
    /// Why the pointer did not move.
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
    /// Applies the rules to a command. Nothing changes until the events are applied.
    pub fn decide(&self, command: Command, facts: &Facts) -> Decision {
        match command {
            Command::Upload { object, slot, expected, erasures } => {
                return self.upload(object, &slot, expected, erasures, facts);
            }
            Command::Record { key, size, erasures } => return self.record(key, size, erasures, facts),
            Command::Verify { object } => self.unchanged(&object).map(|_| vec![Event::Verified(object)]),
            Command::Select { object, slot, expected } => self.select(object, &slot, expected, facts),
            Command::Clear { slot, expected, legacy } => self.check_revision(&slot, expected).map(|()| {
                let clear =
                    |avatar: &Self| avatar.supersede(&slot, Cause::Cleared, facts.now).into_iter().collect();
                self.with_legacy(legacy.filter(|_| slot == Slot::default()), facts, clear)
            }),
            Command::Erase { run, legacy } => {
                Ok(self.with_legacy(legacy, facts, |avatar| avatar.erase(run, facts)))
            }
            Command::Import { rows, .. } => Ok(self.import(&rows, facts)),
            Command::Revert(reversal) => self.revert(&reversal, facts),
            Command::Delete { nominees, retention, sharing, run, .. } => {
                Ok(self.delete(nominees, retention, sharing, run, facts))
            }
            Command::Discard { key, retention } => self.discard(key, retention, facts),
            Command::Refuse(refusal) => Err(refusal),
            Command::Stage(_) => Ok(Vec::new()),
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
        // A loser is recorded too, so that its bytes are a known orphan and not a mystery.
        let Decision { mut events, refusal } = self.record(object.key.clone(), object.size, erasures, facts);
        if !events.is_empty() {
            events.insert(1, Event::Verified(object.clone()));
        }
        let refusal = refusal.or_else(|| self.check_revision(slot, expected).err());
        if refusal.is_none() {
            events.extend(self.repoint(slot, &object, facts.now, false));
        }
        Decision { events, refusal }
    }

    fn record(&self, key: ObjectKey, size: u64, erasures: u64, facts: &Facts) -> Decision {
        if let Err(refusal) = self.check_new(&key, facts) {
            return Err(refusal).into();
        }
        let mut events = vec![Event::Uploaded { key: key.clone(), size, at: facts.now }];
        if erasures == facts.erasures {
            return Ok(events).into();
        }
        if !facts.forbid_deleting(&key) {
            events.push(Event::Deleted { key, size, reason: Reason::Erased, recorded: true, run: None });
        }
        Decision { events, refusal: Some(Refusal::Erased) }
    }

    fn select(
        &self,
        object: Verification,
        slot: &Slot,
        expected: Expected,
        facts: &Facts,
    ) -> Result<Vec<Event>, Refusal> {
        let known = self.selectable(&object, slot)?;
        self.servable(&object.key, facts)?;
        self.check_revision(slot, expected)?;
        if known.standing == Standing::Selected {
            return Ok(Vec::new());
        }
        let moves = self.repoint(slot, &object, facts.now, false);
        Ok([Event::Verified(object)].into_iter().chain(moves).collect())
    }

    /// The fence: a writer that stalls until its key is deleted can never select it.
    pub fn check_new(&self, key: &ObjectKey, facts: &Facts) -> Result<(), Refusal> {
        match self.standing(key) {
            Some(Standing::Deleted) => Err(Refusal::Deleted(key.clone())),
            None if !facts.taken.contains(key) => Ok(()),
            _ => Err(Refusal::AlreadyRecorded(key.clone())),
        }
    }

    pub(crate) fn check_revision(&self, slot: &Slot, expected: Expected) -> Result<(), Refusal> {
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

    /// The latest check of a key that is not deleted.
    pub fn verified(&self, key: &ObjectKey) -> Result<&Verification, Refusal> {
        self.alive(key)?.verified.as_ref().ok_or_else(|| Refusal::Unverified(key.clone()))
    }

    /// Like [`verified`](Self::verified), for a key that may still be shown as this owner's. An erase
    /// leaves a protected key alive for its other users, and ends it for this one.
    pub fn servable(&self, key: &ObjectKey, facts: &Facts) -> Result<&Verification, Refusal> {
        match self.standing(key) {
            Some(Standing::Unselected { since }) if Some(since) <= facts.erased_at => {
                Err(Refusal::Deleted(key.clone()))
            }
            _ => self.verified(key),
        }
    }

    /// The known object that a fresh check has found again.
    pub(crate) fn unchanged(&self, fresh: &Verification) -> Result<&Object, Refusal> {
        let object = self.alive(&fresh.key)?;
        let same = object.verified.as_ref().map_or(object.size == fresh.size, |earlier| {
            earlier.compare(fresh.size, fresh.etag.as_deref(), fresh.sha256()) == Likeness::Same
        });
        if same { Ok(object) } else { Err(Refusal::Changed(fresh.key.clone())) }
    }

    pub(crate) fn selectable(&self, fresh: &Verification, slot: &Slot) -> Result<&Object, Refusal> {
        let object = self.unchanged(fresh)?;
        match &object.slot {
            Some(home) if home != slot => {
                Err(Refusal::OtherSlot { key: fresh.key.clone(), slot: home.clone() })
            }
            _ => Ok(object),
        }
    }

    /// The events that make a file of another program's selectable, which the store has just shown.
    pub(crate) fn adopt(
        &self,
        object: &Verification,
        slot: &Slot,
        facts: &Facts,
    ) -> Result<Vec<Event>, Refusal> {
        let recording = || Event::recording(object.clone(), facts.now).into();
        match facts.dead.get(&object.key) {
            Some(dead) if dead.is_free => Ok(recording()),
            Some(_) => Err(Refusal::BeingRemoved),
            None if facts.taken.contains(&object.key) => Err(Refusal::Shared),
            None if self.object(&object.key).is_none() => Ok(recording()),
            None => self.selectable(object, slot).map(|_| vec![Event::Verified(object.clone())]),
        }
    }

    pub(crate) fn repoint(&self, slot: &Slot, object: &Verification, at: Time, imported: bool) -> Vec<Event> {
        let (key, size, revision) = (object.key.clone(), object.size, self.slot(slot).revision.next());
        let selected =
            Event::Selected { key, size, slot: slot.clone(), revision, at, imported, reverted: false };
        self.supersede(slot, Cause::Replaced, at).into_iter().chain([selected]).collect()
    }

    pub(crate) fn supersede(&self, slot: &Slot, cause: Cause, at: Time) -> Option<Event> {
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
