//! What an operation was told must be what happened.

use std::collections::BTreeMap;
use std::sync::Arc;

use blobtend::{Error, Kind, Outcome, Pointer, Refusal, Result, Run, Stopped, Unproved};
use blobtend_domain::Digest;
use blobtend_testkit::png;

use crate::exports::Flaw;
use crate::ledger::Key;
use crate::operation::{Answer, Expects, Operation, Progress, Target};
use crate::process::{Heard, Role};
use crate::tally::Reached;
use crate::world::World;

/// How things stood when an operation began.
pub struct Expectation {
    pub progress: Arc<Progress>,
    position: u64,
    was_restored: bool,
    /// For an erase: its owner's uploads that had begun.
    overtakes: Vec<Arc<Progress>>,
    /// For an erase: the images that its owner had uploaded.
    takes: Vec<String>,
    /// With their owners.
    pub erased_copies: BTreeMap<String, String>,
}

impl World<'_> {
    pub fn expect(&self, operation: &Operation) -> Expectation {
        let (ledger, mut overtakes, mut takes) = (&self.oracle.ledger, Vec::new(), Vec::new());
        if let Operation::Erase { owner } = operation {
            let running =
                self.processes.iter().filter(|it| *it.0 != Role::Rival).flat_map(|it| &it.1.running);
            let owners =
                running.filter(|it| it.operation.target().is_some_and(|it| it.place.0 == owner.as_str()));
            overtakes.extend(owners.map(|it| it.expectation.progress.clone()));
            overtakes.retain(|progress| progress.has_begun.get().is_some());
            let uploads =
                ledger.keys.iter().filter(|(_, key)| key.owner == owner.as_str() && sha256(key).is_some());
            takes.extend(uploads.map(|(name, _)| name.clone()));
        }
        let (position, was_restored) = (ledger.position, self.oracle.was_restored);
        Expectation {
            progress: Arc::default(),
            position,
            was_restored,
            overtakes,
            takes,
            erased_copies: self.trash.erased(),
        }
    }

    pub fn check_answer(
        &mut self,
        role: Role,
        operation: &Operation,
        then: &Expectation,
        answer: &Result<Answer>,
    ) {
        self.count_answer(operation, answer);
        if answer.is_ok() {
            self.is_claimed |= matches!(operation, Operation::Claim { .. });
            operation.table().into_iter().for_each(|table| self.note_an_import(table));
        }
        // Its answer may be about another log.
        if role == Role::Rival || then.was_restored != self.oracle.was_restored {
            return;
        }
        let sent: Vec<_> = operation.images().iter().map(|image| Digest::of(png(*image))).collect();
        let is_sent = |key: &Key| key.has_won && sha256(key).is_some_and(|it| sent.contains(&it));
        let won: Vec<_> =
            self.oracle.ledger.keys.iter().filter(|it| is_sent(it.1)).map(|it| it.0.clone()).collect();
        assert!(won.len() <= 1, "one upload was selected under several keys: {won:?}");

        let heard = Some(self.processes[&role].heard.clone()).filter(|_| role.only_cleans());
        match answer {
            Ok(Answer::Pointer(pointer)) => self.check_pointer(operation, then, pointer, won.first()),
            Ok(Answer::Twice(pointer, again)) => {
                assert_eq!(pointer, again, "one upload had two answers");
                self.check_pointer(operation, then, pointer, won.first());
            }
            Ok(Answer::Run(run, _)) => {
                self.check_restored(role, run.counts.restored);
                self.check_run(run, then, heard);
            }
            Ok(Answer::Undone { restored, .. }) => self.check_restored(role, *restored),
            Ok(Answer::Receipt { is_complete }) => {
                if let (true, Operation::Receipt { owner }) = (is_complete, operation) {
                    self.check_complete_receipt(owner.as_str(), &then.erased_copies);
                }
            }
            Err(Error::Refused(Refusal::Conflict { .. } | Refusal::Erased)) => {
                assert!(won.is_empty(), "{operation:?} was told that it lost, and won");
            }
            Err(error) => self.runs.extend(error.run().cloned()),
            Ok(Answer::Moved(_) | Answer::Done) => {}
        }
    }

    fn check_pointer(
        &self,
        operation: &Operation,
        then: &Expectation,
        pointer: &Pointer,
        won: Option<&String>,
    ) {
        let (Target { place, expects }, revision) = (operation.target().unwrap(), pointer.revision.0);
        let logged = revision.checked_sub(1).map(|n| self.oracle.ledger.slots[place][n as usize].clone());
        let (key, position) = logged.unwrap_or_default();
        assert_eq!(pointer.key.as_ref().map(ToString::to_string), key, "the log lacks what was acknowledged");
        let wanted = match operation {
            Operation::Select { key, .. } => Some(key.to_string()),
            Operation::Clear { .. } => None,
            _ => Some(won.expect("an acknowledged upload's bytes were never selected").clone()),
        };
        assert_eq!(key, wanted, "{operation:?} was answered with another image");
        if let Expects::Revision(expected) = *expects {
            let changed_nothing = won.is_none() && revision == expected;
            assert!(revision == expected + 1 || changed_nothing, "{operation:?} won revision {revision}");
        }
        let erased_by = then.progress.erased_by.get();
        assert!(erased_by.is_none_or(|erase| position <= *erase), "{operation:?} outlived an erase");
    }

    fn check_run(&mut self, run: &Run, then: &Expectation, heard: Option<Heard>) {
        let (counts, oracle) = (&run.counts, &mut self.oracle);
        let overwritten = self.application.files.values().filter(|file| file.was_overwritten).count();
        let damaged = oracle.damaged.len() as u64;
        assert!(
            counts.drifted == 0 && counts.changed <= overwritten as u64 + damaged,
            "a false alarm: {run:?}"
        );
        assert!(counts.missing <= damaged || oracle.was_restored, "a false alarm: {run:?}");
        if let Some(Heard { confirmed, found_gone, failed, unreadable, purged_bytes, .. }) = heard {
            self.trash.purged_by.insert(run.id, purged_bytes);
            assert!(
                counts.removed <= confirmed + found_gone,
                "the store confirmed only {confirmed}: {run:?}"
            );
            assert!(
                (failed..=failed + unreadable).contains(&counts.failed),
                "the store failed another number of keys: {run:?}"
            );
        }
        if !matches!(run.kind, Kind::Erase | Kind::Purge) {
            oracle.cleaned_at(then.position);
        }
        for upload in &then.overtakes {
            upload.erased_by.get_or_init(|| oracle.ledger.position);
        }
        for key in &then.takes {
            assert!(oracle.ledger.deleted_at(key).is_some(), "an erase spared {key}");
            let is_there = self.bucket.objects.contains_key(key);
            assert!(run.outcome != Outcome::Done || !is_there, "an erase is done, and {key} is still there");
        }
        self.runs.push(run.clone());
    }

    fn count_answer(&mut self, operation: &Operation, answer: &Result<Answer>) {
        if let Ok(Answer::Run(run, _)) = answer {
            for (count, reached) in [
                (run.counts.awaiting_import, Reached::ImportAwaited),
                (run.counts.derived, Reached::DerivedFileKept),
                (run.counts.restored, Reached::HealedByARun),
            ] {
                if count > 0 {
                    self.tally.reach(reached);
                }
            }
        }
        if let Ok(Answer::Undone { restored, others }) = answer {
            self.count_undoing(operation, *restored, *others);
        }
        let reached = match (answer, operation) {
            (Ok(_), Operation::Import { table }) if let Some(flaw) = table.flaw => match flaw {
                Flaw::Stale => Reached::StaleTableImported,
                Flaw::CutShort => Reached::CutTableImported,
                Flaw::Foreign => Reached::ForeignTableImported,
            },
            (Ok(Answer::Moved(0)), _) => return,
            (Ok(Answer::Run(run, _)), Operation::Retire) if run.counts.removed == 0 => return,
            (Ok(_), Operation::Upload { .. } | Operation::RepeatedUpload { .. }) => Reached::Uploaded,
            (Ok(_), Operation::DirectUpload { completes: true, .. }) => Reached::UploadedDirectly,
            (Ok(_), Operation::Select { .. }) => Reached::Reselected,
            (Ok(_), Operation::Clear { .. }) => Reached::Cleared,
            (Ok(_), Operation::Erase { .. }) => Reached::Erased,
            (Ok(_), Operation::Backfill) => Reached::Backfilled,
            (Ok(_), Operation::Retire) => Reached::Retired,
            (Ok(_), Operation::Claim { .. }) => Reached::Claimed,
            (Ok(_), Operation::Sweep) => Reached::Swept,
            (Ok(_), Operation::Reconcile { .. }) => Reached::Reconciled,
            (Err(Error::Refused(Refusal::Conflict { .. })), _) => Reached::Conflict,
            (Err(Error::Refused(Refusal::Erased)), _) => Reached::LostToErase,
            (Err(Error::Overtaken(_)), _) => Reached::StoppedByFence,
            (Err(Error::Stopped(Stopped { cause: blobtend_reconciler::Error::Unproved(why), .. })), _) => {
                match why {
                    Unproved::UnknownMark { .. } => Reached::RefusedForMark,
                    Unproved::Behind { .. } | Unproved::UnknownRun { .. } => Reached::RefusedForSeal,
                    Unproved::Unclaimed(_) => Reached::RefusedAsUnclaimed,
                    _ => return,
                }
            }
            _ => return,
        };
        self.tally.reach(reached);
    }
}

/// Present if blobtend stored it.
fn sha256(key: &Key) -> Option<Digest> {
    key.verified.as_ref()?.sha256()
}
