//! From one overwritten key for each owner to unique keys.

use blobtend_testkit::{Op, png};
use serde_json::json;

use crate::world::{NO_WINDOW, World};

everywhere!(
    reads_fall_back_until_the_slot_is_set_and_only_retire_removes_the_old_object,
    a_cleared_or_erased_image_does_not_come_back,
);

on_s3!(
    a_live_upload_beats_a_backfill,
    a_backfill_does_not_undo_an_erase,
    a_backfill_does_not_hide_what_the_old_application_has_just_written,
);

fn old_key(owner: &str) -> String {
    format!("users/{owner}/avatar.jpg")
}

/// The prefix is empty, so the first command that writes claims it.
fn start_with(world: &World, owners: &[&str]) {
    for owner in owners {
        world.store.put(&old_key(owner), png(1));
        world.store.backdate(&old_key(owner));
    }
    world.run("legacy set users/{owner}/avatar.jpg").exits(0).with(json!({ "legacy_slots": owners.len() }));
}

fn reads_fall_back_until_the_slot_is_set_and_only_retire_removes_the_old_object(world: &World) {
    world.store.put("users/1/resume.pdf", "not an avatar");
    start_with(world, &["1", "2", "3"]);
    world.serves("1", &old_key("1"));
    world.run("show 1").exits(0).with(json!({ "revision": 0, "legacy": true }));
    world.run("show 1 --slot banner").exits(0).with(json!({ "key": null }));
    world.run("show 9").exits(0).with(json!({ "key": null }));

    let uploaded = world.upload("1");
    world.run("legacy backfill --limit 1").exits(0).with(json!({ "copied": 1, "remaining": 1 }));
    world.run("status").exits(0).with(json!({ "legacy_slots": 1 }));
    let copied = world.run("show 2").key();
    world.serves("1", &uploaded);
    world.serves("2", &copied);
    assert_eq!(world.read("served"), png(1));

    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "removed": 0 }));
    world.run("legacy retire").exits(0).with(json!({ "live": 1, "retained": 2, "removed": 0 }));
    world
        .run(format!("legacy retire {NO_WINDOW} --dry-run"))
        .exits(0)
        .with(json!({ "orphans": 2, "removed": 0 }));
    world
        .run(format!("legacy retire {NO_WINDOW} --limit 1"))
        .exits(0)
        .with(json!({ "removed": 1 }))
        .says("run it again");
    world.run(format!("legacy retire {NO_WINDOW}")).exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([uploaded, copied, old_key("3"), "users/1/resume.pdf".into()]);
    assert_eq!(world.deleted("2"), [old_key("2")]);
}

fn a_cleared_or_erased_image_does_not_come_back(world: &World) {
    start_with(world, &["1", "2", "3"]);
    world.run("clear 1 --if-revision 0").exits(0).with(json!({ "key": null, "revision": 1 }));
    world.run("erase 2 --yes").exits(0).with(json!({ "removed": 1 }));
    world.run("legacy backfill").exits(0).with(json!({ "copied": 1, "remaining": 0 }));
    world.run("erase 3 --yes").exits(0).with(json!({ "removed": 2 }));
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "orphans": 0 }));
    world.store.holds_only([old_key("1")]);

    world.store.put(&old_key("2"), png(2));
    world.run("legacy backfill").exits(0).with(json!({ "copied": 0 }));
    for owner in ["1", "2", "3"] {
        world.run(format!("show {owner}")).exits(0).with(json!({ "key": null }));
    }
    world.run("status").exits(0).with(json!({ "live": 0, "unselected": 1 }));
}

fn a_live_upload_beats_a_backfill(world: &World) {
    start_with(world, &["1"]);
    let gate = world.store.hold_answer(|request| request.op == Op::Get);
    let backfill = world.start("legacy backfill").until_held_at(&gate);
    let uploaded = world.upload("1");
    backfill.release(&gate).exits(0).with(json!({ "copied": 0, "overtaken": 1 }));
    world.serves("1", &uploaded);
}

