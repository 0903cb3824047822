//! The way from one overwritten key for each owner to unique keys.
//!
//! Until an owner's default slot first moves, reads fall back to their legacy key. The log need not
//! know that key, so everything here is decided from the slot and a sighting of the object.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::prefix::lies_in_own_folder;
use crate::{
    Avatar, Event, Facts, Invalid, ObjectKey, OwnerId, Prefix, Reason, Retention, Revision, Slot, Standing,
    Time, Verification, serde_as_text,
};

const OWNER: &str = "{owner}";

/// Where each owner's image used to be, such as `users/{owner}/avatar.jpg`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LegacyTemplate {
    before: String,
    after: String,
    folder: Prefix,
}

/// How far a legacy object is on its way out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Retirement {
    /// Reads still fall back to it.
    Serving,
    /// Selected, protected, or another owner's.
    Kept,
    /// The slot had moved before this template was set, so it never showed this object.
    Unrelated,
    /// Its pointer moved less than a window ago.
    Waiting,
    /// Written after its pointer moved, so it may be the owner's newest image.
    Overwritten,
    /// It can be deleted.
    Due,
}

impl LegacyTemplate {
    /// `None` for an id that would reach into another folder, or into blobtend's own.
    pub fn key_of(&self, owner: &OwnerId) -> Option<ObjectKey> {
        let is_plain = !owner.as_str().contains(['/', '\\']) && !owner.as_str().starts_with('.');
        let key = format!("{}{owner}{}", self.before, self.after);
        (is_plain && !lies_in_own_folder(&key)).then(|| key.parse().ok())?
    }

    /// The owner whose [`key_of`](Self::key_of) is this name.
    pub fn owner_of(&self, name: &str) -> Option<OwnerId> {
        let owner = name.strip_prefix(&self.before)?.strip_suffix(&self.after)?.parse().ok()?;
        self.key_of(&owner).map(|_| owner)
    }

    /// The folder that holds every legacy key.
    pub fn folder(&self) -> &Prefix {
        &self.folder
    }
}

impl FromStr for LegacyTemplate {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = || {
            Invalid::new(
                "template",
                "must be a key with `{owner}` in it once, such as users/{owner}/avatar.jpg",
            )
        };
        let (before, after) = text.split_once(OWNER).ok_or_else(refuse)?;
        let example = format!("{before}42{after}");
        if example.contains(['{', '}', '*'])
            || example.parse::<ObjectKey>().is_err()
            || lies_in_own_folder(&example)
        {
            return Err(refuse());
        }
        let folder =
            before.rsplit_once('/').map_or("/", |(folder, _)| folder).parse().map_err(|_| refuse())?;
        Ok(Self { before: before.to_owned(), after: after.to_owned(), folder })
    }
}

impl fmt::Display for LegacyTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{OWNER}{}", self.before, self.after)
    }
}

serde_as_text!(LegacyTemplate);

impl Avatar {
    /// Whether reads of the default slot fall back to this, the owner's legacy key.
    pub fn falls_back_to(&self, key: &ObjectKey, facts: &Facts) -> bool {
        self.slot(&Slot::default()).revision == Revision(0)
            && facts.erasures == 0
            && self.check_new(key, facts).is_ok()
    }

    /// Judges this owner's legacy object, which was last written at `modified`. `template_since` is the
    /// position of the log at which its template was set.
    pub fn retirement(
        &self,
        key: &ObjectKey,
        modified: Time,
        retention: Retention,
        template_since: u64,
        facts: &Facts,
    ) -> Retirement {
        if self.falls_back_to(key, facts) {
            return Retirement::Serving;
        }
        let unselected_since = match self.standing(key) {
            _ if facts.forbid_deleting(key) => return Retirement::Kept,
            Some(Standing::Selected) => return Retirement::Kept,
            Some(Standing::Unselected { since }) => Some(since),
            None if self.left_another_object(template_since, facts) => return Retirement::Unrelated,
            Some(Standing::Deleted) | None => None,
        };
        let moved = self.first_moved.max(unselected_since);
        if !retention.has_passed(moved.map_or(modified, |moved| moved.max(modified)), facts.now) {
            Retirement::Waiting
        } else if moved.is_none_or(|moved| modified > moved) {
            Retirement::Overwritten
        } else {
            Retirement::Due
        }
    }

    /// When an import took the default slot from its legacy key. That needs the evidence of a later one.
    pub fn left_legacy_by_import(&self) -> Option<Time> {
        self.first_moved.filter(|_| self.first_move_was_imported)
    }

    /// Format 1 did not record when a template was set, so there a retired key is the only sign.
    fn left_another_object(&self, template_since: u64, facts: &Facts) -> bool {
        facts.first_move.is_some_and(|position| position <= template_since)
            || self.objects.values().any(|object| object.deleted_for == Some(Reason::Retired))
    }

    /// Decides as if the slot had always pointed at the legacy object, and records that it did, so
    /// that the old image cannot come back.
    pub(crate) fn with_legacy(
        &self,
        legacy: Option<Verification>,
        facts: &Facts,
        decide: impl FnOnce(&Self) -> Vec<Event>,
    ) -> Vec<Event> {
        let Some(object) = legacy.filter(|object| self.falls_back_to(&object.key, facts)) else {
            return decide(self);
        };
        let (key, size, at) = (object.key.clone(), object.size, facts.now);
        let selected = Event::Selected {
            key,
            size,
            slot: Slot::default(),
            revision: Revision(0),
            at,
            imported: false,
            reverted: false,
        };
        let mut events: Vec<_> = Event::recording(object, at).into_iter().chain([selected]).collect();
        let mut adopted = self.clone();
        adopted.extend(events.iter().cloned());
        events.extend(decide(&adopted));
        events
    }
}
