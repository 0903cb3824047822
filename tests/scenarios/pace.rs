//! How fast removal goes.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use blobtend_testkit::{Action, Op, Planted};
use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::world::{Backend, Engine, Reply, World, removes_images, unknown_key};

/// A prefix of our own with so many orphans.
fn littered(backend: Backend, orphans: usize) -> World {
    let world = World::new(Engine::Sqlite, backend);
    world.run("sweep").exits(0);
    let keys = (0..orphans).map(|n| Planted::new(unknown_key(&(n % 50).to_string()), 1));
    world.store.s3().plant(keys, Utc::now() - TimeDelta::days(30));
    world
}

/// Runs a reconcile, and returns the number of keys in each bulk delete after each proof.
fn portions(
    world: &World,
    flags: &str,
    mut answer: impl FnMut(&[String]) -> Action + Send + 'static,
) -> (Reply, Vec<usize>) {
    let (sender, requests) = mpsc::channel();
    world.store.s3().intercept(move |request| {
        if removes_images(request) {
            sender.send(request.keys.len()).unwrap();
            return answer(&request.keys);
        }
        if request.op == Op::List && request.prefix().contains(".blobtend/") {
            sender.send(0).unwrap();
        }
        Action::Pass
    });
    let reply = world.run(format!("reconcile --allow-unknown 100000 {flags}"));
    let requests = Vec::from_iter(requests.try_iter());
    let sums = requests.split(|keys| *keys == 0).map(|portion| portion.iter().sum());
    (reply, sums.filter(|keys| *keys > 0).collect())
}

#[test]
fn without_throttling_everything_goes_under_one_proof() {
    let (reply, portions) = portions(&littered(Backend::S3, 2_500), "", |_| Action::Pass);
    reply.exits(0).with(json!({ "removed": 2_500 }));
    assert_eq!(portions, [2_500]);
}

#[test]
fn a_cap_spreads_removal_over_time_with_a_proof_for_each_portion() {
    let (world, started) = (littered(Backend::S3, 25), Instant::now());
    let (reply, portions) = portions(&world, "--max-removals-per-second 10", |_| Action::Pass);
    reply.exits(0).with(json!({ "removed": 25 }));
    assert_eq!(portions, [10, 10, 5]);
    assert!(started.elapsed() >= Duration::from_secs(2));
    world.run("sweep --max-removals-per-second 0").fails(2, "--max-removals-per-second");
}

#[test]
fn ownership_lost_during_a_wait_stops_the_next_portion() {
    let world = littered(Backend::S3, 2);
    let gate = world.store.hold_answer(removes_images);
    let reconcile = world.start("reconcile --max-removals-per-second 1").until_held_at(&gate);
    world.store.put("avatars/.blobtend/marks/another", "");
    reconcile.release(&gate).fails(1, "another database").with(json!({ "removed": 1 }));
}

#[test]
fn throttling_that_a_retry_absorbed_still_slows_removal() {
    let world = littered(Backend::S3, 2_600);
    let mut busy = Some(Action::slow_down(0));
    let (reply, portions) =
        portions(&world, "--max-removals-per-second 1000", move |_| busy.take().unwrap_or(Action::Pass));
    reply.exits(0).with(json!({ "removed": 2_600, "failed": 0 }));
    // The first portion was sent twice.
    assert_eq!(portions, [2_000, 500, 750, 350]);
}

#[test]
fn keys_told_to_slow_down_go_again_in_portions_that_grow_back() {
    let mut busy_requests = 0..3;
    let answer = move |keys: &[String]| {
        let line = |key| format!("<Error><Key>{key}</Key><Code>SlowDown</Code></Error>");
        let refusal = format!("<DeleteResult>{}</DeleteResult>", String::from_iter(keys.iter().map(line)));
        busy_requests.next().map_or(Action::Pass, |_| Action::Answer(refusal))
    };
    let world = littered(Backend::S3, 2_600);
    let (reply, portions) = portions(&world, "", answer);
    reply.exits(0).with(json!({ "removed": 2_600, "failed": 0, "retrying": 0 }));
    assert_eq!(portions, [2_600, 1_000, 1_500, 100]);
    world.store.holds_no_images();
}

#[test]
fn a_store_that_always_throttles_a_little_is_still_cleaned() {
    let world = littered(Backend::Plain, 130);
    world.run("reconcile --allow-unknown 130").exits(0).with(json!({ "removed": 130, "failed": 0 }));
    world.store.holds_no_images();
}
