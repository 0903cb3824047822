//! Another program writes a name again that blobtend has deleted.

use blobtend_testkit::{Action, Op, png};
use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::world::{NO_WINDOW, World, lists_images};

on_s3!(
    a_name_written_again_while_it_waits_in_the_queue_is_kept,
    a_legacy_key_written_again_during_a_retire_is_kept,
    a_write_during_the_listing_is_noticed_by_a_later_run,
    a_name_that_cannot_be_looked_at_fails_alone,
    a_receipt_tells_of_the_latest_attempt_and_not_of_an_earlier_removal,
    an_erase_owns_up_to_a_removed_name_that_is_back,
    a_repeat_of_an_erase_leaves_a_newer_legacy_object,
);

const IMPORTED: &str = "avatars/1/photo.jpg";
const LEGACY: &str = "users/1/avatar.jpg";

fn adopt(world: &World) {
    world.plant(&[IMPORTED]);
    world.import(&[&format!("1,{IMPORTED}")]).exits(0);
    world.run("claim --yes").exits(0);
}

fn fall_back(world: &World) {
    world.plant(&[LEGACY]);
    world.run("legacy set users/{owner}/avatar.jpg").exits(0);
}

/// A date has whole seconds, so it is set to one that is plainly later.
fn write_again(world: &World, key: &str) {
    world.store.put(key, png(2));
    world.store.s3().set_modified(key, Utc::now() + TimeDelta::seconds(1));
}

fn a_name_written_again_while_it_waits_in_the_queue_is_kept(world: &World) {
    adopt(world);
    world.store.s3().deny_delete(IMPORTED);
    world.run("erase 1 --yes").exits(3).with(json!({ "failed": 1 }));
    world.store.s3().allow_delete(IMPORTED);
    world.run("queue retry").exits(0);
    write_again(world, IMPORTED);

    world.run("sweep").exits(3).with(json!({ "rewritten": 1, "removed": 0 })).says("written again");

    world.run("reconcile").exits(3).with(json!({ "held": 1, "removed": 0 }));
    world.run("receipt 1").exits(3).with(json!({ "complete": false }));
    world.store.holds_only([IMPORTED]);
    world.run("claim --yes --exclusive").exits(0);
    world.run("reconcile").exits(0).with(json!({ "removed": 1 }));
}

fn a_legacy_key_written_again_during_a_retire_is_kept(world: &World) {
    fall_back(world);
    let current = world.days_ago(30, || world.upload("1"));
    let gate = world.store.hold_answer(|request| request.op == Op::List && request.prefix() == "users/");
    let retire = world.start("legacy retire").until_held_at(&gate);
    write_again(world, LEGACY);

    retire.release(&gate).exits(3).with(json!({ "rewritten": 1, "removed": 0 }));

    world.store.holds_only([&current, LEGACY]);
}

fn a_write_during_the_listing_is_noticed_by_a_later_run(world: &World) {
    world.plant(&[IMPORTED]);
    world.days_ago(30, || {
        world.import(&[&format!("1,{IMPORTED}")]).exits(0);
        world.run("claim --yes").exits(0);
        world.run("clear 1").exits(0);
    });
    // The run begins two days ago, and deletes the key today.
    let listing = world.store.hold_answer(lists_images);
    let reconcile = world.days_ago(2, || world.start("reconcile").until_held_at(&listing));
    world.store.put(IMPORTED, png(2));
    world.store.s3().set_modified(IMPORTED, Utc::now() - TimeDelta::days(1));
    world.store.always(
        |request| request.op == Op::Head && request.key() == IMPORTED,
        Action::fail(403, "AccessDenied"),
    );
    reconcile.release(&listing).exits(3).with(json!({ "failed": 1 }));
    world.store.s3().stop_intercepting();
    world.run("queue retry").exits(0);

    world.run("sweep").exits(3).with(json!({ "rewritten": 1, "removed": 0 }));

    world.run("reconcile").exits(3).with(json!({ "held": 1, "removed": 0 }));
    world
        .run(format!("explain {IMPORTED}"))
        .with(json!({ "verdict": "held", "removals": [{ "removed_at": null }] }));
    world.store.holds_only([IMPORTED]);
}

fn a_name_that_cannot_be_looked_at_fails_alone(world: &World) {
    world.plant(&["avatars/2/photo.jpg", "avatars/3/photo.jpg"]);
    adopt(world);
    world.import(&["2,avatars/2/photo.jpg", "3,avatars/3/photo.jpg"]).exits(0);
    let is_denied = |key: &str| !key.contains("avatars/3/") && key.ends_with("photo.jpg");
    world.store.always(
        move |request| request.op == Op::Head && is_denied(request.key()),
        Action::fail(403, "AccessDenied"),
    );
    world.run("erase 1 --yes").exits(3).with(json!({ "failed": 1 }));
    ["2", "3"].into_iter().for_each(|owner| drop(world.run(format!("clear {owner}")).exits(0).json()));
    world.run("queue retry").exits(0);

    world.run(format!("sweep {NO_WINDOW}")).exits(3).with(json!({ "failed": 1, "removed": 1 }));

    world.store.holds_only([IMPORTED, "avatars/2/photo.jpg"]);
}

fn a_receipt_tells_of_the_latest_attempt_and_not_of_an_earlier_removal(world: &World) {
    fall_back(world);
    world.run("erase 1 --yes").exits(0).with(json!({ "removed": 1 }));
    world.plant(&[LEGACY]);
    world.store.s3().deny_delete(LEGACY);
    world.run("erase 1 --yes").exits(3).with(json!({ "failed": 1 }));
    write_again(world, LEGACY);

    world.run("erase 1 --yes").exits(3).with(json!({ "rewritten": 1 }));

    world.run("receipt 1").exits(3).with(json!({ "keys": [{ "state": "rewritten", "removed_at": null }] }));
}

fn an_erase_owns_up_to_a_removed_name_that_is_back(world: &World) {
    adopt(world);
    world.run("erase 1 --yes").exits(0).with(json!({ "removed": 1 }));
    write_again(world, IMPORTED);

    world.run("erase 1 --yes").exits(3).with(json!({ "foreign": 1, "receipt": { "complete": false } }));

    world.store.holds_only([IMPORTED]);
}

fn a_repeat_of_an_erase_leaves_a_newer_legacy_object(world: &World) {
    fall_back(world);
    let (bystander, (_server, api)) = (world.upload("2"), world.api(""));
    let erase = || api.call("POST /v1/avatars/1/erase").header("idempotency-key", "e").send();
    let stray = world.plant_unknown("1");
    world.store.once(
        |request| request.op == Op::List && request.prefix() == "avatars/1/",
        Action::fail(403, "AccessDenied"),
    );
    erase().is(202);
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([&bystander, &stray]);
    write_again(world, LEGACY);

    erase().is(200);

    world.store.holds_only([&bystander, LEGACY]);
}
