//! The database's record of the trash, and the rules that each change to it must keep.

use std::collections::{BTreeMap, BTreeSet};

use blobtend::Time;
use blobtend_domain::{Digest, RunId};
use chrono::TimeDelta;

use crate::bucket::is_trash;
use crate::operation::Operation;
use crate::process::Role;
use crate::tally::Reached;
use crate::world::World;

pub const TRASH_PERIOD: TimeDelta = TimeDelta::hours(3);

const ENTRIES: &str = "
    SELECT key, round, owner, size, to_trash, trash_folder || key AS copy, copied_at IS NOT NULL AS is_checked,
           removed_at AS ended_at, removed_by AS ended_by, answer, restorable_since IS NOT NULL AS is_restorable,
           restore_began_at, restored_at IS NOT NULL AS is_restored, purged_at IS NOT NULL AS is_purged
    FROM removals";

/// A key, and which of its entries in the queue.
pub type EntryId = (String, u64);

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Entry {
    pub key: String,
    pub round: u64,
    pub owner: String,
    pub size: u64,
    pub to_trash: bool,
    pub copy: Option<String>,
    pub is_checked: bool,
    pub ended_at: Option<Time>,
    pub ended_by: Option<RunId>,
    pub answer: Option<String>,
    pub is_restorable: bool,
    restore_began_at: Option<Time>,
    is_restored: bool,
    pub is_purged: bool,
}

#[derive(Default)]
pub struct Trash {
    /// As of the last statement.
    pub entries: BTreeMap<EntryId, Entry>,
    /// The entries that ended with a copy, and so freed nothing.
    pub moved: BTreeSet<EntryId>,
    /// For each copy, the bytes that were removed on the strength of it.
    pub originals: BTreeMap<String, Digest>,
    /// Whole copies that a second run's short or later copy has replaced.
    pub spoiled: BTreeSet<String>,
    pub purged_bytes: u64,
    /// The same, for each run that had its process to itself.
    pub purged_by: BTreeMap<RunId, u64>,
    /// The latest that the database's clock has shown.
    latest_time: Time,
}

impl Entry {
    fn is_being_restored(&self) -> bool {
        self.restore_began_at.is_some() && !self.is_restored
    }

    pub fn is_given_up(&self) -> bool {
        self.ended_at.is_some() && !self.is_restorable
    }
}

impl Trash {
    pub fn entry_of(&self, copy: &str) -> Option<&Entry> {
        self.entries.values().find(|entry| entry.copy.as_deref() == Some(copy))
    }

    pub fn is_on_its_way(&self, key: &str) -> bool {
        self.entries
            .values()
            .any(|entry| entry.key == key && entry.ended_at.is_none() && entry.copy.is_some())
    }

    /// It was restored, or its removal was called off.
    pub fn has_spared(&self, key: &str) -> bool {
        let is_spared = |entry: &Entry| entry.is_restored || entry.answer.as_deref() == Some("withdrawn");
        self.entries.values().any(|entry| entry.key == key && is_spared(entry))
    }

    pub fn restorable(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| entry.is_restorable)
    }

    /// Each copy that an erase has reached, with its owner.
    pub fn erased(&self) -> BTreeMap<String, String> {
        let erased = self.entries.values().filter(|entry| !entry.to_trash);
        erased.filter_map(|entry| Some((entry.copy.clone()?, entry.owner.clone()))).collect()
    }
}

