//! `claim`: a person's word, after a restore or a move, or on a prefix that is already in use.

use std::fs;

use serde_json::json;

use crate::world::{NO_WINDOW, World};

everywhere!(
    a_prefix_in_use_takes_a_claim_and_a_claim_takes_a_yes,
    a_restored_backup_cleans_up_again_after_a_claim,
    a_database_that_has_moved_takes_over_with_a_claim,
);

fn a_prefix_in_use_takes_a_claim_and_a_claim_takes_a_yes(world: &World) {
    world.store.put("avatars/README", "here first");
    let [_, current] = world.uploads_long_ago("42");

    world.run("claim").exits(2).says("--yes");
    world.run("reconcile").fails(5, "not claimed");

    world.run("claim --yes").exits(0).with(json!({ "exclusive": false, "orphans": 1, "foreign": 1 }));
    world.run("reconcile").exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only(["avatars/README", &current]);
}

fn a_restored_backup_cleans_up_again_after_a_claim(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    let backup = world.database.copy();
    let forgotten = world.upload("7");
    world.run("sweep").exits(0);
    world.database.restore(&backup);

    world.run("claim --yes").exits(0).with(json!({ "unknown_marks": 0, "unknown_seals": 1 }));

    world.run(format!("reconcile {NO_WINDOW}")).exits(3).with(json!({ "live": 1, "held": 1 }));
    world.run("queue list").with(json!([]));
    world.store.holds_only([current, forgotten]);
}

fn a_database_that_has_moved_takes_over_with_a_claim(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    let moved = world.with_database(world.database.copy());

    moved.run("claim --exclusive --yes").exits(0).with(json!({ "exclusive": true }));

    world.run("reconcile").fails(5, "another database has written");
    moved.run("reconcile").exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([current]);
}

#[test]
fn a_store_that_has_moved_is_refused_until_a_claim_records_it() {
    let world = World::local();
    let [old, current] = world.uploads_long_ago("42");
    fs::rename(world.path("objects"), world.path("moved")).unwrap();

    world.run("reconcile").fails(1, "cannot open the directory");
    world.run("reconcile --store moved").fails(2, "blobtend claim");
    world.run("claim --store moved --yes").exits(0).with(json!({ "live": 1, "missing": 0 }));

    world.run("reconcile --store moved").exits(0).with(json!({ "live": 1, "removed": 1 }));
    assert!(world.path("moved").join(current).exists() && !world.path("moved").join(old).exists());
    world.run("reconcile").fails(2, "keeps its images in");
}

#[test]
fn a_claim_warns_of_the_removals_that_it_would_release() {
    let world = World::local();
    world.upload("42");
    let clone = world.with_database(world.database.copy());
    clone.run("erase 42 --yes").exits(5);
    clone.run("claim").exits(2).says("will remove 1 deleted keys that are queued");
}
