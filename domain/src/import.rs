//! The rules for a row of an application's own pointer table.

use std::collections::BTreeSet;

use crate::{Avatar, Cause, Event, Facts, Import, ObjectKey, Reason, Refusal, Slot, Verification};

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
    /// The image is no file of the owner's own: it is this one, which they share, or on another site.
    Elsewhere(Option<ObjectKey>),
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
    /// The slot is empty, and stays so: the image is not the owner's own.
    Elsewhere,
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
            RowImage::Elsewhere(key) => key.as_ref(),
            RowImage::Unseen(None) => return Admission::Unverified,
        };
        // The application has gone back to a file that it had dropped, or written the name again.
        let has_changed = |import: &Import| {
            import.is_dropped
                || matches!(&row.image, RowImage::Seen(seen) if seen.etag.is_some() && seen.etag != import.etag)
        };
        let is_news =
            key.is_some_and(|key| self.object(key).is_none_or(|known| known.import.iter().any(has_changed)));
        // A file that is in the store after its key's removal was put there by someone.
        let is_back = matches!(&row.image, RowImage::Seen(seen)
            if seen.etag.is_some() && facts.dead.get(&seen.key).is_some_and(|dead| dead.is_free));
        let cleared = |otherwise| {
            let cleared = self.supersede(&row.slot, Cause::Withdrawn, facts.now);
            cleared.map_or(otherwise, |event| Admission::Moves(vec![event]))
        };
        match &row.image {
            RowImage::Seen(object)
                if !is_commanded && let Some(events) = self.overwritten(object, &row.slot, facts) =>
            {
                Admission::Moves(events)
            }
            RowImage::Elsewhere(None) if state.key.is_none() => Admission::Elsewhere,
            _ if state.key.as_ref() == key => Admission::Unchanged,
            RowImage::Elsewhere(_) if is_commanded => Admission::Outdated,
            _ if is_commanded && (is_news || is_back) => Admission::Refused(Refusal::SetByCommand),
            _ if is_commanded => Admission::Outdated,
            RowImage::None => cleared(Admission::Unchanged),
            RowImage::Elsewhere(_) => cleared(Admission::Elsewhere),
            RowImage::Unseen(_) => Admission::Unverified,
            RowImage::Seen(object) => match self.adopt(object, &row.slot, facts) {
                Ok(events) => {
                    Admission::Moves([events, self.repoint(&row.slot, object, facts.now, true)].concat())
                }
                Err(Refusal::Shared) => cleared(Admission::Elsewhere),
                Err(refusal) => Admission::Refused(refusal),
            },
        }
    }

    /// If the application has written the slot's own name again: one life ends, and the next begins.
    fn overwritten(&self, seen: &Verification, slot: &Slot, facts: &Facts) -> Option<Vec<Event>> {
        let known = self.alive(&seen.key).ok().filter(|known| known.slot.as_ref() == Some(slot))?;
        let etags = known.import.as_ref()?.etag.as_ref().zip(seen.etag.as_ref());
        if known.size == seen.size && etags.is_none_or(|(then, now)| then == now) {
            return None;
        }
        let (key, size) = (seen.key.clone(), known.size);
        let mut events = Vec::from_iter(self.supersede(slot, Cause::Withdrawn, facts.now));
        events.push(Event::Deleted { key, size, reason: Reason::Overwritten, recorded: true, run: None });
        events.extend(Event::recording(seen.clone(), facts.now));
        let mut renewed = self.clone();
        renewed.extend(events.iter().cloned());
        events.extend(renewed.repoint(slot, seen, facts.now, true));
        Some(events)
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
