//! The rules, read backwards: could a command have produced this event in this state?
//!
//! Like a command, an audit replays an aggregate one key and one slot at a time, so its memory does
//! not grow with an owner's history. Retention and protection are settings and records of their
//! day, which the log does not hold.

use cqrs_es::Aggregate;

use crate::{
    Avatar, Cause, Event, Facts, Object, ObjectKey, OwnerId, Reason, Refusal, Revision, Slot, SlotState,
    Standing, Time,
};

/// Why the rules could not have produced an event.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum Breach {
    #[error("the rules refuse it, as {}", .0.to_string().split("; ").next().unwrap_or_default())]
    Refused(#[from] Refusal),
    #[error("the key is recorded for owner `{0}`")]
    Taken(OwnerId),
    #[error("a reserved owner only ever deletes keys that were not recorded")]
    Reserved,
    #[error("the key was recorded with {0} bytes")]
    Size(u64),
    #[error("the slot does not point at this key")]
    NotSelected,
    #[error("the slot already points at a key")]
    Occupied,
    #[error("the slot's next revision is {0}")]
    Revision(Revision),
    #[error("its reason does not fit the key's history")]
    Reason,
    #[error("an import never moves a pointer that a command has set")]
    SetByCommand,
    #[error("only an import or a revert gives a deleted key another life")]
    Fence,
    #[error("a legacy key is selected only to be cleared at once")]
    Legacy,
    #[error("the key that replaces it is not selected next")]
    Unreplaced,
    #[error("its `at` is not the time at which it was recorded")]
    Time,
}

fn ensure(holds: bool, otherwise: Breach) -> Result<(), Breach> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Follows every event of one key in the whole log, oldest first.
#[derive(Debug)]
pub struct KeyAudit {
    owner: OwnerId,
    avatar: Avatar,
    is_later_life: bool,
}

impl KeyAudit {
    /// `owner` is that of the key's first event.
    pub fn new(owner: OwnerId) -> Self {
        Self { owner, avatar: Avatar::default(), is_later_life: false }
    }

    /// That of the key's latest life so far.
    pub fn owner(&self) -> &OwnerId {
        &self.owner
    }

    /// What the events so far say of the key.
    pub fn object(&self, key: &ObjectKey) -> Option<&Object> {
        self.avatar.object(key)
    }

    /// An event in breach is applied too, as a command would apply it.
    pub fn follow(&mut self, owner: &OwnerId, event: Event) -> Result<(), Breach> {
        let is_dead = self.avatar.standing(event.key()) == Some(Standing::Deleted);
        if is_dead && matches!(event, Event::Uploaded { .. }) {
            *self = Self { is_later_life: true, ..Self::new(owner.clone()) };
        }
        if *owner != self.owner {
            return Err(Breach::Taken(self.owner.clone()));
        }
        let verdict = self.judge(&event);
        self.avatar.apply(event);
        verdict
    }

    fn judge(&self, event: &Event) -> Result<(), Breach> {
        let (avatar, key) = (&self.avatar, event.key());
        let alive = |size: &u64| {
            let object = avatar.alive(key)?;
            ensure(object.size == *size, Breach::Size(object.size)).map(|()| object)
        };
        let unselected = |size| match alive(size)? {
            Object { standing: Standing::Selected, .. } => Err(Breach::from(Refusal::InUse(key.clone()))),
            object => Ok(object),
        };
        match event {
            Event::Deleted { recorded: false, reason, .. } => {
                avatar.check_new(key, &Facts::default())?;
                ensure(
                    !matches!(reason, Reason::Superseded | Reason::NeverSelected | Reason::Overwritten),
                    Breach::Reason,
                )
            }
            _ if self.owner.is_reserved() => Err(Breach::Reserved),
            Event::Uploaded { .. } => Ok(avatar.check_new(key, &Facts::default())?),
            Event::Verified(check) => Ok(avatar.unchanged(check).map(drop)?),
            Event::Selected { size, slot, imported, reverted, .. } => {
                let is_first = unselected(size)?.slot.is_none();
                ensure(!(self.is_later_life && is_first) || *imported || *reverted, Breach::Fence)?;
                Ok(avatar.selectable(avatar.verified(key)?, slot).map(drop)?)
            }
            Event::Superseded { size, slot, .. } => {
                let object = alive(size)?;
                let is_selected = object.standing == Standing::Selected && object.slot.as_ref() == Some(slot);
                ensure(is_selected, Breach::NotSelected)
            }
            Event::Deleted { size, reason, .. } => {
                let was_selected = unselected(size)?.slot.is_some();
                let fits = match reason {
                    Reason::Superseded | Reason::Overwritten => was_selected,
                    Reason::NeverSelected => !was_selected,
                    Reason::Retired | Reason::Erased => true,
                    Reason::Unrecorded | Reason::Staged => false,
                };
                ensure(fits, Breach::Reason)
            }
        }
    }
}

