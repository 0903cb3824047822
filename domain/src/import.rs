//! The rules for a row of an application's own pointer table.

use std::collections::BTreeSet;

use crate::{Avatar, Cause, Event, Facts, ObjectKey, Refusal, Revision, Slot, Verification};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImportRow {
    pub slot: Slot,
    /// `None` means no image.
    pub key: Option<ObjectKey>,
    /// The key's object, if it is there to be recorded.
    pub object: Option<Verification>,
}

/// What a row does to its slot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Admission {
    Moves(Vec<Event>),
    /// The slot already says what the row says.
    Unchanged,
    /// A command has set the slot since, and nothing that the row names is news.
    Outdated,
    /// The row has a key, and no object to go with it.
    Unverified,
    Refused(Refusal),
}

impl Avatar {
    pub fn admit(&self, row: &ImportRow, facts: &Facts) -> Admission {
        let state = self.slot(&row.slot);
        if state.key == row.key {
            return Admission::Unchanged;
        }
        let is_commanded = if state.revision == Revision(0) { facts.erasures > 0 } else { !state.imported };
        match (&row.key, &row.object) {
            (Some(key), _) if is_commanded && self.object(key).is_none() => {
                Admission::Refused(Refusal::SetByCommand)
            }
            _ if is_commanded => Admission::Outdated,
            (None, _) => {
                Admission::Moves(self.supersede(&row.slot, Cause::Withdrawn, facts.now).into_iter().collect())
            }
            (Some(_), None) => Admission::Unverified,
            (Some(_), Some(object)) => {
                self.adopt(object, &row.slot, facts).map_or_else(Admission::Refused, Admission::Moves)
            }
        }
    }

    fn adopt(&self, object: &Verification, slot: &Slot, facts: &Facts) -> Result<Vec<Event>, Refusal> {
        let mut events = if self.object(&object.key).is_some() {
            self.selectable(object, slot)?;
            vec![Event::Verified(object.clone())]
        } else if facts.taken.contains(&object.key) {
            return Err(Refusal::Shared);
        } else {
            Event::recording(object.clone(), facts.now).into()
        };
        events.extend(self.repoint(slot, object, facts.now, true));
        Ok(events)
    }

    /// Of rows that repeat a slot or a key, only the first can move anything.
    pub(crate) fn import(&self, rows: &[ImportRow], facts: &Facts) -> Vec<Event> {
        let (mut slots, mut keys) = (BTreeSet::new(), BTreeSet::new());
        let is_first = |row: &&'_ ImportRow| {
            slots.insert(row.slot.clone())
                && row.object.as_ref().is_none_or(|object| keys.insert(object.key.clone()))
        };
        let events =
            |row| if let Admission::Moves(events) = self.admit(row, facts) { events } else { Vec::new() };
        rows.iter().filter(is_first).flat_map(events).collect()
    }
}
