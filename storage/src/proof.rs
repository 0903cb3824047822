//! Permission to remove bytes: for which keys, and until when.

use std::time::Duration;

use blobtend_domain::{LegacyTemplate, ObjectKey, Prefix};
use tokio::time::Instant;

/// Another database may mark the place at any time, so what was seen of it soon says nothing.
const LIFETIME: Duration = Duration::from_secs(60);

/// Permission to remove bytes, which is checked before each request.
///
/// It covers the prefix of the store that it is given to, and the keys that fit its template. It
/// covers nothing in a `.blobtend/` folder, at any depth.
#[derive(Debug)]
pub struct Proof {
    deadline: Deadline,
    legacy: Option<LegacyTemplate>,
}

/// When a request that removes something may no longer be sent.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Deadline(Option<Instant>);

impl Proof {
    /// `asked_at` is the instant before ownership was looked at. The proof ends a minute after it.
    pub fn new(asked_at: Instant, legacy: Option<LegacyTemplate>) -> Self {
        Self { deadline: Deadline(Some(asked_at.checked_add(LIFETIME).unwrap_or(asked_at))), legacy }
    }

    /// Whether ownership must be proved again.
    pub fn has_expired(&self) -> bool {
        self.deadline.has_passed()
    }

    pub(crate) fn deadline(&self) -> Deadline {
        self.deadline
    }

    pub(crate) fn covers(&self, prefix: &Prefix, key: &ObjectKey) -> bool {
        let fits = |template: &LegacyTemplate| template.owner_of(key.as_str()).is_some();
        (prefix.contains(key) || self.legacy.as_ref().is_some_and(fits)) && !is_bookkeeping(key.as_str())
    }
}

impl Deadline {
    /// For requests that remove none of the users' bytes.
    pub const NONE: Self = Self(None);

    pub fn has_passed(self) -> bool {
        self.0.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// Whether a name leads through any database's folder of marks, even on a disk that ignores case.
pub(crate) fn is_bookkeeping(name: &str) -> bool {
    name.split_inclusive('/').any(|part| part.eq_ignore_ascii_case(".blobtend/"))
}
