//! A run tells of all that it would remove or must leave, and counts only what happened.

use serde_json::json;

use crate::world::{Backend, Engine, NO_WINDOW, World, is_image, removes_images};

on_s3!(
    a_dry_run_names_a_queued_key_outside_the_prefix,
    a_replaced_image_under_an_earlier_prefix_is_held_until_someone_removes_it,
    a_key_that_was_removed_by_hand_frees_no_bytes,
    a_run_that_was_killed_shows_what_it_had_removed,
);

fn a_dry_run_names_a_queued_key_outside_the_prefix(world: &World) {
    let legacy = "users/1/avatar.png";
    world.plant(&[legacy]);
    world.run("legacy set users/{owner}/avatar.png").exits(0);
    world.store.s3().deny_delete(legacy);
    world.run("erase 1 --yes").exits(3).with(json!({ "failed": 1 }));
    world.store.s3().allow_delete(legacy);
    world.run("queue retry").exits(0);

    world.run("reconcile --dry-run --report report").with(json!({ "orphans": 1, "removed": 0 }));
    assert_eq!(world.reported(legacy)["verdict"], "orphan");
    world.store.holds_only([legacy]);

    world.run("reconcile").exits(0).with(json!({ "orphans": 1, "removed": 1 }));
}

fn a_replaced_image_under_an_earlier_prefix_is_held_until_someone_removes_it(world: &World) {
    let ([replaced], [in_use]) = (world.uploads_long_ago("1"), world.uploads_long_ago("2"));
    world.run("claim --prefix pictures --exclusive --yes").exits(0);
    let current = world.upload("1");
    world.run("reconcile").exits(0).with(json!({ "held": 0 }));

    let reconcile = || world.run(format!("reconcile {NO_WINDOW} --report report"));
    reconcile().exits(3).with(json!({ "held": 1, "removed": 0 }));
    assert_eq!(world.reported(&replaced)["verdict"], "held");
    world.store.holds_only([&replaced, &in_use, &current]);

    world.store.remove(&replaced);
    reconcile().exits(0).with(json!({ "held": 0, "bytes_freed": 0 }));
}

fn a_key_that_was_removed_by_hand_frees_no_bytes(world: &World) {
    for job in ["sweep", "reconcile"] {
        let [by_hand, by_the_job, _] = world.uploads_long_ago(job);
        let size = world.store.get(&by_the_job).unwrap().len();
        world.store.remove(&by_hand);

        world.run(job).exits(0).with(json!({ "bytes_freed": size }));
    }
}

fn a_run_that_was_killed_shows_what_it_had_removed(world: &World) {
    let [_, _, _, _] = world.uploads_long_ago("42");
    let mut removals = 0;
    let second_portion = world.store.hold(move |request| {
        removals += if removes_images(request) { request.keys.len().max(1) } else { 0 };
        removals > 2
    });

    world.start("sweep --max-removals-per-second 2").until_held_at(&second_portion).kill();

    world.run("runs").exits(0).with(json!([{ "outcome": "unfinished", "removed": 2 }]));
    world.run_as_text("runs").exits(0).says("at least");
}

#[test]
#[ignore = "needs MinIO"]
fn a_key_that_xml_cannot_spell_is_really_removed_or_else_reported() {
    let world = World::new(Engine::Sqlite, Backend::Minio);
    world.store.put("avatars/odd\u{ffff}name.png", "image");
    world.run("claim --yes --exclusive --key-pattern '.*'").exits(0);

    let reconcile = world.run(format!("reconcile {NO_WINDOW} --allow-unknown 1"));

    let is_there = world.store.keys().iter().any(|key| is_image(key));
    reconcile.with(json!({ "listed": 1, "removed": u8::from(!is_there) }));
    assert!(!is_there || reconcile.code == Some(3) || reconcile.json()["foreign"] == 1, "{reconcile}");
}
