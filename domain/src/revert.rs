//! The rules for making a slot show what it did at some time.

use crate::{Avatar, Cause, Event, Expected, Facts, Refusal, Revision, Slot, Time, Verification};

/// What a slot is to go back to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reversal {
    /// Which of the owner's.
    pub slot: Slot,
    /// What it showed, as the store has it now.
    pub image: Option<Verification>,
    /// Whether an import could have moved it then.
    pub imported: bool,
    /// When that was.
    pub as_of: Time,
    /// The last change that is to be undone.
    pub expected: Revision,
    /// When the store was first asked.
    pub seen_at: Time,
}

impl Avatar {
    pub(crate) fn revert(&self, reversal: &Reversal, facts: &Facts) -> Result<Vec<Event>, Refusal> {
        let Reversal { slot, image, imported, as_of, expected, .. } = reversal;
        if facts.erased_at >= Some(*as_of) {
            return Err(Refusal::ErasedSince);
        }
        self.check_revision(slot, Expected::Revision(*expected))?;
        let Some(object) = image else {
            let cause = if *imported { Cause::Reverted } else { Cause::Cleared };
            return Ok(self.supersede(slot, cause, facts.now).into_iter().collect());
        };
        if self.slot(slot).key.as_ref() == Some(&object.key) {
            return Ok(Vec::new());
        }
        let mut events = self.adopt(object, slot, facts)?;
        events.extend(self.repoint(slot, object, facts.now, *imported));
        if let Some(Event::Selected { reverted, .. }) = events.last_mut() {
            *reverted = true;
        }
        Ok(events)
    }
}