/// Follows the events that move one slot of one owner, oldest first.
#[derive(Debug, Default)]
pub struct SlotAudit {
    /// As the last event that settled the slot left it.
    state: SlotState,
    is_being_replaced: bool,
}

impl SlotAudit {
    /// Judges the next event. The slot follows it even if it is a breach.
    pub fn follow(&mut self, event: &Event) -> Result<(), Breach> {
        let verdict = self.judge(event);
        self.is_being_replaced = event.settled_slot().is_none();
        match *event {
            Event::Selected { ref key, revision, imported, .. } => {
                self.state = SlotState { key: Some(key.clone()), revision, imported };
            }
            Event::Superseded { revision, cause, .. } if !self.is_being_replaced => {
                self.state = SlotState { key: None, revision, imported: cause.leaves_to_imports() };
            }
            _ => {}
        }
        verdict
    }

    /// Whether the slot's history may end here.
    pub fn finish(&self) -> Result<(), Breach> {
        ensure(!self.holds_legacy_key(), Breach::Legacy)
    }

    fn holds_legacy_key(&self) -> bool {
        self.state.key.is_some() && self.state.revision == Revision(0)
    }

    fn judge(&self, event: &Event) -> Result<(), Breach> {
        let (state, next) = (&self.state, self.state.revision.next());
        let (revision, is_import) = match event {
            Event::Selected { slot, revision: Revision(0), imported: false, .. }
                if *slot == Slot::default() && *state == SlotState::default() =>
            {
                return Ok(());
            }
            Event::Selected { revision, imported, reverted, .. } => {
                ensure(state.key.is_none() || self.is_being_replaced, Breach::Occupied)?;
                (revision, *imported && !reverted)
            }
            Event::Superseded { key, revision, cause, .. } => {
                ensure(state.key.as_ref() == Some(key) && !self.is_being_replaced, Breach::NotSelected)?;
                let is_clear = matches!(cause, Cause::Cleared | Cause::Erased);
                ensure(is_clear || !self.holds_legacy_key(), Breach::Legacy)?;
                (revision, *cause == Cause::Withdrawn)
            }
            _ => return Ok(()),
        };
        ensure(*revision == next, Breach::Revision(next))?;
        ensure(!is_import || !state.is_set_by_command(), Breach::SetByCommand)
    }
}

impl Event {
    /// Checks an event against the time at which it was recorded.
    pub fn check_time(&self, recorded: Time) -> Result<(), Breach> {
        match self {
            Self::Uploaded { at, .. } | Self::Selected { at, .. } | Self::Superseded { at, .. } => {
                ensure(*at == recorded, Breach::Time)
            }
            Self::Verified(_) | Self::Deleted { .. } => Ok(()),
        }
    }

    /// Checks an event against the next in the log, if that is the same owner's.
    pub fn check_sequel(&self, next: Option<&Self>) -> Result<(), Breach> {
        let Self::Superseded { cause: Cause::Replaced, key: old, slot: vacated, .. } = self else {
            return Ok(());
        };
        let follows = matches!(next, Some(Self::Selected { key, slot, .. }) if slot == vacated && key != old);
        ensure(follows, Breach::Unreplaced)
    }
}
