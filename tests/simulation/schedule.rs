//! The scheduler: whose call is served next.

use std::time::Duration;

use blobtend::Result;
use rand::RngExt;

use crate::faults::Weather;
use crate::operation::{Answer, Operation};
use crate::process::Role;
use crate::world::World;

const OPERATIONS: u32 = 24;
/// Far more than any seed needs, so one that gets here has hung.
const MOST_ROUNDS: u32 = 20_000;
/// Longer than a back-off, and than the pause before a retry in the background.
const A_MOMENT: Duration = Duration::from_millis(1_100);

impl World<'_> {
    /// Returns once every operation has ended or crashed.
    pub fn run_with_faults(&mut self) {
        self.weather = Weather::choose(&mut self.random);
        if self.application.exists() && self.random.random_bool(0.7) {
            self.weather.keep_the_record_true();
        }
        let (eagerness, stickiness) = (self.pick(&[0.02, 0.06, 0.15]), self.pick(&[0.0, 0.6, 0.9]));
        let (mut left, mut last) = (OPERATIONS, None);
        for _ in 0..MOST_ROUNDS {
            self.collect();
            if left == 0 && self.processes.values().all(|process| process.running.is_empty()) {
                self.weather = Weather::default();
                return;
            }
            self.disturb();
            if self.random.random_bool(0.03) {
                self.let_the_application_act();
            }
            let mut calls = self.calls_due(self.step);
            if left > 0 && (calls.is_empty() || self.random.random_bool(eagerness)) && self.begin_something()
            {
                left -= 1;
                continue;
            }
            if calls.is_empty() || self.random.random_bool(0.01) {
                self.advance_all_timers();
                calls = self.calls_due(self.step);
            }
            if calls.is_empty() {
                calls = self.calls_due(u64::MAX);
            }
            if calls.iter().any(|(role, _)| Some(*role) == last) && self.random.random_bool(stickiness) {
                calls.retain(|(role, _)| Some(*role) == last);
            }
            if !calls.is_empty() {
                let (role, index) = self.pick(&calls);
                last = Some(role);
                if !self.delay(role, index) {
                    self.serve(role, index);
                }
            }
        }
        panic!("some operation never ends");
    }

    /// Runs one operation to its end, while nothing else runs.
    pub fn complete(&mut self, role: Role, operation: Operation) -> Result<Answer> {
        self.begin(role, operation);
        self.finish(role)
    }

    /// The same, for one that has begun.
    pub fn finish(&mut self, role: Role) -> Result<Answer> {
        for _ in 0..MOST_ROUNDS {
            match self.collect() {
                Some(answer) => return answer,
                None if self.process(role).waiting.is_empty() => self.advance_all_timers(),
                None => self.serve(role, 0),
            }
        }
        panic!("the operation never ends");
    }

    fn calls_due(&self, step: u64) -> Vec<(Role, usize)> {
        let mut calls = Vec::new();
        for (role, process) in &self.processes {
            let due = process.waiting.iter().enumerate().filter(|(_, waiting)| waiting.not_before <= step);
            calls.extend(due.map(|(index, _)| (*role, index)));
        }
        calls
    }

    fn advance_all_timers(&mut self) {
        for process in self.processes.values_mut() {
            process.advance_timers(A_MOMENT);
            process.settle();
        }
    }
}
