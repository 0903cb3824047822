//! A table whose rows have been looked for in the store.

use blobtend_domain::{ObjectKey, OwnerId, Slot};
use blobtend_projections::{Doubtful, Source};
use blobtend_storage::Spool;
use serde::{Deserialize, Serialize};

use super::reference::shown;
use super::report::RefusedRow;

/// A table that has been read and matched, and has changed nothing yet.
#[derive(Default)]
pub(super) struct Table {
    /// The rows that name an owner and a slot.
    pub entries: Spool<Entry>,
    /// Those that do not.
    pub faulty: Spool<RefusedRow>,
    /// Shared keys, and the files that a row which could not be read may mean.
    pub to_protect: Spool<Doubtful>,
    /// The rows whose files have to be restored first.
    pub in_trash: Spool<Entry>,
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
    /// A URL on a host that serves none of the table's files, such as a login provider's.
    OnAnotherSite(String),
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
    /// If the store lacks it and the trash has it: the owner for whom it was deleted.
    pub trashed_for: Option<OwnerId>,
}

impl Entry {
    /// A file that is protected for this row's sake.
    pub fn doubts(&self, key: ObjectKey) -> Doubtful {
        Doubtful { key, source: Source::Row, row: Some((self.owner.clone(), self.slot.clone())) }
    }
}

impl Image {
    /// Why it cannot be imported, if that is so.
    pub fn objection(&self) -> Option<&str> {
        if let Self::Unusable { reason, .. } = self { Some(reason) } else { None }
    }

    /// For a file that is not in its place.
    pub fn in_the_trash(key: ObjectKey) -> Self {
        let end_of_flags = key.as_str().starts_with('-').then_some("--");
        let words = ["blobtend", "restore"].into_iter().chain(end_of_flags).chain([key.as_str()]);
        let command = shlex::try_join(words).unwrap_or_default();
        let reason = format!(
            "a file of that name is in the trash, and stays there; if it is this row's, run `{command}` and import again"
        );
        Self::Unusable { value: key.to_string(), reason, keys: vec![key] }
    }

    /// The value for a report, and the keys that it may mean.
    pub fn describe(&self) -> (String, Vec<ObjectKey>) {
        match self.clone() {
            Self::None => (String::new(), Vec::new()),
            Self::Found(Object { key, .. }) | Self::Shared(key) => (key.to_string(), vec![key]),
            Self::OnAnotherSite(url) => (shown(&url), Vec::new()),
            Self::Unusable { value, keys, .. } => (value, keys),
        }
    }
}