fn a_backfill_does_not_undo_an_erase(world: &World) {
    start_with(world, &["1"]);
    let gate = world.store.hold_answer(|request| request.op == Op::Get);
    let backfill = world.start("legacy backfill").until_held_at(&gate);
    world.run("erase 1 --yes").exits(0);
    backfill.release(&gate).exits(0).with(json!({ "copied": 0, "overtaken": 1, "remaining": 0 }));
    world.run("show 1").exits(0).with(json!({ "key": null }));
    world.run("sweep").exits(0);
    world.store.holds_no_images();
}

fn a_backfill_does_not_hide_what_the_old_application_has_just_written(world: &World) {
    start_with(world, &["1"]);
    let gate = world.store.hold_answer(|request| request.op == Op::Get);
    let backfill = world.start("legacy backfill").until_held_at(&gate);
    world.store.put(&old_key("1"), png(2));
    backfill.release(&gate).exits(3).with(json!({ "copied": 0, "remaining": 1 })).says("run it again");

    world.run("legacy backfill").exits(0).with(json!({ "copied": 1 }));
    world.run("download 1 -o served").exits(0);
    assert_eq!(world.read("served"), png(2));
}

#[test]
fn an_object_that_is_no_image_keeps_serving_and_does_not_block_the_others() {
    let world = World::local();
    start_with(&world, &["1", "2"]);
    world.store.put(&old_key("1"), "<svg/>");
    world
        .run("legacy backfill --limit 1")
        .exits(3)
        .with(json!({ "copied": 1, "failures": [{ "key": old_key("1") }] }));
    world.serves("1", &old_key("1"));
}

#[test]
fn an_object_written_after_its_pointer_moved_is_held() {
    let world = World::local();
    start_with(&world, &["1"]);
    let current = world.days_ago(400, || world.upload("1"));
    world.run("legacy retire").exits(3).with(json!({ "held": 1, "removed": 0 }));
    world.run("legacy retire --even-if-overwritten").exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([current]);
}

#[test]
fn legacy_keys_inside_the_prefix_are_foreign_to_reconcile_whatever_the_patterns() {
    let world = World::local();
    world.plant(&["avatars/1.jpg", "avatars/2.jpg"]);
    world.run("legacy set avatars/{owner}.jpg").exits(0);
    world.days_ago(30, || world.run("clear 1").exits(0).json());
    world.run("claim --yes --exclusive --key-pattern '.*'").exits(0);
    world.run("reconcile --allow-unknown 9").exits(0).with(json!({ "foreign": 2, "removed": 0 }));
    world.run("legacy retire").exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only(["avatars/2.jpg"]);
}

#[test]
fn retire_needs_ownership() {
    let world = World::local();
    start_with(&world, &["1"]);
    world.days_ago(30, || world.upload("1"));
    world.stranger().upload("2");
    world.run("legacy retire").fails(5, "another database");
    assert!(world.store.get(&old_key("1")).is_some());
}

#[test]
fn an_owner_id_cannot_reach_out_of_the_template() {
    let world = World::local();
    start_with(&world, &["1"]);
    world.store.put("users/a/b/avatar.jpg", png(1));
    for owner in ["a/b", "x/../1", "..", "."] {
        world.run(format!("show '{owner}'")).exits(0).with(json!({ "key": null }));
        world.run(format!("erase '{owner}' --yes")).exits(0).with(json!({ "removed": 0 }));
    }
}

#[test]
fn a_template_needs_its_owner_once_and_can_be_unset() {
    let world = World::local();
    for template in
        ["users/avatar.jpg", "{owner}/{owner}", "users/{id}/a", "/users/{owner}", "s3://b/{owner}"]
    {
        world.run(format!("legacy set '{template}'")).fails(2, "`{owner}` in it once");
    }
    start_with(&world, &["1"]);
    world.run("legacy unset --force").exits(0).with(json!({ "legacy": null }));
    world.run("show 1").exits(0).with(json!({ "key": null }));
    world.run("legacy backfill").fails(2, "legacy set");
}
