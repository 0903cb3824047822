//! Which faults a seed has, and those that strike between calls. `serve` has those of a call.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::TimeDelta;
use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::bucket::is_trash;
use crate::ledger::WINDOW;
use crate::line::Call;
use crate::old_application::LEGACY_WRITTEN;
use crate::operation::Operation;
use crate::process::Role;
use crate::tally::{Fault, Reached};
use crate::world::{Random, Rival, World};

const MOST_SKEW: TimeDelta = TimeDelta::hours(3);

/// The chance of each fault, each time that it could strike. The default has none.
#[derive(Default)]
pub struct Weather(BTreeMap<Fault, f64>);

impl Weather {
    /// A seed has only some kinds, as all at once would let little get far enough to go wrong.
    pub fn choose(random: &mut Random) -> Self {
        let mut chances = BTreeMap::new();
        for &fault in Fault::ALL {
            let (share_of_seeds, chance) = match fault {
                Fault::ClonedDatabase => (0.2, 0.005),
                Fault::EmptyDatabase => (0.05, 0.005),
                Fault::RestoredBackup => (0.25, 0.01),
                Fault::Timeout | Fault::CallerLeaves | Fault::ClockJumpsAhead | Fault::ClockJumpsBack => {
                    (0.4, 0.004)
                }
                Fault::Crash | Fault::DatabaseRefuses | Fault::StatementAnswerLost => (0.5, 0.008),
                Fault::StoreRefuses | Fault::CutListing => (0.5, 0.03),
                Fault::SlowCall => (0.7, 0.04),
                Fault::CommitAnswerLost | Fault::PutAnswerLost | Fault::LatePut | Fault::StalledWriter => {
                    (0.5, 0.08)
                }
                Fault::DeleteAnswerLost | Fault::KeyDenied | Fault::ShortListing | Fault::StaleListing => {
                    (0.5, 0.15)
                }
                Fault::CopyRefused | Fault::CopyAnswerLost | Fault::LateCopy | Fault::ShortCopy => {
                    (0.5, 0.12)
                }
                Fault::RestoredFileVanishes => (0.7, 0.1),
                Fault::ShuffledListing => (0.5, 0.5),
                Fault::StalledRestore => (0.7, 0.3),
            };
            if random.random_bool(share_of_seeds) {
                chances.insert(fault, chance * random.random_range(0.5..2.0));
            }
        }
        Self(chances)
    }

    /// Leaves out the faults after which the old application may lose any file.
    pub fn keep_the_record_true(&mut self) {
        for fault in [Fault::ClockJumpsAhead, Fault::ClockJumpsBack, Fault::RestoredBackup] {
            self.0.remove(&fault);
        }
    }

    pub fn has_other_databases(&self) -> bool {
        [Fault::ClonedDatabase, Fault::EmptyDatabase, Fault::RestoredBackup]
            .iter()
            .any(|it| self.0.contains_key(it))
    }
}

