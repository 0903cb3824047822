//! Everything that is known of one key. What nobody has asked counts in favour of keeping it.

use blobtend_domain::{Object, ObjectKey, OwnerId, Reason, Retirement, Standing, Time};
use blobtend_projections::{Known, QueueEntry};
use blobtend_storage::Listed;
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

/// From the record that a restore begins to the date of its copy, at the most.
const COPY_TAKES: TimeDelta = TimeDelta::minutes(5);

/// Sorts by name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// As the store spells it, so not always a valid key.
    pub name: String,
    /// By the log. The name may suggest one where the log has none.
    pub owner: Option<OwnerId>,
    pub store: InStore,
    pub log: InLog,
    pub is_protected: bool,
    /// A key in use, on whose name this one's is built.
    pub built_on: Option<ObjectKey>,
    /// For a legacy object: when an import moved its slot.
    pub left_by_import: Option<Time>,
    /// For a legacy object: what its owner's slot has done.
    pub retirement: Option<Retirement>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum InStore {
    NotAsked,
    Absent,
    /// Or a device.
    Link,
    File {
        size: u64,
        #[serde(with = "chrono::serde::ts_microseconds_option")]
        modified: Option<Time>,
        etag: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum InLog {
    Unknown,
    Selected,
    Unselected {
        since: Time,
        size: u64,
        etag: Option<String>,
        origin: Origin,
    },
    /// Deleted, with its removal under way.
    Queued(Queued),
    /// Deleted, with no removal under way.
    Deleted {
        reason: Reason,
        fate: Fate,
    },
    /// A projection or the queue says something else than the log.
    Disputed,
}

/// What became of a deleted key's bytes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Fate {
    Stayed,
    Removed,
    /// Restored, or kept in place because something needed them.
    Spared {
        at: Time,
        size: u64,
        etag: Option<String>,
        is_erased: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// The projection does not say.
    NotAsked,
    Uploaded,
    /// An import selected it, and a command ended that.
    Imported,
    DroppedByImport,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Queued {
    /// By the database's clock.
    pub judged_at: Option<Time>,
    /// Of the file that was judged.
    pub etag: Option<String>,
    pub awaits_hook: bool,
}

impl Evidence {
    pub fn new(name: String, store: InStore) -> Self {
        Self {
            name,
            owner: None,
            store,
            log: InLog::Unknown,
            is_protected: false,
            built_on: None,
            left_by_import: None,
            retirement: None,
        }
    }

    pub fn listed(Listed { name, size, modified, etag, is_regular }: Listed) -> Self {
        Self::new(name, if is_regular { InStore::File { size, modified, etag } } else { InStore::Link })
    }

    /// As the store has it, or else as it was recorded.
    pub fn size(&self) -> u64 {
        match (&self.store, &self.log) {
            (InStore::File { size, .. }, _) | (_, InLog::Unselected { size, .. }) => *size,
            _ => 0,
        }
    }

    pub fn modified(&self) -> Option<Time> {
        if let InStore::File { modified, .. } = self.store { modified } else { None }
    }
}

impl From<Option<Listed>> for InStore {
    fn from(seen: Option<Listed>) -> Self {
        seen.map_or(Self::Absent, |listed| Evidence::listed(listed).store)
    }
}

impl InLog {
    pub fn projected(known: &Known<'_>) -> Self {
        match known.standing {
            Standing::Selected => Self::Selected,
            Standing::Unselected { since } => Self::Unselected {
                since,
                size: known.size,
                etag: known.etag.map(str::to_owned),
                origin: Origin::NotAsked,
            },
            Standing::Deleted => Self::Disputed,
        }
    }

    /// `entry` is the key's latest in the queue, and `asked_at` when the store was first asked.
    pub fn replayed(object: &Object, entry: Option<&QueueEntry>, asked_at: Time) -> Self {
        match (object.standing, object.deleted_for) {
            (_, Some(reason)) => Self::deleted(reason, entry, asked_at),
            (Standing::Unselected { since }, None) => Self::Unselected {
                since,
                size: object.size,
                etag: object.verified.as_ref().and_then(|verified| verified.etag.clone()),
                origin: Origin::of(object),
            },
            (Standing::Selected, None) => Self::Selected,
            (Standing::Deleted, None) => Self::Disputed,
        }
    }

    /// A removal that ended after `asked_at` still explains why the store showed the key.
    pub fn deleted(reason: Reason, entry: Option<&QueueEntry>, asked_at: Time) -> Self {
        match entry {
            Some(entry) if entry.was_open_after(asked_at) => Self::Queued(entry.into()),
            _ => Self::Deleted { reason, fate: entry.map_or(Fate::Stayed, Fate::of) },
        }
    }
}

impl Fate {
    pub fn of(entry: &QueueEntry) -> Self {
        let called_off = entry.kept_at.filter(|_| entry.withdrawn && entry.to_trash);
        match entry.restored_at.or(entry.restore_began_at).or(called_off) {
            Some(at) => {
                Self::Spared { at, size: entry.size, etag: entry.etag.clone(), is_erased: !entry.to_trash }
            }
            None if entry.removed_at.is_some() => Self::Removed,
            None => Self::Stayed,
        }
    }

    /// Whether the store shows the very file that was spared. A copy can have another ETag.
    pub fn is_still(&self, seen: &InStore) -> bool {
        let (Self::Spared { at, size, etag, .. }, InStore::File { size: its_size, modified, etag: its_etag }) =
            (self, seen)
        else {
            return false;
        };
        size == its_size
            && (etag.is_some() && etag == its_etag
                || modified.is_some_and(|written| written - *at <= COPY_TAKES))
    }
}

impl Origin {
    pub fn of(object: &Object) -> Self {
        match &object.import {
            None => Self::Uploaded,
            Some(import) if import.is_dropped => Self::DroppedByImport,
            Some(_) => Self::Imported,
        }
    }
}

impl From<&QueueEntry> for Queued {
    fn from(entry: &QueueEntry) -> Self {
        Self {
            judged_at: Some(entry.judged_at.unwrap_or(entry.queued_at)),
            etag: entry.etag.clone(),
            awaits_hook: entry.awaiting_hook.is_some(),
        }
    }
}
