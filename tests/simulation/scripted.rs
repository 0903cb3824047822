//! Orders of steps that a seed once found, written out so that they outlive its number.

use blobtend_testkit::png;

use crate::ledger::WINDOW;
use crate::operation::{Answer, Expects, Operation, Target};
use crate::process::Role;
use crate::site::Sites;
use crate::tally::Tally;
use crate::world::{Trace, World};

const SERVER: Role = Role::Server(0);
const CLEANER: Role = Role::Reconciler(0);

impl World<'_> {
    /// Serves the cleaner's calls up to and including the first with this verb and these words.
    fn clean_through(&mut self, verb: &str, is_wanted: impl Fn(&str) -> bool) {
        loop {
            let calls = &self.process(CLEANER).waiting;
            let (next_verb, subject) = calls.first().expect("the run makes that call").call.name();
            let is_last = next_verb == verb && is_wanted(subject);
            self.serve(CLEANER, 0);
            if is_last {
                return;
            }
        }
    }
}

#[test]
fn a_key_that_is_replaced_and_selected_again_while_it_is_in_doubt_has_not_drifted() {
    let (mut sites, mut tally, mut trace) = (Sites::new(), Tally::default(), Trace::Off);
    let mut world = World::new(0, &mut sites, &mut tally, &mut trace);
    let target = || Target { place: ("ann".into(), "default".into()), expects: Expects::Any };
    world.complete(SERVER, Operation::Upload { target: target(), image: 1 }).unwrap();
    let key = world.bucket.images().next().unwrap().clone();

    // Listings show it as removed, and it is there.
    let object = world.bucket.objects[&key].clone();
    world.bucket.remove(&key);
    world.bucket.objects.insert(key.clone(), object);
    world.begin(CLEANER, Operation::Reconcile { allow_unknown: None, reports: false });
    world.clean_through("GET", |subject| subject == key);
    world.complete(SERVER, Operation::Upload { target: target(), image: 2 }).unwrap();
    world.clean_through("SQL", |statement| statement.contains("FROM objects"));
    world.complete(SERVER, Operation::Select { target: target(), key: key.parse().unwrap() }).unwrap();

    let Ok(Answer::Run(run, _)) = world.finish(CLEANER) else { panic!("the run fails") };
    assert_eq!((run.counts.drifted, run.counts.missing), (0, 0));
}

#[test]
fn a_restore_does_not_begin_from_a_copy_that_was_given_up_since_it_looked() {
    let (mut sites, mut tally, mut trace) = (Sites::new(), Tally::default(), Trace::Off);
    let mut world = World::new(0, &mut sites, &mut tally, &mut trace);
    let target = Target { place: ("ann".into(), "default".into()), expects: Expects::Any };
    world.complete(SERVER, Operation::Upload { target, image: 1 }).unwrap();
    let key = format!("avatars/bob/{:032x}.png", 1);
    world.bucket.put(&key, png(2).into(), world.now);
    world.now += WINDOW * 2;
    world.complete(CLEANER, Operation::Reconcile { allow_unknown: Some(1), reports: false }).unwrap();

    world.begin(CLEANER, Operation::Restore { keys: vec![key.clone()] });
    while !world.process(CLEANER).waiting[0].call.name().1.contains("SET restore_began_at") {
        world.serve(CLEANER, 0);
    }
    world.complete(Role::Sweeper, Operation::EmptyTrash { run: None }).unwrap();

    assert!(matches!(world.finish(CLEANER), Ok(Answer::Undone { restored: 0, others: 1 })));
    assert!(!world.bucket.objects.contains_key(&key));
}
