//! Everything that there is in one seed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Arguments;

use blobtend::{Result, Run, Time};
use blobtend_domain::RunId;
use bytes::Bytes;
use chrono::TimeDelta;
use futures::FutureExt;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::bucket::Bucket;
use crate::copies::Copies;
use crate::faults::Weather;
use crate::ledger::Ledger;
use crate::losses::Evidence;
use crate::old_application::Application;
use crate::operation::{Answer, Operation};
use crate::oracle::Oracle;
use crate::process::{Process, Role, Running};
use crate::site::{Rows, Sites};
use crate::tally::Tally;
use crate::trash::Trash;

/// Named, so that a seed means the same under another version of `rand`.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

pub const START: Time = Time::from_timestamp(1_900_000_000, 0).unwrap();

#[derive(PartialEq)]
pub enum Trace {
    Off,
    Printed,
    Kept(Vec<String>),
}

pub struct World<'a> {
    pub random: Random,
    pub weather: Weather,
    pub step: u64,
    /// The true time, which is also the store's.
    pub now: Time,
    /// How far the databases' clock is ahead of it.
    pub skew: TimeDelta,
    /// It has shown a time before the legacy files were written, which makes them look new.
    pub has_lagged: bool,
    pub sites: &'a mut Sites,
    pub backup: Option<(Rows, Ledger)>,
    pub bucket: Bucket,
    pub denied: BTreeSet<String>,
    pub late_puts: Vec<(String, Bytes)>,
    pub copies: Copies,
    pub trash: Trash,
    pub processes: BTreeMap<Role, Process>,
    pub rival: Rival,
    pub application: Application,
    pub evidence: Evidence,
    /// A person has claimed the prefix.
    pub is_claimed: bool,
    pub has_legacy: bool,
    pub oracle: Oracle,
    /// The runs that were reported on the present log.
    pub runs: Vec<Run>,
    /// A run from before a restore may go on under any number up to this.
    pub last_lost_run: RunId,
    pub tally: &'a mut Tally,
    trace: &'a mut Trace,
    images: u32,
}

#[derive(PartialEq)]
pub enum Rival {
    NotYet,
    Running,
    Stopped,
}

impl<'a> World<'a> {
    pub fn new(seed: u64, sites: &'a mut Sites, tally: &'a mut Tally, trace: &'a mut Trace) -> Self {
        let pristine = sites.original.pristine.clone();
        sites.original.restore(&pristine);
        Self {
            random: Random::seed_from_u64(seed),
            weather: Weather::default(),
            step: 0,
            now: START,
            skew: TimeDelta::zero(),
            has_lagged: false,
            sites,
            backup: None,
            bucket: Bucket::default(),
            denied: BTreeSet::new(),
            late_puts: Vec::new(),
            copies: Copies::default(),
            trash: Trash::default(),
            processes: BTreeMap::new(),
            rival: Rival::NotYet,
            application: Application::default(),
            evidence: Evidence::default(),
            is_claimed: false,
            has_legacy: false,
            oracle: Oracle::default(),
            runs: Vec::new(),
            last_lost_run: 0,
            tally,
            trace,
            images: 0,
        }
    }

    pub fn note(&mut self, what: Arguments<'_>) {
        match self.trace {
            Trace::Off => {}
            Trace::Printed => println!("{:4} {} {what}", self.step, (self.now + self.skew).format("%d %T")),
            Trace::Kept(lines) => lines.push(what.to_string()),
        }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    pub fn next_image(&mut self) -> u32 {
        self.images += 1;
        self.images
    }

    /// Starts an operation, and its process if that is not running.
    pub fn begin(&mut self, role: Role, operation: Operation) {
        self.tally.operations += 1;
        self.now += TimeDelta::seconds(1);
        self.note(format_args!("{role:?} begins {operation:?}"));
        match &operation {
            Operation::Claim { exclusive, with_pattern, .. } => {
                // As the refusal says: stop the other database, then claim.
                self.stop_rival();
                self.oracle.claim();
                self.oracle.ledger.has_had_a_pattern |= with_pattern;
                self.application.has_stopped |= exclusive;
            }
            Operation::Erase { owner } if role != Role::Rival => {
                self.oracle.erased.insert(owner.to_string());
            }
            _ => {}
        }
        self.forget_looks(role);
        let expectation = self.expect(&operation);
        let site = if role == Role::Rival { &self.sites.rival } else { &self.sites.original };
        let start = || Process::start(role, site.settings(), Random::seed_from_u64(self.random.random()));
        self.processes.entry(role).or_insert_with(start).begin(operation, expectation);
        self.process(role).settle();
    }

    pub fn stop_rival(&mut self) {
        if self.rival == Rival::Running {
            self.processes.remove(&Role::Rival);
            self.rival = Rival::Stopped;
        }
    }

    pub fn process(&mut self, role: Role) -> &mut Process {
        self.processes.get_mut(&role).unwrap()
    }

    pub fn is_running(&self, role: Role, is_wanted: impl Fn(&Operation) -> bool) -> bool {
        self.processes[&role].running.iter().any(|running| is_wanted(&running.operation))
    }

    /// Checks the answer of each operation that has ended, and returns the last.
    pub fn collect(&mut self) -> Option<Result<Answer>> {
        let mut ended = Vec::new();
        for (role, process) in &mut self.processes {
            ended.extend(process.running.extract_if(.., |it| it.task.is_finished()).map(|it| (*role, it)));
        }
        let mut last = None;
        for (role, Running { operation, expectation, task }) in ended {
            let answer = match task.now_or_never().unwrap() {
                Ok(answer) => answer,
                Err(error) if error.is_cancelled() => continue,
                Err(panic) => panic!("{operation:?}: {panic}"),
            };
            match &answer {
                Ok(Answer::Run(run, _)) => self.note(format_args!("{role:?} ends {run:?}")),
                Ok(_) => self.note(format_args!("{role:?} ends {operation:?}")),
                Err(error) => self.note(format_args!("{role:?} fails {operation:?}: {error}")),
            }
            self.check_answer(role, &operation, &expectation, &answer);
            last = Some(answer);
        }
        last
    }
}
