use cqrs_es::DomainEvent;
use serde::{Deserialize, Serialize};

use crate::{EventType, ObjectKey, Revision, RunId, Slot, Time, Verification};

/// Something that happened to one key.
///
/// Each event carries the object's size, so that totals follow from the event alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "fields of one name mean the same in every event")]
pub enum Event {
    /// A life of the key begins. Only an import or a revert begins one for a key that has had one before.
    Uploaded { key: ObjectKey, size: u64, at: Time },
    /// The object exists with the expected size.
    Verified(Verification),
    /// A slot now points at this verified key.
    Selected {
        key: ObjectKey,
        size: u64,
        slot: Slot,
        /// 0 records the legacy key that the slot fell back to, just before it is cleared.
        revision: Revision,
        at: Time,
        /// Set by an import, so a later import may move it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        imported: bool,
        /// Set by a revert, which also gives a pointer back to imports.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        reverted: bool,
    },
    /// A slot stopped pointing at this key, and so reached `revision`. Retention counts from `at`.
    Superseded { key: ObjectKey, size: u64, slot: Slot, revision: Revision, cause: Cause, at: Time },
    /// This life of the key is over. Committed before the bytes are removed.
    Deleted {
        key: ObjectKey,
        size: u64,
        reason: Reason,
        /// Whether an `Uploaded` came before.
        recorded: bool,
        run: Option<RunId>,
    },
}

/// Why a slot stopped pointing at a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A `Selected` with the same revision follows in the same commit.
    Replaced,
    /// A command left the slot without an image.
    Cleared,
    /// An import said that the slot has no image.
    Withdrawn,
    /// A revert left the slot without an image, for an import to set again.
    Reverted,
    /// Its owner was erased.
    Erased,
}

/// Why a key was deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// It was replaced or cleared a whole retention window ago.
    Superseded,
    /// It was recorded, and no slot ever pointed at it.
    NeverSelected,
    /// It was found in the store, and no writer ever committed it.
    Unrecorded,
    /// It held the unchecked bytes of a direct upload.
    Staged,
    /// A legacy object whose pointer has moved on.
    Retired,
    /// Its owner was erased.
    Erased,
    /// An import found other bytes under its name. Nothing is removed: they begin a new life at once.
    Overwritten,
}

impl Cause {
    /// Whether an import may set the slot afterwards.
    pub(crate) fn leaves_to_imports(self) -> bool {
        matches!(self, Self::Withdrawn | Self::Reverted)
    }
}

impl Event {
    /// The version that this build writes and reads, of all five events.
    pub const VERSION: &str = "1";

    /// The events that record a new object.
    pub(crate) fn recording(object: Verification, at: Time) -> [Self; 2] {
        [Self::Uploaded { key: object.key.clone(), size: object.size, at }, Self::Verified(object)]
    }

    /// As the log's `event_type` spells it.
    pub fn name(&self) -> &'static str {
        EventType::of(self).as_str()
    }

    /// The key that it happened to.
    pub fn key(&self) -> &ObjectKey {
        match self {
            Self::Uploaded { key, .. }
            | Self::Verified(Verification { key, .. })
            | Self::Selected { key, .. }
            | Self::Superseded { key, .. }
            | Self::Deleted { key, .. } => key,
        }
    }

    /// The slot whose pointer it moves, if any.
    pub fn slot(&self) -> Option<&Slot> {
        match self {
            Self::Selected { slot, .. } | Self::Superseded { slot, .. } => Some(slot),
            _ => None,
        }
    }

    /// Whether it takes the default slot from revision 0, and so from its legacy key.
    pub fn is_first_move(&self) -> bool {
        matches!(self, Self::Selected { slot, revision: Revision(1), .. } | Self::Superseded { slot, revision: Revision(1), .. }
            if *slot == Slot::default())
    }

    /// The slot whose whole state follows from this event, if any.
    pub fn settled_slot(&self) -> Option<&Slot> {
        match self {
            Self::Superseded { cause: Cause::Replaced, .. } => None,
            _ => self.slot(),
        }
    }
}

impl DomainEvent for Event {
    fn event_type(&self) -> String {
        self.name().to_owned()
    }

    fn event_version(&self) -> String {
        Self::VERSION.to_owned()
    }
}
