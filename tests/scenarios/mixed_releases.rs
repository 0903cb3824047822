//! A process of 0.1.0 that outlives the migration knows none of the newer rules, so it must do nothing.

use blobtend_testkit::{Op, png, tool};
use serde_json::json;

use crate::world::{NO_WINDOW, World, eventually, lists_images};

macro_rules! with_the_first_release {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            scenario!($scenario, sqlite, Sqlite, S3, "needs blobtend 0.1.0, which .ci/services builds");
            scenario!($scenario, postgres, Postgres, S3, "needs PostgreSQL and blobtend 0.1.0");
        }
    )+};
}

with_the_first_release!(
    an_old_server_appends_nothing_and_its_sweeps_remove_nothing,
    an_old_run_that_is_listing_deletes_nothing,
    an_old_run_that_has_deleted_removes_nothing,
    an_old_command_does_not_start,
);

fn first_release(world: &World) -> World {
    world.with_binary(tool("blobtend-0.1.0"))
}

fn migrate(world: &World) {
    world.run("config set retention 7d").exits(0);
}

fn an_old_server_appends_nothing_and_its_sweeps_remove_nothing(world: &World) {
    let old = first_release(world);
    let (_server, api) = old.api("");
    let _sweeper = old.serve(format!("--sweep 1s --reconcile off {NO_WINDOW}"));
    let first = api.upload("42")["key"].as_str().unwrap().to_owned();

    migrate(world);

    let history = world.history("42");
    for request in
        ["PUT /v1/avatars/42", "PUT /v1/avatars/43", "DELETE /v1/avatars/42", "POST /v1/avatars/42/erase"]
    {
        assert!(api.call(request).body(png(1)).send().status >= 500, "{request}");
    }
    assert_eq!((world.history("42"), world.history("43")), (history, Vec::new()));

    world.upload("42");
    let failures = || world.outcomes("sweep").iter().filter(|outcome| *outcome == "failed").count();
    let before = failures();
    eventually("two more sweeps have failed", || failures() >= before + 2);
    world.has_deleted_nothing("42");
    assert!(world.store.get(&first).is_some());
}

fn an_old_run_that_is_listing_deletes_nothing(world: &World) {
    let old = first_release(world);
    let keys = [old.upload("42"), old.upload("42")];
    let gate = world.store.hold(lists_images);
    let run = old.start(format!("reconcile {NO_WINDOW}")).until_held_at(&gate);

    migrate(world);

    run.release(&gate).exits(1).with(json!({ "removed": 0 }));
    world.has_deleted_nothing("42");
    world.store.holds_only(keys);
}

fn an_old_run_that_has_deleted_removes_nothing(world: &World) {
    let old = first_release(world);
    let [replaced, current] = [old.upload("42"), old.upload("42")];
    let gate = world.store.hold(|request| request.op == Op::Put && request.key().contains("/seals/"));
    let run = old.start(format!("sweep {NO_WINDOW}")).until_held_at(&gate);
    assert_eq!(old.deleted("42"), [replaced.as_str()]);

    migrate(world);

    run.release(&gate).exits(1).with(json!({ "removed": 0 }));
    world.store.holds_only([&replaced, &current]);
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
}

fn an_old_command_does_not_start(world: &World) {
    let keys = [world.upload("42"), world.upload("42")];

    first_release(world).run(format!("reconcile {NO_WINDOW}")).fails(1, "newer");

    world.store.holds_only(keys);
}
