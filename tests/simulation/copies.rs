//! Copies to the trash and back, and the copy that a removal on inference must leave behind.

use std::collections::{BTreeMap, BTreeSet};

use blobtend::object_store::Result;
use bytes::Bytes;

use crate::bucket::is_trash;
use crate::ledger::State;
use crate::line::Order;
use crate::process::Role;
use crate::store::{already_exists, broken, not_found, not_supported};
use crate::tally::{Fault, Reached};
use crate::trash::Entry;
use crate::world::World;

#[derive(Default)]
pub struct Copies {
    /// The store cannot make a copy depend on its name being free.
    pub are_unconditional: bool,
    /// They have failed, and take effect later.
    pub late: Vec<(Order, Bytes)>,
    /// The names that each process found free when it last looked.
    seen_free: BTreeSet<(Role, String)>,
    /// For each process and key: the round that the database last said was still to be removed, and
    /// whether the log had deleted it on inference.
    last_checks: BTreeMap<(Role, String), (u64, bool)>,
}

impl Copies {
    pub fn note_a_look(&mut self, by: Role, key: &str, is_free: bool) {
        if is_free {
            self.seen_free.insert((by, key.to_owned()));
        } else {
            self.seen_free.remove(&(by, key.to_owned()));
        }
    }
}

impl World<'_> {
    pub fn copy(&mut self, by: Role, order: Order) -> Result<()> {
        if order.only_if_free && self.copies.are_unconditional {
            return Err(not_supported());
        }
        self.check_order(by, &order);
        let answer = self.carry_out(by, order);
        self.process(by).heard.unreadable += u64::from(!matches!(answer, Ok(true)));
        answer.map(drop)
    }

    /// Whether the copy is whole.
    fn carry_out(&mut self, by: Role, order: Order) -> Result<bool> {
        if self.strikes(Fault::CopyRefused) {
            return Err(broken());
        }
        let mut bytes =
            self.bucket.objects.get(&order.from).ok_or_else(|| not_found(&order.from))?.bytes.clone();
        if self.strikes(Fault::LateCopy) {
            self.copies.late.push((order, bytes));
            return Err(broken());
        }
        let is_short = self.strikes(Fault::ShortCopy);
        if is_short {
            bytes.truncate(bytes.len() / 2);
        }
        self.land(&order, bytes)?;
        if !is_trash(&order.to) {
            self.process(by).heard.copied_back.push(order);
        }
        if self.strikes(Fault::CopyAnswerLost) { Err(broken()) } else { Ok(!is_short) }
    }

    pub fn land(&mut self, Order { from, to, only_if_free }: &Order, bytes: Bytes) -> Result<()> {
        let there = self.bucket.objects.get(to);
        if *only_if_free && there.is_some() {
            return Err(already_exists(to));
        }
        if is_trash(to) {
            // Two runs share an entry's place in the trash, and a copy has no condition on its source.
            if there.is_some_and(|it| it.bytes != bytes && self.bucket.has_held(from, it.sha256)) {
                self.trash.spoiled.insert(to.clone());
            }
        } else if there.is_some() || self.trash.spoiled.contains(from) || self.is_short(from, &bytes) {
            self.oracle.damaged.insert(to.clone());
        }
        self.bucket.put(to, bytes, self.now);
        Ok(())
    }

    fn is_short(&self, copy: &str, bytes: &Bytes) -> bool {
        self.trash.entry_of(copy).is_none_or(|entry| entry.size != bytes.len() as u64)
    }

    fn check_order(&mut self, by: Role, Order { from, to, only_if_free }: &Order) {
        if is_trash(to) {
            assert_ne!(by, Role::Rival, "a database without a claim moves {from}");
            let is_known = self.trash.entry_of(to).is_some_and(|entry| entry.key == *from);
            return assert!(is_known || self.oracle.was_restored, "the database does not know of {to}");
        }
        let was_free = self.copies.seen_free.contains(&(by, to.clone()));
        assert!(*only_if_free || self.copies.are_unconditional && was_free, "a restore may overwrite {to}");
        if by != Role::Rival && !self.oracle.was_restored {
            let mut running = self.processes[&by].running.iter();
            let began_before_any_erase = running.any(|it| !it.expectation.erased_copies.contains_key(from));
            assert!(began_before_any_erase, "{from} was erased, and is copied back");
        }
    }

    /// Of the files that an acknowledged restore counted, each got the bytes that were removed.
    pub fn check_restored(&mut self, by: Role, count: u64) {
        let is_true = |Order { from, to, .. }: &&Order| {
            let removed = self.trash.originals.get(from);
            self.trash.spoiled.contains(from)
                || removed.is_none_or(|it| self.bucket.was_written_again(to, *it))
        };
        let copied = self.processes[&by].heard.copied_back.iter().filter(is_true).count() as u64;
        assert!(count <= copied, "{count} are said to be restored, and {copied} got their bytes back");
    }

    /// A process has asked the database which of its keys are still to be removed.
    pub fn note_a_last_check(&mut self, by: Role) {
        if by.operations_at_once() == 1 {
            self.copies.last_checks.retain(|(role, _), _| *role != by);
        }
        for entry in self.trash.entries.values().filter(|entry| entry.ended_at.is_none()) {
            let key = self.oracle.ledger.keys.get(&entry.key);
            if let Some(key) = key.filter(|key| matches!(key.state, State::DeletedAt(_))) {
                self.copies.last_checks.insert((by, entry.key.clone()), (entry.round, key.is_inferred));
            }
        }
    }

    fn last_checked(&self, by: Role, key: &str) -> Option<(&Entry, bool)> {
        let (round, is_inferred) = self.copies.last_checks.get(&(by, key.to_owned()))?;
        Some((self.trash.entries.get(&(key.to_owned(), *round))?, *is_inferred))
    }

    /// The entry has ended since this process's last check, and nothing can call its request back.
    pub fn is_overtaken(&self, by: Role, key: &str) -> bool {
        self.last_checked(by, key).is_some_and(|(entry, _)| entry.ended_at.is_some())
    }

    /// A process has asked the store to remove an image.
    pub fn check_copy_is_whole(&mut self, by: Role, key: &str) {
        let Some(object) = self.bucket.objects.get(key).filter(|_| !self.oracle.was_restored) else { return };
        let (entry, is_inferred) =
            self.last_checked(by, key).unwrap_or_else(|| panic!("{key} is removed, and was not queued"));
        if !is_inferred || !entry.to_trash && self.oracle.erased.contains(&entry.owner) {
            return;
        }
        let name = entry.copy.clone().filter(|_| entry.is_checked);
        let name = name.unwrap_or_else(|| panic!("{key} is removed, and no copy is recorded: {entry:?}"));
        if self.bucket.objects.get(&name).is_some_and(|copy| copy.sha256 == object.sha256) {
            self.trash.originals.insert(name, object.sha256);
            return self.tally.reach(Reached::MovedToTheTrash);
        }
        let is_within_a_limit = self.was_written_after_the_last_look(by, key)
            || self.trash.spoiled.contains(&name)
            || self.oracle.damaged.contains(key)
            // The request has waited while the trash was emptied, or for its whole period.
            || entry.is_given_up();
        assert!(is_within_a_limit, "{key} is removed, and {name} is no whole copy of it");
    }
}
