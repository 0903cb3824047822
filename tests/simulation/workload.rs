//! Chooses what happens next. There are few owners, so that operations collide.

use chrono::TimeDelta;
use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::ledger::{Place, State};
use crate::old_application::LEGACY_WRITTEN;
use crate::operation::{Expects, Operation, Target};
use crate::process::Role;
use crate::world::{Rival, START, World};

pub const OWNERS: [&str; 3] = ["ann", "bob", "cy"];
/// With the clock's jumps, it stays within the day for which answers are kept.
const LONGEST: TimeDelta = TimeDelta::hours(16);

impl World<'_> {
    /// The prefix is empty, or another program has been using it.
    pub fn set_the_scene(&mut self) {
        self.now = LEGACY_WRITTEN;
        self.has_legacy = self.random.random_bool(0.4);
        if self.has_legacy {
            self.write_legacy_objects();
            self.complete(Role::Operator, Operation::SetLegacy).unwrap();
        }
        let is_adopted = self.random.random_bool(0.5);
        if is_adopted {
            self.start_the_application();
        }
        self.now = START;
        if is_adopted && self.random.random_bool(0.8) {
            let table = self.export();
            self.complete(Role::Operator, Operation::Import { table }).unwrap();
        }
        if is_adopted && self.random.random_bool(0.9) {
            let claim = self.any_claim(0.15);
            self.complete(Role::Operator, claim).unwrap();
            if self.random.random_bool(0.75) {
                self.fill_the_trash();
            }
        }
        self.copies.are_unconditional = self.random.random_bool(0.3);
    }

    fn any_claim(&mut self, chance_of_exclusive: f64) -> Operation {
        let with_pattern = self.application.exists() && self.random.random_bool(0.6);
        let exclusive = self.random.random_bool(chance_of_exclusive);
        self.claim(exclusive, with_pattern)
    }

    pub fn has_time_for(&self, time: TimeDelta) -> bool {
        self.now + time < START + LONGEST
    }

    /// Returns false if the process that it falls to is busy.
    pub fn begin_something(&mut self) -> bool {
        // The pause comes first, so that an export is as old as it says when its operation begins.
        let before = self.now;
        let pause = TimeDelta::minutes(self.pick(&[0, 0, 0, 0, 0, 0, 0, 2, 20, 61, 61]));
        if self.has_time_for(pause) {
            self.now += pause;
        }
        let (mut role, operation) = self.choose_operation();
        if self.rival == Rival::Running && role != Role::Operator && self.random.random_bool(0.3) {
            role = Role::Rival;
        }
        let has_room = self.has_room(role);
        if has_room {
            self.begin(role, operation);
        } else {
            self.now = before;
        }
        has_room
    }

    pub fn has_room(&self, role: Role) -> bool {
        self.processes.get(&role).is_none_or(|process| process.running.len() < role.operations_at_once())
    }

    fn choose_operation(&mut self) -> (Role, Operation) {
        let has_trash = self.trash.entries.values().any(|entry| entry.to_trash && !entry.is_given_up());
        let chance_of_undoing = if has_trash { 0.45 } else { 0.05 };
        if self.random.random_bool(chance_of_undoing)
            && let Some(chosen) = self.choose_an_undoing()
        {
            return chosen;
        }
        let server = Role::Server(self.random.random_range(0..2));
        let place =
            (self.pick(&OWNERS).into(), self.pick(&["default", "default", "default", "banner"]).into());
        let (target, image) = (self.target(place), self.next_image());
        // The application's files take several imports and runs to be cleaned, so those come more often.
        let is_adopting = self.application.exists() && self.random.random_bool(0.4);
        let choice =
            if is_adopting { self.pick(&[45, 45, 45, 61, 67, 67]) } else { self.random.random_range(0..100) };
        match choice {
            0..8 => (server, Operation::RepeatedUpload { target, image }),
            8..15 => {
                let (images, completes) = ([image, self.next_image()], self.random.random_bool(0.7));
                (server, Operation::DirectUpload { target, images, completes })
            }
            15..32 if let Some((place, key)) = self.unselected_key() => {
                (server, Operation::Select { target: self.target(place), key: key.parse().unwrap() })
            }
            32..35 if let Some(((owner, _), key)) = self.unselected_key() => {
                (server, Operation::Delete { owner: owner.parse().unwrap(), key: key.parse().unwrap() })
            }
            35..40 => (server, Operation::Clear { target }),
            40..45 => (server, Operation::Erase { owner: target.place.0.parse().unwrap() }),
            45..53 if self.application.exists() && self.has_room(Role::Operator) => {
                (Role::Operator, Operation::Import { table: self.any_export() })
            }
            53..57 if self.has_legacy => (Role::Operator, Operation::Backfill),
            57..60 if self.has_legacy => (Role::Operator, Operation::Retire),
            60 if self.has_room(Role::Operator) => (Role::Operator, self.any_claim(0.5)),
            61..67 => (Role::Sweeper, Operation::Sweep),
            67..78 => {
                let allow_unknown = self.random.random_bool(0.5).then_some(100);
                let reconcile = Operation::Reconcile { allow_unknown, reports: false };
                (Role::Reconciler(self.random.random_range(0..2)), reconcile)
            }
            _ => (server, Operation::Upload { target, image }),
        }
    }

    fn target(&mut self, place: Place) -> Target {
        let current = Expects::Revision(self.oracle.ledger.revision(&place));
        Target { place, expects: self.pick(&[Expects::Current, Expects::Any, current, current]) }
    }

    /// Now and then one that is deleted already.
    fn unselected_key(&mut self) -> Option<(Place, String)> {
        let even_deleted = self.random.random_bool(0.15);
        let keys = self.oracle.ledger.keys.iter().filter(|(_, key)| match key.state {
            State::UnselectedSince(_) => true,
            State::DeletedAt(_) => even_deleted,
            State::Selected => false,
        });
        let keys = keys.filter(|(_, key)| OWNERS.contains(&key.owner.as_str()));
        let (name, key) = keys.choose(&mut self.random)?;
        Some(((key.owner.clone(), key.slot.clone().unwrap_or("default".into())), name.clone()))
    }
}