impl World<'_> {
    /// Returns the entries as they were before.
    pub fn read_the_queue(&mut self) -> BTreeMap<EntryId, Entry> {
        let entries = self.sites.original.query::<Entry>(ENTRIES, "").into_iter();
        let entries = entries.map(|entry| ((entry.key.clone(), entry.round), entry)).collect();
        std::mem::replace(&mut self.trash.entries, entries)
    }

    /// Called after each statement on the original database.
    pub fn follow_the_queue(&mut self, by: Role, statement: &str) {
        self.trash.latest_time = self.trash.latest_time.max(self.now + self.skew);
        if statement.contains("max(CASE WHEN event_type = 'Deleted'") {
            self.note_a_last_check(by);
        }
        let may_write = ["UPDATE", "INSERT"].iter().any(|verb| statement.contains(verb));
        if statement == "append" || may_write && statement.contains("removals") {
            for (id, before) in self.read_the_queue() {
                let after = self.trash.entries[&id].clone();
                self.check_change(by, &before, &after);
                self.count_change(by, id, &before, &after);
            }
        }
    }

    fn check_change(&mut self, by: Role, before: &Entry, after: &Entry) {
        assert!(before.copy.is_none() || before.copy == after.copy, "a copy is forgotten: {before:?}");
        assert!(before.to_trash || !after.to_trash && !after.is_restorable, "an erase is undone: {after:?}");
        if before.to_trash && !after.to_trash {
            // A file that was spared may have become another owner's since.
            let has_lived_again = self.oracle.ledger.keys.get(&after.key).is_some_and(|key| key.lives > 1);
            if !has_lived_again {
                self.oracle.check_erased(&after.owner);
            }
        } else if before.is_restorable && !after.is_restorable {
            self.check_expiry(by, before);
        }
        // A removal that was called off needs no copy to be undone.
        if after.is_being_restored()
            && !before.is_being_restored()
            && after.answer.as_deref() != Some("withdrawn")
        {
            assert!(!before.is_given_up(), "a restore begins from a copy that is being purged: {before:?}");
        }
    }

    fn check_expiry(&mut self, by: Role, entry: &Entry) {
        assert!(!entry.is_being_restored(), "a copy is given up during its restore: {entry:?}");
        let since = entry.restore_began_at.or(entry.ended_at).unwrap();
        if self.is_running(by, |operation| matches!(operation, Operation::EmptyTrash { .. })) {
            return self.tally.reach(Reached::TrashEmptied);
        }
        assert!(since + TRASH_PERIOD <= self.trash.latest_time, "a copy is given up early: {entry:?}");
        self.tally.reach(Reached::CopyExpired);
    }

    fn count_change(&mut self, by: Role, id: EntryId, before: &Entry, after: &Entry) {
        if before.ended_at.is_none() && after.to_trash && after.is_checked {
            self.trash.moved.insert(id);
        } else if before.ended_at.is_none() {
            self.trash.moved.remove(&id);
        }
        if after.is_purged && !before.is_purged && after.is_checked {
            self.trash.purged_bytes += after.size;
            self.process(by).heard.purged_bytes += after.size;
        }
    }

    /// A process has asked the store to remove a copy.
    pub fn check_purge(&mut self, by: Role, copy: &str) {
        assert_ne!(by, Role::Rival, "a database without a claim purges {copy}");
        if !self.oracle.was_restored {
            let entry = self.trash.entry_of(copy).unwrap_or_else(|| panic!("{copy} has no record"));
            assert!(entry.is_given_up(), "a copy is purged, and was not given up: {entry:?}");
            self.tally.reach(if entry.to_trash { Reached::CopyPurged } else { Reached::ErasedCopyPurged });
        }
    }

    /// A copy that a stalled run has written since its purge is left to the next reconcile.
    pub fn check_complete_receipt(&mut self, owner: &str, erased: &BTreeMap<String, String>) {
        for (copy, _) in erased.iter().filter(|(_, whose)| *whose == owner) {
            let is_left = self.bucket.objects.contains_key(copy) && !self.bucket.was_ever_removed(copy);
            assert!(!is_left, "{owner}'s receipt is complete, and {copy} is still there");
            self.tally.reach(Reached::ReceiptCoveredTheTrash);
        }
    }

    /// After a reconcile with nothing beside it, each copy can be restored or has been reported.
    pub fn check_what_the_trash_holds(&mut self, strays: u64, unpurged: u64) {
        let copies = self.bucket.objects.keys().filter(|name| is_trash(name));
        let entries: Vec<_> = copies.map(|copy| self.trash.entry_of(copy)).collect();
        let unknown = entries.iter().filter(|entry| entry.is_none()).count() as u64;
        assert_eq!(strays, unknown, "copies without a record are not reported as they are");
        let overdue: Vec<_> = entries.iter().flatten().filter(|entry| entry.is_given_up()).collect();
        assert!(overdue.len() as u64 <= unpurged, "copies are neither purged nor reported: {overdue:?}");
        for entry in self.trash.restorable().filter(|_| !self.oracle.was_restored) {
            assert!(self.bucket.objects.contains_key(entry.copy.as_ref().unwrap()), "no copy for {entry:?}");
            let is_shown = self
                .oracle
                .ledger
                .selected()
                .any(|(name, key)| *name == entry.key && key.owner == entry.owner);
            assert!(!is_shown || self.bucket.objects.contains_key(&entry.key), "not healed: {entry:?}");
        }
    }
}
