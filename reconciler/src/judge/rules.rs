//! What the judge goes by for every key of a run.

use std::collections::BTreeSet;

use blobtend_domain::{LegacyTemplate, OwnerId, Prefix, Retention, Shape, Sharing, Time};
use blobtend_projections::Setting;
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::patterns::KeyPatterns;

#[derive(Debug, Clone, Default)]
pub(crate) struct Rules {
    pub task: Task,
    pub prefix: Prefix,
    pub patterns: KeyPatterns,
    pub legacy: Option<LegacyTemplate>,
    pub neighbours: Neighbours,
    pub sharing: Sharing,
    pub retention: Retention,
    /// By the earlier of the database's clock and the store's.
    pub now: Time,
    /// How far the database's clock is ahead of that.
    pub clock_lead: TimeDelta,
    /// `None` until the listing has ended.
    pub backlog: Option<Backlog>,
}

#[derive(Debug, Clone, Default)]
pub(crate) enum Task {
    #[default]
    Cleanup,
    /// A repeat of an erase takes only what was `written_by` the start of the first.
    Erase {
        owner: OwnerId,
        written_by: Option<Time>,
    },
    Retire {
        even_if_overwritten: bool,
        template_since: u64,
    },
}

/// The old files that the log cannot account for, taken together.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Backlog {
    pub unknown: u64,
    pub listed: u64,
    /// `--allow-unknown`.
    pub allowed: Option<u64>,
    /// An unknown file may be what a recorded key leads to.
    pub has_linked_keys: bool,
}

/// The folders that other databases have marked, as a reconcile last found them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Neighbours {
    pub above: Option<Prefix>,
    pub below: BTreeSet<Prefix>,
}

impl Setting for Neighbours {
    const NAME: &'static str = "neighbours";
}

impl Neighbours {
    /// The folder below the prefix in which this name lies.
    pub fn holding(&self, name: &str) -> Option<&Prefix> {
        if self.below.is_empty() {
            return None;
        }
        name.match_indices('/').find_map(|(slash, _)| self.below.get(&name[..=slash]))
    }
}

impl Rules {
    pub fn is_exclusive(&self) -> bool {
        self.sharing == Sharing::Exclusive
    }

    pub fn is_legacy(&self, name: &str) -> bool {
        self.legacy.as_ref().is_some_and(|template| template.owner_of(name).is_some())
    }

    /// Whether a key lies where this database once kept its images, and ownership is not proved.
    pub fn has_left(&self, name: &str) -> bool {
        !name.starts_with(self.prefix.as_str()) && !self.is_legacy(name)
    }

    /// Whether an application might write this name again, as it would `avatars/42.jpg`.
    pub fn is_reusable(&self, name: &str) -> bool {
        self.prefix.shape_of(name) == Shape::Foreign
    }

    /// Whether one may have done so. A claim speaks for the prefix alone, and not for legacy keys.
    pub fn is_open_to_others(&self, name: &str) -> bool {
        self.is_legacy(name) || !self.is_exclusive() && self.is_reusable(name)
    }

    /// The owner that a name gives a file. `None` if it has no shape that cleanup tends.
    pub fn owner_named_by(&self, name: &str) -> Option<OwnerId> {
        match self.prefix.shape_of(name) {
            Shape::Upload(owner) | Shape::Staged(owner) => Some(owner),
            Shape::Foreign if name.starts_with(self.prefix.as_str()) => self.patterns.owner_of(name),
            Shape::Foreign | Shape::Bookkeeping | Shape::Trash => None,
        }
    }

    pub fn by_the_earlier_clock(&self, database_time: Time) -> Time {
        database_time.checked_sub_signed(self.clock_lead).unwrap_or(Time::MIN_UTC)
    }
}
