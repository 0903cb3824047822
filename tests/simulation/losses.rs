//! No file that the old application uses is removed, outside the limits that the manual states.
//!
//! One limit needs no excuse here, as the operator keeps to it: the application stops, and its last
//! table is imported, before an exclusive claim.

use std::collections::BTreeMap;

use blobtend::Time;

use crate::exports::Export;
use crate::ledger::{Mover, WINDOW};
use crate::old_application::{Table, original_of, users_of};
use crate::operation::Operation;
use crate::process::Role;
use crate::tally::Reached;
use crate::world::World;

/// What blobtend has been able to learn of the application.
#[derive(Default)]
pub struct Evidence {
    /// Each table that had a row for every imported pointer, and the latest time that it spoke for.
    complete_tables: BTreeMap<Table, Time>,
    /// The latest export that named a key, among those imported before the key was deleted.
    last_named: BTreeMap<String, Time>,
    /// The latest such export in which two rows named it.
    shared: BTreeMap<String, Time>,
    /// When each process last looked at a deleted key.
    looks: BTreeMap<(Role, String), Time>,
    pub clock_was_wrong: bool,
}

#[derive(Debug)]
enum Limit {
    /// The one clock was wrong, or the database was restored.
    FalseRecord,
    /// This store has no conditional removal.
    WrittenAfterTheLastLook,
    /// The removal was called off, or ended by another run, while this request was on its way.
    OvertakenAfterTheLastCheck,
    /// A command has replaced or erased it, and the application was not told.
    GivenUpByACommand,
    /// A complete table did not name it, a whole window after the last sign of its use. So the
    /// application has gone back to it since, or the table lacked only rows that were never imported.
    AbsentFromACompleteTable,
    /// One of the others has cost its original.
    ThumbnailOfALostFile,
}

impl World<'_> {
    /// A process has asked the store to remove this key.
    pub fn check_loss(&mut self, by: Role, key: &str) {
        if !self.application.files.contains_key(key) || !self.bucket.objects.contains_key(key) {
            return;
        }
        if users_of(key, &self.application.table) == 0 {
            return self.tally.reach(Reached::UnusedFileRemoved);
        }
        let Some(limit) = self.limit_that_covers(by, key) else {
            panic!("{key} is removed, and the application uses it: {:?}", self.application.table);
        };
        self.note(format_args!("  the application loses it: {limit:?}"));
        self.tally.reach(Reached::FileLostWithinALimit);
    }

    fn limit_that_covers(&self, by: Role, key: &str) -> Option<Limit> {
        let evidence = &self.evidence;
        if evidence.clock_was_wrong || self.oracle.was_restored {
            Some(Limit::FalseRecord)
        } else if self.was_written_after_the_last_look(by, key) {
            Some(Limit::WrittenAfterTheLastLook)
        } else if self.is_overtaken(by, key) {
            Some(Limit::OvertakenAfterTheLastCheck)
        } else if self.is_known_to_be_shared(key) {
            None
        } else if self.was_given_up(key) {
            Some(Limit::GivenUpByACommand)
        } else if self.has_lost_its_original(by, key) {
            Some(Limit::ThumbnailOfALostFile)
        } else {
            self.was_absent_for_a_window(key).then_some(Limit::AbsentFromACompleteTable)
        }
    }

    pub fn was_written_after_the_last_look(&self, by: Role, key: &str) -> bool {
        let (file, looked) =
            (self.application.files.get(key), self.evidence.looks.get(&(by, key.to_owned())));
        file.zip(looked).is_some_and(|(file, looked)| *looked <= file.written)
    }

    /// That ends with a complete table, a window later, in which it is not.
    fn is_known_to_be_shared(&self, name: &str) -> bool {
        let Some(since) = self.evidence.shared.get(name) else { return false };
        let mut tables = self.evidence.complete_tables.iter();
        !tables.any(|(rows, time)| *since + WINDOW <= *time && users_of(name, rows) < 2)
    }

    fn was_given_up(&self, name: &str) -> bool {
        let Some(key) = self.oracle.ledger.keys.get(name) else { return false };
        let replaced = key.superseded.filter(|(by, _)| *by == Mover::Command).map(|(_, at)| at);
        // A command speaks for the bytes that were there before it, and an erase for those imported.
        let speaks_until = if key.is_erased { key.selected_at } else { replaced };
        speaks_until.is_some_and(|until| {
            self.application.files[name].written <= until || self.application.has_stopped
        })
    }

    fn was_absent_for_a_window(&self, name: &str) -> bool {
        let superseded = self.oracle.ledger.keys.get(name).and_then(|key| key.superseded).map(|(_, at)| at);
        let signs = [superseded, self.evidence.last_named.get(name).copied()].into_iter().flatten();
        let last_sign = signs.fold(self.application.files[name].written, Time::max);
        let mut tables = self.evidence.complete_tables.iter();
        tables.any(|(rows, time)| last_sign + WINDOW <= *time && users_of(name, rows) == 0)
    }

    fn has_lost_its_original(&self, by: Role, name: &str) -> bool {
        original_of(name).is_some_and(|original| {
            let is_deleted = self.oracle.ledger.deleted_at(original).is_some();
            !self.bucket.objects.contains_key(original)
                || is_deleted && self.limit_that_covers(by, original).is_some()
        })
    }

    pub fn note_a_look(&mut self, by: Role, key: &str) {
        if self.oracle.ledger.deleted_at(key).is_some() {
            let looked = self.evidence.looks.entry((by, key.to_owned())).or_insert(self.now);
            // A server's later look may belong to another of its operations.
            if by.operations_at_once() == 1 {
                *looked = self.now;
            }
        }
    }

    /// A look by an earlier operation is not the last look of this one.
    pub fn forget_looks(&mut self, role: Role) {
        if self.processes.get(&role).is_none_or(|process| process.running.is_empty()) {
            self.evidence.looks.retain(|(by, _), _| *by != role);
        }
    }

    /// Called after each of a process's statements, as any of them may be the one that vouches.
    pub fn note_what_is_vouched_for(&mut self, by: Role) {
        let ledger = &self.oracle.ledger;
        for operation in self.processes[&by].running.iter().map(|running| &running.operation) {
            // A process's stopwatch misses the time that passes here, so its table seems that much newer.
            if let Some(Export { rows, age, .. }) = operation.table()
                && ledger.imported_owners().all(|owner| rows.contains_key(owner))
            {
                let time = self.evidence.complete_tables.entry(rows.clone()).or_insert(Time::MIN_UTC);
                *time = (self.now - *age).max(*time);
            }
            // Before any import, a claim says that there is no table.
            if matches!(operation, Operation::Claim { .. }) && !ledger.has_imported {
                self.evidence.complete_tables.insert(Table::new(), self.now);
            }
        }
    }

    pub fn note_an_import(&mut self, export: &Export) {
        for key in export.rows.values().filter(|key| self.oracle.ledger.deleted_at(key).is_none()) {
            let named = self.evidence.last_named.entry(key.clone()).or_insert(export.taken);
            *named = export.taken.max(*named);
            if users_of(key, &export.rows) > 1 {
                self.evidence.shared.insert(key.clone(), *named);
            }
        }
    }
}
