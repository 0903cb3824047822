//! What the log has said so far. It is folded here and not by the aggregate, so that it can hold
//! each event to the rules.

use std::collections::BTreeMap;

use blobtend::{Event, Time};
use blobtend_domain::{Cause, Reason, Verification};
use chrono::TimeDelta;

use crate::bucket::Bucket;
use crate::old_application::is_foreign;
use crate::site::Site;

pub const WINDOW: TimeDelta = TimeDelta::hours(1);

/// An owner and a slot.
pub type Place = (String, String);

#[derive(Clone, Default)]
pub struct Ledger {
    pub position: u64,
    /// The last position of each commit.
    pub commits: Vec<u64>,
    pub keys: BTreeMap<String, Key>,
    /// For each revision from 1: its key, and the position that set it.
    pub slots: BTreeMap<Place, Vec<(Option<String>, u64)>>,
    /// For each owner, the last position at which an erase cleared a slot.
    pub erased_at: BTreeMap<String, u64>,
    pub has_imported: bool,
    /// Some claim has said that the application's shape is blobtend's to clean.
    pub has_had_a_pattern: bool,
}

#[derive(Clone)]
pub struct Key {
    pub owner: String,
    pub state: State,
    pub verified: Option<Verification>,
    /// The slot that has pointed at it.
    pub slot: Option<String>,
    /// Its upload moved the pointer. A loser can still be selected, which checks it again first.
    pub has_won: bool,
    /// When a slot last began to point at it.
    pub selected_at: Option<Time>,
    /// What last moved a slot away from it, and when.
    pub superseded: Option<(Mover, Time)>,
    pub is_erased: bool,
    /// It was deleted on inference, so its bytes go to the trash.
    pub is_inferred: bool,
    /// Counting this one, which is all that the other fields speak of.
    pub lives: u32,
    is_imported: bool,
    checks: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mover {
    Command,
    Import,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum State {
    Selected,
    UnselectedSince(Time),
    DeletedAt(u64),
}

impl Key {
    pub fn goes_on_from_another_life(&self) -> bool {
        self.lives > 1 && !matches!(self.state, State::DeletedAt(_))
    }
}

impl Ledger {
    /// Reads the events that are new, with their owners.
    pub fn catch_up(&mut self, site: &mut Site, bucket: &Bucket) -> Vec<(String, Event)> {
        let sql =
            "SELECT position, aggregate_id, time, payload FROM events WHERE position > $1 + 0 ORDER BY 1";
        let mut events = Vec::new();
        for (position, owner, time, json) in
            site.query::<(u64, String, Time, String)>(sql, &self.position.to_string())
        {
            self.position += 1;
            assert_eq!(position, self.position, "the log has a gap");
            let event = serde_json::from_str(&json).unwrap();
            self.apply(&owner, &event, time, bucket);
            events.push((owner, event));
        }
        if !events.is_empty() {
            self.commits.push(self.position);
            self.compare_pointers(site);
        }
        events
    }

    pub fn revision(&self, place: &Place) -> u64 {
        self.slots.get(place).map_or(0, |revisions| revisions.len() as u64)
    }

    pub fn selected(&self) -> impl Iterator<Item = (&String, &Key)> {
        self.keys.iter().filter(|(_, key)| key.state == State::Selected)
    }

    /// The owners whose pointer an import has set.
    pub fn imported_owners(&self) -> impl Iterator<Item = &str> {
        self.selected().filter(|(_, key)| key.is_imported).map(|(_, key)| key.owner.as_str())
    }

    pub fn was_dropped_by_an_import(&self, key: &str) -> bool {
        self.keys.get(key).is_some_and(|key| matches!(key.superseded, Some((Mover::Import, _))))
    }

    pub fn deleted_at(&self, key: &str) -> Option<u64> {
        if let State::DeletedAt(position) = self.keys.get(key)?.state { Some(position) } else { None }
    }

    fn apply(&mut self, owner: &str, event: &Event, time: Time, bucket: &Bucket) {
        let name = event.key().to_string();
        let begins_again = matches!(event, Event::Uploaded { .. }) && self.deleted_at(&name).is_some();
        let lives = if begins_again { self.keys.remove(&name).unwrap().lives + 1 } else { 1 };
        let before = self.keys.get(&name).map(|key| key.state);
        assert!(!matches!(before, Some(State::DeletedAt(_))), "a deleted key came back: {event:?}");
        if let Event::Deleted { reason, run, .. } = event {
            let has_waited = |since| since + WINDOW <= time;
            let is_right = match (reason, before) {
                (_, Some(State::Selected)) => false,
                (Reason::Overwritten, _) => bucket.versions(&name).count() > 1,
                (_, None) if is_foreign(&name) && !self.has_had_a_pattern => false,
                (Reason::Erased, _) | (Reason::Staged, None) => true,
                (Reason::NeverSelected, _) if run.is_none() => self.keys[&name].slot.is_none(),
                (_, Some(State::UnselectedSince(since))) => has_waited(since),
                (Reason::Retired, None) => self.revision(&(owner.into(), "default".into())) > 0,
                (_, _) => bucket.first_written(&name).is_some_and(has_waited),
            };
            assert!(is_right, "a key that was {before:?} was deleted at {time}: {event:?}");
        }

        // Only the `Selected` that follows a replacement says whose it was.
        if let Event::Selected { slot, imported: true, .. } = event {
            self.has_imported = true;
            let revisions = self.slots.get(&(owner.into(), slot.to_string()));
            if let Some((Some(replaced), _)) = revisions.and_then(|revisions| revisions.last()) {
                self.keys.get_mut(replaced).unwrap().superseded = Some((Mover::Import, time));
            }
        }

        let new = Key {
            owner: owner.into(),
            state: State::UnselectedSince(time),
            verified: None,
            slot: None,
            has_won: false,
            selected_at: None,
            superseded: None,
            is_erased: false,
            is_inferred: false,
            lives,
            is_imported: false,
            checks: 0,
        };
        let key = self.keys.entry(name.clone()).or_insert(new);
        assert_eq!(key.owner, owner, "{name} has two owners");
        let moved = match event {
            Event::Uploaded { .. } => return assert_eq!(before, None, "{name} was recorded twice"),
            Event::Verified(check) => {
                key.verified.get_or_insert_with(|| check.clone());
                key.checks += 1;
                None
            }
            Event::Selected { slot, revision, imported, .. } => {
                (key.selected_at, key.is_imported) = (Some(time), *imported);
                (key.state, key.slot) = (State::Selected, Some(slot.to_string()));
                key.has_won |= key.checks == 1;
                // Revision 0 only records the legacy key that is about to be cleared.
                (revision.0 > 0).then_some((slot, revision, Some(name)))
            }
            Event::Superseded { slot, revision, cause, .. } => {
                if *cause == Cause::Erased {
                    self.erased_at.insert(owner.into(), self.position);
                }
                let mover = if matches!(cause, Cause::Withdrawn | Cause::Reverted) {
                    Mover::Import
                } else {
                    Mover::Command
                };
                (key.state, key.superseded) = (State::UnselectedSince(time), Some((mover, time)));
                (*cause != Cause::Replaced).then_some((slot, revision, None))
            }
            Event::Deleted { reason, .. } => {
                (key.state, key.is_erased) = (State::DeletedAt(self.position), *reason == Reason::Erased);
                let was_uploaded = key.verified.as_ref().is_some_and(|it| it.sha256().is_some());
                key.is_inferred = !was_uploaded && !matches!(reason, Reason::Erased | Reason::Staged);
                None
            }
        };
        if let Some((slot, revision, key)) = moved {
            let revisions = self.slots.entry((owner.into(), slot.to_string())).or_default();
            revisions.push((key, self.position));
            assert_eq!(revision.0, revisions.len() as u64, "a revision was skipped or used twice: {event:?}");
        }
    }

    fn compare_pointers(&self, site: &mut Site) {
        let projected: Vec<(String, String, Option<String>, u64)> =
            site.query("SELECT owner, slot, key, revision FROM pointers ORDER BY 1, 2", "");
        let logged = self.slots.iter().map(|((owner, slot), revisions)| {
            (owner.clone(), slot.clone(), revisions.last().unwrap().0.clone(), revisions.len() as u64)
        });
        assert_eq!(projected, logged.collect::<Vec<_>>(), "the pointers do not follow from the log");
        let mut named: Vec<_> = projected.iter().filter_map(|(_, _, key, _)| key.as_ref()).collect();
        named.sort();
        assert!(named.into_iter().eq(self.selected().map(|(name, _)| name)), "a selected key has no pointer");
    }
}
