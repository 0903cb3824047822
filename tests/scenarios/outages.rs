//! A run whose store or database fails, or that is stopped halfway.

use std::time::{Duration, Instant};

use blobtend_testkit::{Action, Op, Quirks};
use serde_json::json;

use crate::world::{World, is_image, lists_images, removes_images};

on_s3!(
    a_listing_that_fails_partway_deletes_nothing,
    a_database_that_fails_partway_deletes_nothing,
    retry_after_is_honoured,
    the_next_run_finishes_the_work_of_one_that_was_killed,
    ctrl_c_stops_a_run_and_is_recorded,
    an_upload_that_cannot_be_verified_leaves_an_orphan_and_the_pointer,
);

fn a_listing_that_fails_partway_deletes_nothing(world: &World) {
    let keys: [_; 4] = world.uploads_long_ago("42");
    world.store.s3().set_quirks(Quirks { max_page_size: Some(3), ..Quirks::default() });
    let half_a_page = Action::Answer("<ListBucketResult><IsTruncated>false</IsTruncated>".into());

    for fault in [Action::fail(403, "AccessDenied"), Action::DisconnectBefore, Action::CutBody, half_a_page] {
        world.store.always(
            |request| lists_images(request) && (request.is_continuation() || request.offset().is_some()),
            fault,
        );
        world.run("reconcile").fails(1, "cannot list").with(json!({ "outcome": "failed", "removed": 0 }));
    }

    world.has_deleted_nothing("42");
    world.store.holds_only(keys);
}

fn a_database_that_fails_partway_deletes_nothing(world: &World) {
    let keys: [_; 2] = world.uploads_long_ago("42");
    let gate = world.store.hold(lists_images);
    let run = world.start("reconcile").until_held_at(&gate);

    world.database.failing(|| run.release(&gate)).fails(1, "the database failed");

    world.has_deleted_nothing("42");
    world.store.holds_only(keys);
}

fn retry_after_is_honoured(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    let (sender, attempts) = std::sync::mpsc::channel();
    let mut refusal = Some(Action::slow_down(1));
    world.store.s3().intercept(move |request| {
        if !removes_images(request) {
            return Action::Pass;
        }
        sender.send(Instant::now()).unwrap();
        refusal.take().unwrap_or(Action::Pass)
    });

    world.run("reconcile").exits(0).with(json!({ "removed": 1, "failed": 0 }));

    let [refused, accepted] = Vec::from_iter(attempts.try_iter()).try_into().unwrap();
    assert!(accepted - refused >= Duration::from_secs(1));
    world.store.holds_only([current]);
}

fn the_next_run_finishes_the_work_of_one_that_was_killed(world: &World) {
    let [_, _, _, current] = world.uploads_long_ago("42");
    world.store.s3().set_quirks(Quirks { no_bulk_delete: true, ..Quirks::default() });
    let gate = world.store.hold(|request| request.op == Op::Delete && removes_images(request));
    world.start("reconcile").until_held_at(&gate).kill();

    world.run("reconcile").exits(0).with(json!({ "removed": 3 }));

    world.store.holds_only([current]);
    assert_eq!(world.deleted("42").len(), 3);
    world.run("runs").with(json!([{ "outcome": "done" }, { "outcome": "unfinished" }]));
}

fn ctrl_c_stops_a_run_and_is_recorded(world: &World) {
    let keys: [_; 2] = world.uploads_long_ago("42");
    let gate = world.store.hold(lists_images);

    world.start("reconcile").until_held_at(&gate).press_ctrl_c().finish().fails(1, "interrupted");

    world.store.holds_only(keys);
    world.run("runs").with(json!([{ "outcome": "interrupted", "removed": 0 }]));
    world.run("reconcile").exits(0).with(json!({ "removed": 1 }));
}

fn an_upload_that_cannot_be_verified_leaves_an_orphan_and_the_pointer(world: &World) {
    let current = world.upload("42");
    world
        .store
        .once(|request| request.op == Op::Head && is_image(request.key()), Action::fail(403, "AccessDenied"));

    world.run(format!("upload 42 {}", world.image())).fails(1, "403");

    world.serves("42", &current);
    world.run("reconcile").exits(0).with(json!({ "live": 1, "retained": 1 }));
}
