//! What can be asked of an [`Avatar`](crate::Avatar), and how it says no.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Expected, Grounds, ImportRow, Nominee, ObjectKey, Retention, Reversal, Revision, RunId, Sharing, Slot,
    Time, Verification,
};

/// What can be asked of an [`Avatar`](crate::Avatar).
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(missing_docs, reason = "fields of one name mean the same in every command")]
pub enum Command {
    /// Record a new object and select it.
    Upload {
        object: Verification,
        slot: Slot,
        expected: Expected,
        /// [`Facts::erasures`] when the upload began.
        erasures: u64,
    },
    /// Record a new object that a service has stored itself. It is not yet verified.
    Record {
        key: ObjectKey,
        size: u64,
        /// [`Facts::erasures`] when the request began.
        erasures: u64,
    },
    /// Record a fresh check of a known object.
    Verify { object: Verification },
    /// Point a slot at a known object, which has just been checked.
    Select { object: Verification, slot: Slot, expected: Expected },
    /// Leave a slot without an image.
    Clear {
        slot: Slot,
        expected: Expected,
        /// The owner's legacy object, if the slot may be falling back to it.
        legacy: Option<Verification>,
    },
    /// Clear every slot and delete every key, without waiting for the window.
    Erase { run: Option<RunId>, legacy: Option<Verification> },
    /// Follow those rows that [can be admitted](crate::Avatar::admit). The others are no error.
    Import {
        rows: Vec<ImportRow>,
        /// When the store was first asked. A file that was removed later is not there.
        seen_at: Time,
    },
    /// Make a slot show what it did at some time.
    Revert(Reversal),
    /// Delete those nominees whose grounds hold. The others are spared, which is no error.
    Delete {
        nominees: Vec<Nominee>,
        retention: Retention,
        sharing: Sharing,
        run: RunId,
        /// When the run began to look. A file that was written later is not the one that it means.
        judged_at: Time,
    },
    /// Delete one known key because a caller asks, or say why not.
    Discard { key: ObjectKey, retention: Retention },
    /// Change nothing. It carries a refusal that was met while a command was being prepared, so
    /// that it is kept under the request's idempotency key.
    Refuse(Refusal),
    /// Change nothing. It lets the staging key of a direct upload be kept as a request's answer.
    Stage(ObjectKey),
}

/// What a decision needs to know besides the owner's events.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    /// The database's clock.
    pub now: Time,
    /// How often the owner has been erased. Erasing an empty owner leaves no event to tell by.
    pub erasures: u64,
    /// When that last happened.
    pub erased_at: Option<Time>,
    /// The position at which the default slot first moved, if that event was replayed.
    pub first_move: Option<u64>,
    /// Those of the command's keys whose latest life is another owner's.
    pub taken: BTreeSet<ObjectKey>,
    /// Those of the command's keys whose latest life is over, whoever's it was.
    pub dead: BTreeMap<ObjectKey, Dead>,
    /// Those of the command's keys, and of the owner's, that nothing may delete.
    pub protected: BTreeSet<ObjectKey>,
}

/// The end of a key's latest life.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dead {
    /// That of its `Deleted`.
    pub position: u64,
    /// Its removal is over or called off, so the name can have another life.
    pub is_free: bool,
}

impl Facts {
    pub(crate) fn forbid_deleting(&self, key: &ObjectKey) -> bool {
        self.taken.contains(key) || self.protected.contains(key)
    }
}

/// The events that a command must see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope<'a> {
    /// All of the owner's.
    Whole,
    /// Those of the command's [keys](Command::keys), and the last that settled this slot. The
    /// cost of such a command does not grow with the owner's history.
    Narrow(Option<&'a Slot>),
}

