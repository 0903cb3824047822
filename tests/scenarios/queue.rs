//! Removals that the store refuses.

use blobtend_testkit::{Action, Quirks};
use serde_json::json;

use crate::world::{World, removes_images};

on_s3!(
    a_key_denied_in_a_bulk_delete_fails_alone,
    a_key_denied_in_single_deletes_fails_alone,
    a_failing_removal_backs_off_and_is_parked_until_a_retry,
    an_error_of_the_whole_store_counts_against_no_key,
);

fn a_key_denied_in_a_bulk_delete_fails_alone(world: &World) {
    let [_, denied, _, current] = world.uploads_long_ago("42");
    world.store.s3().deny_delete(&denied);

    world.run("reconcile").exits(3).with(json!({ "orphans": 3, "removed": 2, "failed": 1 }));

    let queue = world.run("queue list");
    queue.with(json!([{ "key": denied, "attempts": 1, "parked": false }])).says("AccessDenied");
    world.store.holds_only([denied, current]);
}

fn a_key_denied_in_single_deletes_fails_alone(world: &World) {
    world.store.s3().set_quirks(Quirks { no_bulk_delete: true, ..Quirks::default() });
    a_key_denied_in_a_bulk_delete_fails_alone(world);
}

fn a_failing_removal_backs_off_and_is_parked_until_a_retry(world: &World) {
    let [denied, current] = world.uploads_long_ago("42");
    world.store.s3().deny_delete(&denied);

    for day in [5, 4, 3, 2] {
        world.days_ago(day, || {
            world.run("sweep").exits(3).with(json!({ "failed": 1, "retrying": 1 }));
            world.run("sweep").exits(3).with(json!({ "failed": 0, "retrying": 1 }));
        });
    }
    world.days_ago(1, || world.run("sweep")).exits(3).with(json!({ "failed": 1, "parked": 1 }));

    world.store.s3().allow_delete(&denied);
    world.run("reconcile").exits(3).with(json!({ "removed": 0, "parked": 1 })).says("queue retry");
    world.run("queue list").with(json!([{ "key": denied, "attempts": 5, "parked": true }]));

    world.run(format!("queue retry {current}")).fails(2, "not a failed removal");
    world.run("queue retry").exits(0).with(json!({ "retried": 1 }));
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([current]);
}

fn an_error_of_the_whole_store_counts_against_no_key(world: &World) {
    let [old, current] = world.uploads_long_ago("42");
    world.store.always(removes_images, Action::fail(400, "ExpiredToken"));

    world.run("reconcile").fails(1, "ExpiredToken").with(json!({ "removed": 0, "failed": 0 }));
    world.run("queue list").with(json!([{ "key": old, "attempts": 0, "last_error": null }]));

    world.store.s3().stop_intercepting();
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([current]);
}
