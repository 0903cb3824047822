//! A table whose rows have been looked for in the store.

use blobtend_domain::{ObjectKey, OwnerId, Slot};
use blobtend_storage::Spool;
use serde::{Deserialize, Serialize};

use super::report::RefusedRow;

/// A table that has been read and matched, and has changed nothing yet.
#[derive(Default)]
pub(super) struct Table {
    /// The rows that name an owner and a slot.
    pub entries: Spool<Entry>,
    /// Those that do not.
    pub faulty: Spool<RefusedRow>,
    /// Shared keys, and the files that a row which could not be read may mean.
    pub to_protect: Spool<ObjectKey>,
    pub rows: u64,
    /// The rows whose object was found.
    pub found: u64,
    /// The last row's line, if no line break follows it and it may have been longer.
    pub cut_off_at: Option<u64>,
}

impl Table {
    /// False if no row matched, as then an empty key is more likely a wrong column than no image.
    pub fn may_clear(&self) -> bool {
        self.found > 0
    }
}

/// Sorts by owner and slot.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Entry {
    pub owner: OwnerId,
    pub slot: Slot,
    pub line: u64,
    pub image: Image,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Image {
    None,
    Found(Object),
    /// An earlier row gives the key to another slot.
    Shared(ObjectKey),
    /// `keys` are those that the row may mean, likeliest first.
    Unusable {
        value: String,
        reason: String,
        keys: Vec<ObjectKey>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Object {
    pub key: ObjectKey,
    pub size: u64,
    pub etag: Option<String>,
}

impl Image {
    /// Why it cannot be imported, if that is so.
    pub fn objection(&self) -> Option<&str> {
        match self {
            Self::None | Self::Found(_) => None,
            Self::Shared(_) => Some(
                "an earlier row has the same key, and a key can serve only one slot; the file is protected",
            ),
            Self::Unusable { reason, .. } => Some(reason),
        }
    }

    /// The value for a report, and the keys that it may mean.
    pub fn describe(&self) -> (String, Vec<ObjectKey>) {
        match self.clone() {
            Self::None => (String::new(), Vec::new()),
            Self::Found(Object { key, .. }) | Self::Shared(key) => (key.to_string(), vec![key]),
            Self::Unusable { value, keys, .. } => (value, keys),
        }
    }
}
