//! The wrong database removes nothing.

use blobtend_testkit::Op;
use serde_json::json;

use crate::world::{Database, NO_WINDOW, World};

everywhere!(
    an_empty_database_is_refused_and_does_not_stop_the_right_one,
    a_stranger_that_has_uploaded_stops_both,
    a_clone_is_refused_and_stops_the_original_once_it_uploads,
    a_backup_older_than_the_last_run_is_refused,
);
on_s3!(ownership_lost_between_deciding_and_removing_keeps_the_bytes);

/// Every job exits 5 with this cause, and the store stays as it is.
#[track_caller]
fn assert_refused(world: &World, cause: &str) {
    let before = world.store.keys();
    for job in ["reconcile --allow-unknown 100", "sweep", "erase 42 --yes"] {
        let reply = world.run(format!("{job} {NO_WINDOW}"));
        reply.fails(5, cause).says("blobtend claim").with(json!({ "outcome": "refused", "removed": 0 }));
    }
    assert_eq!(world.store.keys(), before);
}

fn an_empty_database_is_refused_and_does_not_stop_the_right_one(world: &World) {
    let [_, current] = world.uploads_long_ago("42");

    assert_refused(&world.stranger(), "another database has written");

    world.run("reconcile").exits(0).with(json!({ "removed": 1 }));
    world.serves("42", &current);
}

fn a_stranger_that_has_uploaded_stops_both(world: &World) {
    let [_, _] = world.uploads_long_ago("42");
    let stranger = world.stranger();
    let theirs = stranger.upload("7");

    assert_refused(&stranger, "another database has written");
    assert_refused(world, "another database has written");

    stranger.serves("7", &theirs);
    world.serves("8", &world.upload("8"));
}

fn a_clone_is_refused_and_stops_the_original_once_it_uploads(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    let clone = world.with_database(world.database.copy());

    assert_refused(&clone, "not claimed by this database at this address");
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
    world.serves("42", &current);

    clone.upload("7");
    assert_refused(world, "another database has written");
}

fn a_backup_older_than_the_last_run_is_refused(world: &World) {
    let [_, _] = world.uploads_long_ago("42");
    let backup = world.database.copy();
    world.upload("42");
    world.run("sweep").exits(0);

    world.database.restore(&backup);
    assert_refused(world, "older backup");

    // Growing past the seal's position does not make it the same log.
    for _ in 0..3 {
        world.upload("7");
    }
    assert_refused(world, "older backup");
}

#[test]
fn a_logical_copy_is_refused() {
    let world = World::local();
    let [_, _] = world.uploads_long_ago("42");
    let copy = world.path("copy.db");
    world.database.sql(format!("VACUUM INTO '{}'", copy.display()));

    assert_refused(&world.with_database(Database::Sqlite(copy)), "not claimed");
}

fn ownership_lost_between_deciding_and_removing_keeps_the_bytes(world: &World) {
    let [old, current] = world.uploads_long_ago("42");
    let mut proofs = 0;
    let gate = world.store.hold(move |request| {
        proofs += u32::from(request.op == Op::List && request.prefix() == "avatars/.blobtend/");
        // One before the listing, one before deciding, and then the one before removing.
        proofs == 3
    });
    let run = world.start("reconcile").until_held_at(&gate);
    assert_eq!(world.deleted("42"), [old.as_str()]);

    let theirs = world.stranger().upload("7");

    run.release(&gate).fails(5, "another database has written").with(json!({ "removed": 0 }));
    world.run("queue list").with(json!([{ "key": old, "attempts": 0 }]));
    world.store.holds_only([old, current, theirs]);
}