impl Command {
    /// The events that must be replayed to decide it.
    pub fn scope(&self) -> Scope<'_> {
        match self {
            Self::Upload { slot, .. }
            | Self::Select { slot, .. }
            | Self::Clear { slot, .. }
            | Self::Revert(Reversal { slot, .. }) => Scope::Narrow(Some(slot)),
            // A retirement also asks when the default slot first moved.
            Self::Delete { nominees, .. }
                if nominees.iter().any(|nominee| matches!(nominee.grounds, Grounds::Retired { .. })) =>
            {
                Scope::Whole
            }
            Self::Record { .. }
            | Self::Verify { .. }
            | Self::Delete { .. }
            | Self::Discard { .. }
            | Self::Refuse(_)
            | Self::Stage(_) => Scope::Narrow(None),
            Self::Erase { .. } | Self::Import { .. } => Scope::Whole,
        }
    }

    /// For a command that may give a dead key another life: when it began to look at the store.
    pub fn seen_at(&self) -> Option<Time> {
        match self {
            Self::Import { seen_at, .. } | Self::Revert(Reversal { seen_at, .. }) => Some(*seen_at),
            _ => None,
        }
    }

    /// The keys that the command names.
    pub fn keys(&self) -> Vec<&ObjectKey> {
        match self {
            Self::Upload { object, .. } | Self::Verify { object } | Self::Select { object, .. } => {
                vec![&object.key]
            }
            Self::Record { key, .. } | Self::Discard { key, .. } => vec![key],
            Self::Refuse(_) => Vec::new(),
            Self::Stage(key) => vec![key],
            Self::Delete { nominees, .. } => nominees.iter().map(|nominee| &nominee.key).collect(),
            Self::Import { rows, .. } => rows.iter().filter_map(ImportRow::seen_key).collect(),
            Self::Revert(reversal) => reversal.image.iter().map(|object| &object.key).collect(),
            Self::Clear { legacy, .. } | Self::Erase { legacy, .. } => {
                legacy.iter().map(|object| &object.key).collect()
            }
        }
    }
}

/// Why a command did not move the pointer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those that the message names")]
pub enum Refusal {
    /// The slot is not at the revision that was expected.
    #[error(
        "revision conflict: slot `{slot}` is at revision {current}, not {expected}; read it and try again"
    )]
    Conflict { slot: Slot, expected: Revision, current: Revision },
    /// An erase came while the upload was under way.
    #[error("the owner was erased while this upload was under way, so the upload was deleted too")]
    Erased,
    /// The key is dead for good.
    #[error("the key {0} is deleted for good; upload the image again")]
    Deleted(ObjectKey),
    /// The key is not new.
    #[error("the key {0} is already recorded; every upload needs a new key")]
    AlreadyRecorded(ObjectKey),
    /// The owner has no such key.
    #[error("the key {0} is not one of this owner's; the owner's history lists those")]
    Unknown(ObjectKey),
    /// The key has served another slot.
    #[error("the key {key} belongs to slot `{slot}`; upload the image again to use it in another")]
    OtherSlot { key: ObjectKey, slot: Slot },
    /// The object in the store is not the one that was verified.
    #[error("the object {0} is not the one that was verified; upload the image again")]
    Changed(ObjectKey),
    /// The key is recorded, and not yet verified.
    #[error("the key {0} is recorded and not yet verified; verify it, then select it")]
    Unverified(ObjectKey),
    /// A slot points at the key.
    #[error("the key {0} is selected; clear its slot or select another key first")]
    InUse(ObjectKey),
    /// Something else may use the key, so it is not deleted.
    #[error("the key {0} is protected, as something else may use it; `blobtend explain` says why")]
    Protected(ObjectKey),
    /// Another program wrote the key, so only cleanup can tell that it is unused.
    #[error("the key {0} is an imported or legacy name, which only cleanup or an erase deletes")]
    Imported(ObjectKey),
    /// The key is inside its retention window.
    #[error(
        "the key {key} is retained until {}, as pages may still show it; cleanup deletes it then",
        until.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
    )]
    Retained { key: ObjectKey, until: Time },
    /// An import would move a pointer that a command has set.
    #[error("a command has set this slot, and an import never moves such a pointer")]
    SetByCommand,
    /// The key's removal is under way, or ended after the store was asked.
    #[error("cleanup had deleted this key, and was removing it")]
    BeingRemoved,
    /// A revert would undo an erase.
    #[error("the owner has been erased since")]
    ErasedSince,
    /// One key would serve two slots.
    #[error("another slot uses this key, and a key can serve only one")]
    Shared,
}
