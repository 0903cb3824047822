//! The rules for a row of an application's own pointer table.

use std::collections::BTreeSet;

use crate::{Avatar, Cause, Event, Facts, Import, ObjectKey, Refusal, Slot, Verification};

/// What an application's table says of one slot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImportRow {
    /// The slot, of the owner whose command this is.
    pub slot: Slot,
    /// What it should point at.
    pub image: RowImage,
}

/// A row's image, after it was looked for in the store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RowImage {
    /// The row says that there is none.
    None,
    /// The store lists it.
    Seen(Verification),
    /// The row names an image that cannot be recorded: this key, if it is one at all.
    Unseen(Option<ObjectKey>),
}

impl ImportRow {
    /// The key that the row could record.
    pub(crate) fn seen_key(&self) -> Option<&ObjectKey> {
        if let RowImage::Seen(object) = &self.image { Some(&object.key) } else { None }
    }
}

/// What a row does to its slot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Admission {
    /// These events would make the slot say what the row says.
    Moves(Vec<Event>),
    /// The slot already says what the row says.
    Unchanged,
    /// A command has set the slot since, and nothing that the row names is news.
    Outdated,
    /// The row names an image that was not seen.
    Unverified,
    /// The rules forbid it.
    Refused(Refusal),
}

impl Avatar {
    /// Judges one row, and changes nothing.
    pub fn admit(&self, row: &ImportRow, facts: &Facts) -> Admission {
        let state = self.slot(&row.slot);
        let is_commanded = facts.erasures > 0 || state.is_set_by_command();
        let key = match &row.image {
            RowImage::None => None,
            RowImage::Seen(Verification { key, .. }) | RowImage::Unseen(Some(key)) => Some(key),
            RowImage::Unseen(None) => return Admission::Unverified,
        };
        // The application has gone back to a file that it had dropped, or written the name again.
        let has_changed = |import: &Import| {
            import.is_dropped || matches!(&row.image, RowImage::Seen(seen) if seen.etag != import.etag)
        };
        let is_news =
            key.is_some_and(|key| self.object(key).is_none_or(|known| known.import.iter().any(has_changed)));
        match &row.image {
            _ if state.key.as_ref() == key => Admission::Unchanged,
            _ if is_commanded && is_news => Admission::Refused(Refusal::SetByCommand),
            _ if is_commanded => Admission::Outdated,
            RowImage::None => {
                Admission::Moves(self.supersede(&row.slot, Cause::Withdrawn, facts.now).into_iter().collect())
            }
            RowImage::Unseen(_) => Admission::Unverified,
            RowImage::Seen(object) => {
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
        let mut events = Vec::new();
        for row in rows {
            if slots.insert(&row.slot)
                && row.seen_key().is_none_or(|key| keys.insert(key))
                && let Admission::Moves(moves) = self.admit(row, facts)
            {
                events.extend(moves);
            }
        }
        events
    }
}
