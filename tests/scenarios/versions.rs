//! A bucket that keeps versions.

use blobtend_testkit::{Action, Op, Quirks};
use serde_json::json;

use crate::world::{Backend, Engine, NO_WINDOW, World};

on_s3!(
    bytes_are_hidden_until_their_versions_are_removed,
    an_erase_removes_the_owners_versions_however_they_were_hidden,
    only_keys_that_the_log_deleted_lose_their_versions,
    a_missing_permission_matters_only_where_it_leaves_bytes_behind,
    a_store_without_the_api_fails_no_run_and_leaves_the_receipt_open,
    a_reconcile_removes_the_versions_that_an_erase_could_not,
    versions_stay_if_ownership_is_lost_after_they_were_listed,
);

mod on_minio {
    scenario!(bytes_are_hidden_until_their_versions_are_removed, reconcile, Sqlite, Minio, "needs MinIO");
    scenario!(
        an_erase_removes_the_owners_versions_however_they_were_hidden,
        erase,
        Sqlite,
        Minio,
        "needs MinIO"
    );
}

/// Two uploads, the first of which a sweep has hidden.
fn hidden_and_current(world: &World, owner: &str) -> [String; 2] {
    world.store.enable_versioning();
    let keys = world.uploads_long_ago(owner);
    world.run("sweep").exits(0).with(json!({ "removed": 1, "bytes_freed": 0 }));
    keys
}

fn size(world: &World, key: &str) -> usize {
    world.store.get(key).unwrap().len()
}

fn bytes_are_hidden_until_their_versions_are_removed(world: &World) {
    world.store.enable_versioning();
    let [first, second] = world.uploads_long_ago("42");
    let sizes = [&first, &second].map(|key| size(world, key));

    world.run("reconcile").exits(0).with(json!({ "removed": 1, "bytes_freed": 0, "bytes_hidden": sizes[0] }));
    world.run("reconcile --dry-run --remove-versions").exits(0).with(json!({ "versions_removed": 0 }));
    assert_eq!(world.store.count_versions(&first), 2);

    let current = world.upload("42");
    let freed =
        json!({ "removed": 1, "versions_removed": 2, "bytes_freed": sizes[0] + sizes[1], "bytes_hidden": 0 });
    world.run(format!("reconcile --remove-versions {NO_WINDOW}")).exits(0).with(freed);

    assert_eq!([&first, &second, &current].map(|key| world.store.count_versions(key)), [0, 0, 1]);
    world.run("sweep --remove-versions").exits(0).with(json!({ "versions_removed": 0, "bytes_freed": 0 }));
    world.serves("42", &current);
}

fn an_erase_removes_the_owners_versions_however_they_were_hidden(world: &World) {
    let [ours, before, after] = ["42", "41", "420"].map(|owner| hidden_and_current(world, owner));

    world
        .run("erase 42 --yes")
        .exits(0)
        .with(json!({ "removed": 1, "versions_removed": 2, "bytes_hidden": 0 }));

    let versions = [ours, before, after].map(|keys| keys.map(|key| world.store.count_versions(&key)));
    assert_eq!(versions, [[0, 0], [2, 1], [2, 1]]);
}

fn only_keys_that_the_log_deleted_lose_their_versions(world: &World) {
    let [hidden, current] = hidden_and_current(world, "42");
    let [protected, _] = hidden_and_current(world, "43");
    let longer = format!("{hidden}.bak");
    for key in [&longer, &current] {
        world.store.put(key, "overwritten");
        world.store.remove(key);
    }
    world.write("rows.csv", format!("owner,key\n7,{protected}\n8,{protected}\n"));
    world.run("import rows.csv").says(&protected);
    // A queue that lies must not be enough.
    world.database.sql(format!(
        "INSERT INTO removals (key, owner, size, queued_at, removed_at, answer)
         SELECT '{current}', owner, size, queued_at, removed_at, answer FROM removals WHERE key = '{hidden}'"
    ));

    world.run_as_text("sweep --remove-versions").exits(0).says("1  emptied   of old versions; ");

    assert_eq!(
        [hidden, longer, current, protected].map(|key| world.store.count_versions(&key)),
        [0, 2, 3, 2]
    );
}

fn a_missing_permission_matters_only_where_it_leaves_bytes_behind(world: &World) {
    let [hidden, current] = hidden_and_current(world, "42");
    world.store.always(|request| request.op == Op::ListVersions, Action::fail(403, "AccessDenied"));
    world.run("reconcile").exits(0).with(json!({ "needs": [] }));
    world.run("erase 43 --yes").exits(0).with(json!({ "needs": [] }));
    let left = json!({ "removed": 1, "versions_left": 2, "bytes_hidden": size(world, &current) });
    world.run("erase 42 --yes").exits(3).with(left).says("s3:ListBucketVersions");

    world.store.s3().stop_intercepting();
    world.store.s3().deny_delete(&hidden);
    let left = json!({ "versions_removed": 1, "versions_left": 1, "failed": 0 });
    world.run("sweep --remove-versions").exits(3).with(left).says("AccessDenied");

    world.store.s3().allow_delete(&hidden);
    world.run("erase 42 --yes").exits(0).with(json!({ "versions_removed": 1 }));
    assert_eq!([hidden, current].map(|key| world.store.count_versions(&key)), [0, 0]);
}

fn a_store_without_the_api_fails_no_run_and_leaves_the_receipt_open(world: &World) {
    let [_, current] = hidden_and_current(world, "42");
    world.store.s3().set_quirks(Quirks { no_versions_api: true, ..Quirks::default() });
    let hidden = json!({ "needs": [], "bytes_freed": 0, "bytes_hidden": size(world, &current) });
    world.run("erase 42 --yes").exits(3).with(hidden).with(json!({ "outcome": "done" })).says("old versions");
}

fn versions_stay_if_ownership_is_lost_after_they_were_listed(world: &World) {
    let [hidden, _] = hidden_and_current(world, "42");
    let gate = world.store.hold_answer(|request| request.op == Op::ListVersions);
    let sweep = world.start("sweep --remove-versions").until_held_at(&gate);

    world.stranger().upload("7");

    sweep.release(&gate).exits(5);
    assert_eq!(world.store.count_versions(&hidden), 2);
}

#[test]
fn a_bucket_without_versions_is_never_asked_for_them() {
    let world = World::new(Engine::Sqlite, Backend::S3);
    world.upload("42");
    world.run("erase 42 --yes").exits(0).with(json!({ "removed": 1, "bytes_hidden": 0 }));
    assert_eq!(world.store.s3().count(Op::ListVersions), 0);
}

fn a_reconcile_removes_the_versions_that_an_erase_could_not(world: &World) {
    let [erased, neighbour] = ["42", "7"].map(|owner| hidden_and_current(world, owner));
    world.store.once(|request| request.op == Op::ListVersions, Action::fail(403, "AccessDenied"));
    world.run("erase 42 --yes").exits(3).with(json!({ "versions_left": 2 }));

    world.run("reconcile").exits(0).with(json!({ "versions_removed": 2 }));
    let versions = [erased, neighbour].map(|keys| keys.map(|key| world.store.count_versions(&key)));
    assert_eq!(versions, [[0, 0], [2, 1]]);
}
