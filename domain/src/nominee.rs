//! What the reconciler tells an aggregate about the keys that it wants deleted.

use serde::{Deserialize, Serialize};

use crate::{ObjectKey, Retention, Time};

/// A key that the reconciler takes for an orphan.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Nominee {
    /// What to delete.
    pub key: ObjectKey,
    /// In bytes: as seen, or else as recorded.
    pub size: u64,
    /// What the aggregate checks again.
    pub grounds: Grounds,
    /// Whether the run saw it in the store.
    pub seen: bool,
    /// The ETag that it had then, if another program may write the name again.
    pub etag: Option<String>,
}

/// Why a key is taken for an orphan. `modified` is the store's date for the object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the enum's line names its fields")]
pub enum Grounds {
    /// Recorded, and unselected for longer than the window.
    Unselected,
    /// Unknown to the log, and last modified before the window.
    Unrecorded { modified: Time },
    /// Staged for a direct upload whose link has expired.
    Staged { modified: Time },
    /// Surely a file of an owner who has just been erased.
    Erased,
    /// Unknown to the log, with a name that gives it to an owner who has just been erased.
    NamedForErased,
    /// Deleted earlier, and waiting in the queue.
    Queued,
    /// Deleted earlier, and in the store with no removal under way.
    Reappeared,
    /// Unselected, under a name that programs reuse, and written since.
    Rewritten,
    /// The owner's legacy object, by a template that was set at this position of the log.
    Retired { modified: Time, even_if_overwritten: bool, template_since: u64 },
}

/// How much is known of what other programs use under the prefix. The least knowledge sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    /// Another program may write and use files there.
    Shared {
        /// When everything that it used was last known.
        known_as_of: Option<Time>,
    },
    /// Nothing else writes there, so the log is the whole truth.
    Exclusive,
}

impl Sharing {
    /// The rule of evidence, for a file that blobtend did not see go out of use: it must have been
    /// unused for a whole window by the time that everything in use was last known.
    pub fn vouches_for(self, unused_since: Time, retention: Retention) -> bool {
        match self {
            Self::Shared { known_as_of } => {
                known_as_of.is_some_and(|at| retention.has_passed(unused_since, at))
            }
            Self::Exclusive => true,
        }
    }
}

impl Default for Sharing {
    fn default() -> Self {
        Self::Shared { known_as_of: None }
    }
}