impl World<'_> {
    pub fn strikes(&mut self, fault: Fault) -> bool {
        let strikes = self.is_due(fault);
        if strikes {
            self.tally.inject(fault);
            self.note(format_args!("  fault: {fault:?}"));
        }
        strikes
    }

    fn is_due(&mut self, fault: Fault) -> bool {
        self.weather.0.get(&fault).is_some_and(|chance| self.random.random_bool(*chance))
    }

    pub fn disturb(&mut self) {
        self.disturb_a_process();
        for (fault, sign) in [(Fault::ClockJumpsAhead, 1), (Fault::ClockJumpsBack, -1)] {
            if self.skew * sign < MOST_SKEW && self.strikes(fault) {
                let jump = TimeDelta::minutes(self.pick(&[2, 45, 170])) * sign;
                self.skew = (self.skew + jump).clamp(-MOST_SKEW, MOST_SKEW);
                self.evidence.clock_was_wrong = true;
                self.has_lagged |= self.now + self.skew < LEGACY_WRITTEN;
            }
        }
        if self.late_puts.len() + self.copies.late.len() > 0 && self.random.random_bool(0.02) {
            self.land_late_writes();
        }
        self.lose_a_restored_file();
        // A claim is a person's word on the databases as they were when it began.
        let operator = self.processes.get(&Role::Operator).and_then(|process| process.running.first());
        if !operator.is_some_and(|running| matches!(running.operation, Operation::Claim { .. })) {
            self.start_a_rival();
            self.back_up_or_restore();
        }
    }

    pub fn land_late_writes(&mut self) {
        for (key, bytes) in std::mem::take(&mut self.late_puts) {
            self.note(format_args!("  a late put lands"));
            self.bucket.put(&key, bytes, self.now);
        }
        for (order, bytes) in std::mem::take(&mut self.copies.late) {
            self.note(format_args!("  a late copy reaches {}", order.to));
            let _ = self.land(&order, bytes);
        }
    }

    fn lose_a_restored_file(&mut self) {
        let is_shown = |key: &&String| {
            self.oracle.ledger.selected().any(|(name, _)| name == *key)
                && self.bucket.objects.contains_key(*key)
        };
        let Some(key) = self.trash.restorable().map(|entry| &entry.key).find(is_shown).cloned() else {
            return;
        };
        if self.strikes(Fault::RestoredFileVanishes) {
            self.bucket.remove(&key);
            self.oracle.damaged.insert(key);
        }
    }

    /// Whether a call that was about to be served is held back instead.
    pub fn delay(&mut self, role: Role, index: usize) -> bool {
        if self.process(role).waiting[index].not_before > 0 {
            return false;
        }
        let is_about_to_commit =
            matches!(self.process(role).waiting[index].call.name(), ("GET", _) | (_, "append"));
        let may_stall =
            is_about_to_commit && matches!(role, Role::Server(_)) && self.has_room(Role::Reconciler(0));
        let is_stalled = may_stall && self.has_time_for(WINDOW) && self.strikes(Fault::StalledWriter);
        let is_restoring = match self.process(role).waiting[index].call.name() {
            ("COPY TO", key) => !is_trash(key),
            (_, statement) => statement.contains("SET restore_began_at"),
        };
        let is_raced = is_restoring && self.has_room(Role::Sweeper) && self.strikes(Fault::StalledRestore);
        if !is_stalled && !is_raced && !self.strikes(Fault::SlowCall) {
            return false;
        }
        self.process(role).waiting[index].not_before = self.step + self.random.random_range(10..200);
        if is_raced {
            self.begin(Role::Sweeper, Operation::EmptyTrash { run: None });
        }
        if is_stalled {
            self.now += WINDOW;
            self.begin(
                Role::Reconciler(0),
                Operation::Reconcile { allow_unknown: Some(100), reports: false },
            );
        }
        true
    }

    fn disturb_a_process(&mut self) {
        let busy = self.processes.iter().filter(|(_, process)| !process.running.is_empty());
        let Some(role) = busy.map(|(role, _)| *role).choose(&mut self.random) else { return };
        if self.strikes(Fault::Crash) {
            self.processes.remove(&role);
        } else if self.strikes(Fault::CallerLeaves) {
            self.process(role).running[0].task.abort();
            self.process(role).settle();
        } else if self.strikes(Fault::Timeout) {
            self.process(role).advance_timers(Duration::from_secs(90));
            self.process(role).settle();
        } else {
            return;
        }
        self.note(format_args!("  in {role:?}"));
        self.collect();
    }

    fn start_a_rival(&mut self) {
        // Before the first mark, neither database is the wrong one.
        if self.rival != Rival::NotYet || !self.bucket.has_a_mark() {
            return;
        }
        let rows = if self.strikes(Fault::ClonedDatabase) {
            self.sites.original.dump()
        } else if self.strikes(Fault::EmptyDatabase) {
            self.sites.rival.pristine.clone()
        } else {
            return;
        };
        self.sites.rival.restore(&rows);
        self.rival = Rival::Running;
    }

    fn back_up_or_restore(&mut self) {
        if self.oracle.was_restored {
            return;
        }
        if self.backup.is_none() {
            if self.is_due(Fault::RestoredBackup) {
                self.note(format_args!("  a backup is taken"));
                self.backup = Some((self.sites.original.dump(), self.oracle.ledger.clone()));
            }
        } else if self.strikes(Fault::RestoredBackup) {
            self.restore();
        }
    }

    fn restore(&mut self) {
        self.check_removal_records();
        self.runs.clear();
        self.trash.purged_by.clear();
        self.last_lost_run = self.sites.original.query::<(i64,)>("SELECT count(*) FROM runs", "")[0].0;
        let (rows, ledger) = self.backup.take().unwrap();
        let loses_events = ledger.position < self.oracle.ledger.position;
        self.sites.original.restore(&rows);
        self.oracle.restore(ledger);
        self.read_the_queue();
        if loses_events && !self.oracle.is_behind {
            self.tally.reach(Reached::BackupNewerThanSeal);
        }
        // Either the processes are restarted, or only their connections break.
        if self.random.random_bool(0.3) {
            self.processes.retain(|role, _| *role == Role::Rival);
        }
        for (_, process) in self.processes.iter_mut().filter(|(role, _)| **role != Role::Rival) {
            process.waiting.retain(|waiting| !matches!(waiting.call, Call::Sql(..)));
            process.settle();
        }
    }
}
