//! What an operator does to take things back, and what that may put in the log.

use blobtend::Event;
use blobtend_domain::Reason;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use crate::ledger::WINDOW;
use crate::operation::Operation;
use crate::process::Role;
use crate::tally::Reached;
use crate::trash::Entry;
use crate::workload::OWNERS;
use crate::world::World;

impl World<'_> {
    /// It takes two imports and a run to trash an imported file, which few seeds would get to otherwise.
    pub fn fill_the_trash(&mut self) {
        for _ in 0..6 {
            self.let_the_application_act();
        }
        for pause in [WINDOW / 60, WINDOW + WINDOW / 60] {
            self.now += pause;
            let table = self.export();
            self.complete(Role::Operator, Operation::Import { table }).unwrap();
        }
        if self.random.random_bool(0.2) {
            return;
        }
        let reconcile = Operation::Reconcile { allow_unknown: Some(100), reports: false };
        self.complete(Role::Reconciler(0), reconcile).unwrap();
        // So that some files are in their second life when the faults begin.
        let undoing = match (self.random.random_range(0..5), self.oracle.ledger.commits.first().copied()) {
            (0, Some(position)) => Operation::Revert { position, owner: None },
            (1, _) if self.go_back_to_a_trashed_file().is_some() => {
                Operation::Import { table: self.export() }
            }
            _ => return,
        };
        self.complete(Role::Operator, undoing).unwrap();
    }

    pub fn choose_an_undoing(&mut self) -> Option<(Role, Operation)> {
        let even_gone = self.random.random_bool(0.3);
        let is_wanted = |entry: &&Entry| {
            if even_gone { entry.copy.is_some() } else { entry.to_trash && !entry.is_given_up() }
        };
        let entries = self.trash.entries.values().filter(is_wanted);
        let entries = entries.cloned().sample(&mut self.random, 2);
        let run = entries.first().and_then(|entry| entry.ended_by);
        let restorer = self.pick(&[Role::Operator, Role::Reconciler(1)]);
        Some(match self.random.random_range(0..14) {
            0..3 if !entries.is_empty() => {
                (restorer, Operation::Restore { keys: entries.into_iter().map(|entry| entry.key).collect() })
            }
            3..6 => (restorer, Operation::RestoreRun { run: run? }),
            6 if !entries.is_empty() => {
                (Role::Sweeper, Operation::EmptyTrash { run: run.filter(|_| self.random.random()) })
            }
            7 => {
                let owner = self.oracle.erased.iter().choose(&mut self.random)?.parse().unwrap();
                (Role::Server(0), Operation::Receipt { owner })
            }
            8..10 if self.has_room(Role::Operator) => {
                self.go_back_to_a_trashed_file()?;
                (Role::Operator, Operation::Import { table: self.export() })
            }
            10 => {
                let owner = entries.first().filter(|entry| OWNERS.contains(&entry.owner.as_str()))?;
                (Role::Server(1), Operation::Erase { owner: owner.owner.parse().unwrap() })
            }
            _ => {
                // The first commit shows the images that have had time to reach the trash.
                let commits = &self.oracle.ledger.commits;
                let is_to_the_first = self.random.random();
                let position =
                    *if is_to_the_first { commits.first() } else { commits.choose(&mut self.random) }?;
                let owner = self.random.random_bool(0.3).then(|| self.pick(&OWNERS).parse().unwrap());
                (Role::Operator, Operation::Revert { position, owner })
            }
        })
    }

    /// Called for each event that a process has just appended.
    pub fn check_undoing(&mut self, by: Role, owner: &str, event: &Event) {
        let ledger = &self.oracle.ledger;
        match event {
            Event::Uploaded { key, .. } if ledger.keys[key.as_str()].lives > 1 => {
                // Its commit may outlive a caller that has left.
                assert_eq!(by, Role::Operator, "neither an import nor a revert gives {key} another life");
                self.tally.reach(Reached::SecondLife);
                // An import believes its listing. The next run heals the file, or reports it as missing.
                if self.processes[&by].heard.had_a_stale_listing
                    && !self.bucket.objects.contains_key(key.as_str())
                {
                    self.oracle.damaged.insert(key.to_string());
                }
            }
            Event::Deleted { reason: Reason::Overwritten, .. } => {
                self.tally.reach(Reached::OverwrittenImportRecorded)
            }
            Event::Selected { key, slot, reverted: true, .. } if !self.oracle.was_restored => {
                let running = self.processes[&by].running.first().map(|it| &it.operation);
                let Some(&Operation::Revert { position, .. }) = running else { return };
                let revisions = &ledger.slots[&(owner.to_owned(), slot.to_string())];
                let shown = revisions.iter().rfind(|(_, at)| *at <= position).and_then(|it| it.0.as_deref());
                assert_eq!(shown, Some(key.as_str()), "a revert to {position} selects another image");
                assert!(
                    ledger.erased_at.get(owner).is_none_or(|at| *at <= position),
                    "a revert undoes an erase"
                );
            }
            _ => {}
        }
    }

    pub fn count_undoing(&mut self, operation: &Operation, restored: u64, others: u64) {
        let reached = match operation {
            Operation::Restore { .. } => [Reached::RestoredByKey, Reached::RestoreFailed],
            Operation::RestoreRun { .. } => [Reached::RestoredByRun, Reached::RestoreFailed],
            Operation::Revert { .. } => [Reached::RevertedFromTheTrash, Reached::Reverted],
            _ => [Reached::HealedByAnImport, Reached::Imported],
        };
        for (reached, _) in reached.into_iter().zip([restored, others]).filter(|(_, count)| *count > 0) {
            self.tally.reach(reached);
        }
    }
}
