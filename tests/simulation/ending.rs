//! Once faults stop, every orphan goes or is reported, and the reports add up to what happened.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use blobtend::object_store::ObjectStoreExt;
use blobtend::object_store::memory::InMemory;
use blobtend::{Blobtend, ErrorKind, Outcome, Result, Run, VerifyOptions};
use chrono::TimeDelta;
use serde_json::Value;

use crate::bucket::PREFIX;
use crate::ledger::{State, WINDOW};
use crate::old_application::{is_foreign, original_of};
use crate::operation::{Answer, Operation};
use crate::process::Role;
use crate::site::STORE;
use crate::tally::Reached;
use crate::trash::Entry;
use crate::world::{Rival, START, World};

const CLEANER: Role = Role::Reconciler(0);

impl World<'_> {
    pub fn converge(&mut self) {
        self.note(format_args!("faults stop"));
        self.stop_rival();
        self.processes.retain(|role, _| *role == CLEANER);
        self.land_late_writes();
        // Past every window and back-off, by either clock.
        (self.now, self.skew) = (START + TimeDelta::days(2), TimeDelta::zero());

        let run = self.clean_up(None).unwrap_or_else(|error| {
            let has_a_reason =
                self.rival == Rival::Stopped || self.oracle.was_restored || self.lacks_a_claim();
            assert!(error.kind() == ErrorKind::Unproved && has_a_reason, "cleanup does not recover: {error}");
            let claim = self.claim(false, false);
            self.complete(Role::Operator, claim).unwrap();
            self.clean_up(None).unwrap()
        });
        if run.counts.retained + run.counts.held + run.counts.retrying + run.counts.parked > 0 {
            self.do_as_advised(&run);
        }
        for owner in self.oracle.erased.clone() {
            self.complete(CLEANER, Operation::Receipt { owner: owner.parse().unwrap() }).unwrap();
        }
        self.check_removal_records();
        self.audit();
    }

    fn lacks_a_claim(&mut self) -> bool {
        let claims = self.sites.original.query::<()>("SELECT 1 FROM marks WHERE claimed_at IS NOT NULL", "");
        self.application.exists() && claims.is_empty()
    }

    /// After a person has done what a run asks for, only names that came back are left over.
    fn do_as_advised(&mut self, run: &Run) {
        let is_stuck = run.counts.held + run.counts.retrying + run.counts.parked > 0;
        assert!(run.outcome == Outcome::Attention || !is_stuck, "nobody is told of {run:?}");
        self.denied.clear();
        self.complete(CLEANER, Operation::RetryQueue).unwrap();
        if run.counts.held > 0 {
            self.tally.reach(Reached::OrphanHeld);
        }
        if run.counts.held + run.counts.retained > 0 {
            let claim = self.claim(true, false);
            self.complete(Role::Operator, claim).unwrap();
            // The last table may have replaced some images.
            self.now += WINDOW * 2;
        }
        // A thumbnail is an orphan from the run after its original's last.
        let counts = self.clean_up(Some(run.counts.held + run.counts.derived)).unwrap().counts;
        assert_eq!([counts.retained, counts.failed, counts.retrying, counts.parked], [0; 4]);
        let mut may_be_held = self.bucket.images().filter(|name| self.has_come_back(name)).count() as u64;
        if run.counts.held + run.counts.retained == 0 {
            may_be_held += run.counts.derived;
        }
        assert!(counts.held <= may_be_held, "{} are still held", counts.held);
    }

    /// It is in the store again after a removal, and someone may have a use for it.
    fn has_come_back(&self, name: &str) -> bool {
        let was_shown =
            self.oracle.ledger.keys.get(name).is_some_and(|key| key.slot.is_some() && !key.is_erased);
        self.bucket.was_ever_removed(name) && (is_foreign(name) || was_shown)
    }

    /// A reconcile with nothing beside it, whose every figure can be known.
    fn clean_up(&mut self, allow_unknown: Option<u64>) -> Result<Run> {
        let listed = self.bucket.images().count() as u64;
        let Answer::Run(run, report) =
            self.complete(CLEANER, Operation::Reconcile { allow_unknown, reports: true })?
        else {
            unreachable!()
        };
        assert!(!self.oracle.forbids_cleaning(), "a run went ahead without ownership");
        if run.counts.restored > 0 {
            // Its listing is from before it healed them.
            return self.clean_up(allow_unknown);
        }
        self.check_what_the_trash_holds(run.counts.stray_trash, run.counts.unpurged);
        let selected = self.oracle.ledger.selected().filter(|(name, _)| name.starts_with(PREFIX));
        let (live, missing): (Vec<_>, Vec<_>) =
            selected.partition(|(name, _)| self.bucket.objects.contains_key(*name));
        let (counts, heard) = (&run.counts, &self.processes[&CLEANER].heard);
        let removed = counts.removed.clamp(heard.confirmed, heard.confirmed + heard.found_gone);
        assert_eq!(
            [counts.listed, counts.live + counts.changed, counts.missing, counts.retained, counts.removed],
            [
                listed,
                live.len() as u64 + run.counts.derived,
                missing.len() as u64,
                run.counts.awaiting_import,
                removed
            ],
            "listed, live, missing, retained and removed are not what happened"
        );
        let judged = counts.live + counts.changed + counts.retained + counts.orphans + counts.foreign;
        // A queued key may lie outside the prefix. After a restore, or if it was damaged, an orphan may be gone already.
        let ledger = &self.oracle.ledger;
        let outside =
            ledger.keys.keys().filter(|it| !it.starts_with(PREFIX) && ledger.deleted_at(it).is_some());
        let most = if self.oracle.was_restored {
            u64::MAX
        } else {
            listed + (outside.count() + self.oracle.damaged.len()) as u64
        };
        assert!((listed..=most).contains(&judged), "the counts do not add up");
        self.check_leftovers(&run, &report);
        Ok(*run)
    }

    fn check_leftovers(&mut self, run: &Run, report: &str) {
        let lines = report.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let lines: BTreeMap<_, _> =
            lines.map(|line| (line["key"].as_str().unwrap().to_owned(), line)).collect();
        let protected: BTreeSet<(String,)> =
            self.sites.original.query("SELECT key FROM protections", "").into_iter().collect();
        let state = |name: &String| self.oracle.ledger.keys.get(name).map(|key| key.state);
        for name in self.bucket.images().filter(|name| state(name) != Some(State::Selected)) {
            let Some(line) = lines.get(name) else {
                let is_known = |key: &str| {
                    self.oracle.ledger.keys.contains_key(key) || protected.contains(&(key.to_owned(),))
                };
                assert!(original_of(name).is_some_and(is_known), "{name} is neither removed nor reported");
                continue;
            };
            let is_explained = match line["verdict"].as_str().unwrap() {
                "foreign" => {
                    protected.contains(&(name.clone(),)) || is_foreign(name) && state(name).is_none()
                }
                "retained" => self.oracle.ledger.was_dropped_by_an_import(name),
                "held" if line["reason"].as_str().unwrap().contains("after its removal") => {
                    self.tally.reach(Reached::ReturnedNameHeld);
                    self.bucket.was_ever_removed(name)
                }
                "held" => state(name).is_none() || is_foreign(name) || self.trash.has_spared(name),
                "orphan" => line["error"].is_string() && line["removed_at"].is_null(),
                _ => false,
            };
            assert!(is_explained, "{name} is still there, for no good reason: {line}");
        }
        let may_look_new = |name: &str| is_foreign(name) || self.has_lagged && !name.starts_with(PREFIX);
        let is_held = |name: &str| lines.get(name).is_some_and(|line| line["verdict"] == "held");
        let is_left = |name: &&String| {
            self.oracle.ledger.deleted_at(name).is_some() && !may_look_new(name) && !is_held(name)
        };
        let left = self
            .bucket
            .objects
            .keys()
            .filter(is_left)
            .filter(|name| !protected.contains(&((*name).clone(),)));
        assert!(left.count() as u64 <= run.counts.retrying + run.counts.parked, "a deleted key is forgotten");
    }

    /// No removal is recorded that the store did not confirm, and each counts for one run.
    pub fn check_removal_records(&mut self) {
        let is_removed = |entry: &Entry| matches!(entry.answer.as_deref(), Some("removed" | "absent"));
        let records: Vec<_> = self.trash.entries.iter().filter(|(_, entry)| is_removed(entry)).collect();
        let was_there = |entry: &Entry| entry.answer.as_deref() == Some("removed");
        for ((key, _), _) in &records {
            // A look is enough to find that a file for the trash is gone.
            let is_claimed = |entry: &Entry| entry.key == *key && (was_there(entry) || entry.copy.is_none());
            let recorded = records.iter().filter(|(_, entry)| is_claimed(entry)).count() as u64;
            let confirmed = self.oracle.confirmed.get(key).copied().unwrap_or_default();
            assert!(
                recorded <= confirmed,
                "{key} was removed {confirmed} times, and the queue says {recorded}"
            );
        }
        for run in self.runs.iter().filter(|run| run.id > self.last_lost_run) {
            let own = records.iter().copied().filter(|(_, entry)| entry.ended_by == Some(run.id));
            let (moved, gone): (Vec<_>, Vec<_>) = own.partition(|(id, _)| self.trash.moved.contains(*id));
            let trashed: u64 = moved.iter().map(|(_, entry)| entry.size).sum();
            let freed: u64 =
                gone.iter().filter(|(_, entry)| was_there(entry)).map(|(_, entry)| entry.size).sum();
            let said_freed = run.counts.bytes_freed + run.counts.bytes_unverified;
            let purged = match self.trash.purged_by.get(&run.id) {
                Some(purged) => *purged,
                None if run.counts.purged == 0 => 0,
                None => said_freed.saturating_sub(freed).min(self.trash.purged_bytes),
            };
            let recorded = [(moved.len() + gone.len()) as u64, moved.len() as u64, trashed, freed + purged];
            let reported = [run.counts.removed, run.counts.trashed, run.counts.bytes_trashed, said_freed];
            // A run that stopped may not have heard that its last record was kept.
            let is_true = if Outcome::FINISHED.contains(&run.outcome) {
                reported == recorded
            } else {
                reported.iter().zip(&recorded).all(|(reported, recorded)| reported <= recorded)
            };
            assert!(is_true, "the queue has {recorded:?} keys and bytes for {run:?}");
        }
    }

    /// It reads on threads and a connection of its own, so it runs outside the schedule.
    fn audit(&mut self) {
        let store = Arc::new(InMemory::new());
        let settings = self.sites.original.settings().with_object_store(STORE, store.clone()).unwrap();
        let audit = self.sites.runtime.block_on(async {
            for (key, object) in &self.bucket.objects {
                store.put(&key.as_str().into(), object.bytes.clone().into()).await.unwrap();
            }
            let blobtend = Blobtend::open_existing(settings).await.unwrap();
            let audit = blobtend.verify(VerifyOptions::default()).await.unwrap();
            blobtend.close().await;
            audit
        });
        assert_eq!(audit.findings, [], "the audit fails");
        assert_eq!(audit.vouched_up_to, self.oracle.ledger.position, "the last run did not seal the log");
    }
}
