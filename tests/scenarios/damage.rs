//! Something else has changed the store or the database. A run keeps what is in doubt, and says so.

use blobtend_testkit::Op;
use serde_json::json;

use crate::world::{NO_WINDOW, World};

everywhere!(
    a_missing_image_is_reported_and_keeps_its_pointer,
    an_overwritten_image_is_reported_and_not_served,
    a_removed_key_that_someone_puts_back_is_held,
    a_lost_or_wrong_projection_row_costs_no_image,
    a_queue_entry_that_no_event_backs_removes_nothing,
    an_event_from_a_newer_build_stops_every_job,
);
on_s3!(a_new_etag_alone_prompts_one_check);

fn a_missing_image_is_reported_and_keeps_its_pointer(world: &World) {
    let key = world.upload("42");
    world.store.remove(&key);

    world.run("reconcile").exits(3).with(json!({ "missing": 1, "live": 0 }));

    world.run("show 42").exits(0).with(json!({ "key": key }));
    world.run("download 42 -o nothing").fails(1, "does not have");
}

fn an_overwritten_image_is_reported_and_not_served(world: &World) {
    let (same_size, other_size) = (world.upload("42"), world.upload("43"));
    world.store.put(&same_size, vec![0; world.store.get(&same_size).unwrap().len()]);
    world.store.put(&other_size, "short");

    world.run(format!("reconcile {NO_WINDOW}")).exits(3).with(json!({ "changed": 2, "removed": 0 }));

    world.run("download 42 -o nothing").fails(1, "not the one that was verified");
    world.store.holds_only([same_size, other_size]);
}

fn a_removed_key_that_someone_puts_back_is_held(world: &World) {
    let [old, current] = world.uploads_long_ago("42");
    world.run("reconcile").exits(0).with(json!({ "removed": 1 }));
    let history = world.history("42");
    world.store.put(&old, "back from a copy of the bucket");

    world.run("reconcile").exits(3).with(json!({ "held": 1, "removed": 0 })).says("someone put it there");

    world.store.holds_only([old, current]);
    assert_eq!(world.history("42"), history);
}

fn a_lost_or_wrong_projection_row_costs_no_image(world: &World) {
    let keys = ["a", "b", "c", "d"].map(|owner| world.upload(owner));
    world.database.sql(
        "DELETE FROM objects WHERE owner IN ('a', 'b');
         DELETE FROM pointers WHERE owner IN ('b', 'c');
         UPDATE objects SET selected = false, since = 0 WHERE owner = 'd'",
    );

    let reply = world.run(format!("reconcile {NO_WINDOW} --allow-unknown 100"));
    reply.exits(3).with(json!({ "live": 4, "drifted": 4, "removed": 0 })).says("blobtend rebuild");
    world.run(format!("sweep {NO_WINDOW}")).exits(3).with(json!({ "drifted": 1, "removed": 0 }));

    world.store.holds_only(keys);
}

fn a_queue_entry_that_no_event_backs_removes_nothing(world: &World) {
    let key = world.upload("42");
    world.database.sql(format!(
        "INSERT INTO removals (key, owner, size, queued_at) SELECT '{key}', '42', 1, now FROM clock"
    ));

    world.run("sweep").exits(3).with(json!({ "removed": 0, "failed": 1 }));

    world.serves("42", &key);
}

fn an_event_from_a_newer_build_stops_every_job(world: &World) {
    let [old, current] = world.uploads_long_ago("42");
    let other = world.upload("7");
    world.database.sql("UPDATE events SET event_version = '2' WHERE aggregate_id = '7' AND sequence = 3");

    for job in ["reconcile", "sweep", "erase 7 --yes", "history 7"] {
        world.run(job).fails(1, "version 2, which this build does not know");
    }

    world.has_deleted_nothing("42");
    world.store.holds_only([old, current, other]);
}

fn a_new_etag_alone_prompts_one_check(world: &World) {
    let (key, s3) = (world.upload("42"), world.store.s3());
    s3.change_etag(&key);

    for reads in [1, 0] {
        s3.reset_counts();
        world.run("reconcile").exits(0).with(json!({ "live": 1, "changed": 0 }));
        assert_eq!(s3.count(Op::Get), reads);
    }

    world.run("show 42").exits(0).with(json!({ "key": key, "revision": 1 }));
}
