//! Orphans go after the window, and never before.

use blobtend::{Blobtend, Control, Settings};
use chrono::TimeDelta;
use serde_json::json;

use crate::world::{NO_WINDOW, World, block_on, unknown_key};

everywhere!(
    an_orphan_goes_once_its_window_has_passed,
    an_old_image_replaced_today_gets_the_whole_window,
    a_sweep_removes_known_orphans_and_leaves_unknown_ones_to_a_reconcile,
    a_database_clock_that_is_a_month_off_makes_nothing_go_early,
    a_process_undercuts_the_recorded_retention_only_if_that_is_allowed,
    an_open_handle_follows_a_recorded_retention_that_grows_past_its_own,
);
on_s3!(a_store_clock_that_is_a_month_off_makes_nothing_go_early);

fn an_orphan_goes_once_its_window_has_passed(world: &World) {
    let (due, recent) = world.days_ago(8, || (world.upload("42"), world.upload("42")));
    let current = world.days_ago(6, || world.upload("42"));
    let size = world.store.get(&due).unwrap().len();

    world.run("reconcile").exits(0).with(json!({
        "listed": 3, "live": 1, "retained": 1, "orphans": 1, "removed": 1, "bytes_freed": size,
    }));

    world.store.holds_only([recent, current]);
    assert_eq!(world.deleted("42"), [due]);
    world.run("show 42").exits(0).with(json!({ "revision": 3 }));
}

fn an_old_image_replaced_today_gets_the_whole_window(world: &World) {
    let [old] = world.uploads_long_ago("42");
    world.store.backdate(&old);
    let new = world.upload("42");

    world.run("reconcile").exits(0).with(json!({ "retained": 1, "orphans": 0 }));
    world.run("sweep").exits(0).with(json!({ "orphans": 0 }));

    world.store.holds_only([old, new]);
}

fn a_sweep_removes_known_orphans_and_leaves_unknown_ones_to_a_reconcile(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    let unknown = world.plant_unknown("42");

    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "listed": 0, "removed": 1 }));
    world.store.holds_only([&current, &unknown]);

    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([current]);
}

fn a_database_clock_that_is_a_month_off_makes_nothing_go_early(world: &World) {
    world.database.shift_clock(-30);
    let keys = [world.upload("42"), world.upload("42"), unknown_key("42")];
    world.store.put(&keys[2], "an upload under way");
    world.run("reconcile").exits(0).with(json!({ "retained": 2, "orphans": 0 }));
    world.run("sweep").exits(0).with(json!({ "orphans": 0 }));
    world.store.holds_only(&keys);

    world.database.shift_clock(0);
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
    let newest = world.upload("42");

    world.database.shift_clock(30);
    world.run("reconcile").exits(0).with(json!({ "retained": 2, "orphans": 0 }));
    world.run("sweep").exits(0).with(json!({ "orphans": 0 }));
    world.store.holds_only([&keys[1], &keys[2], &newest]);
}

fn a_process_undercuts_the_recorded_retention_only_if_that_is_allowed(world: &World) {
    let [old, current] = world.uploads_long_ago("42");

    world.run("config set retention 18months").exits(0);
    world.run("reconcile").exits(0).with(json!({ "retained": 1, "removed": 0 }));
    let recorded = world.run("config show").exits(0).json();

    for command in ["reconcile", "sweep", "claim --yes", "serve --listen 127.0.0.1:0"] {
        let refused = world.run(format!("{command} --retention 30d"));
        refused.fails(2, "--allow-short-retention").says("30d").says(recorded["retention"].as_str().unwrap());
    }
    for enough in ["18months", "24months"] {
        world.run(format!("reconcile --retention {enough}")).exits(0).with(json!({ "removed": 0 }));
    }
    world.store.holds_only([&old, &current]);

    world
        .run("reconcile --retention 30d --allow-short-retention")
        .exits(0)
        .with(json!({ "retention": "30d", "removed": 1 }));
    world.run("config show").exits(0).with(recorded);
    world.store.holds_only([current]);
}

fn an_open_handle_follows_a_recorded_retention_that_grows_past_its_own(world: &World) {
    let keys = world.days_ago(3, || [world.upload("42"), world.upload("42")]);
    let settings = Settings { retention: "1d".parse().ok(), ..world.settings() };
    let blobtend = block_on(Blobtend::open(settings)).unwrap();
    let in_force = || block_on(blobtend.config()).unwrap().retention.to_string();
    let sweep = || block_on(blobtend.sweep(&Control::default())).unwrap().counts.removed;
    assert_eq!(in_force(), "1d");

    world.run("config set retention 5d").exits(0);
    assert_eq!((in_force(), sweep()), ("5d".into(), 0));
    world.store.holds_only(&keys);

    world.run("config set retention 1h").exits(0);
    assert_eq!((in_force(), sweep()), ("1d".into(), 1));
    world.store.holds_only([&keys[1]]);
}

fn a_store_clock_that_is_a_month_off_makes_nothing_go_early(world: &World) {
    let mut keys = vec![world.upload("42"), world.upload("42")];

    for days in [30, -30] {
        world.store.s3().set_clock_offset(TimeDelta::days(days));
        keys.push(world.stalled_upload("42").key().to_string());

        world.run("reconcile").exits(0).with(json!({ "retained": keys.len() - 1, "orphans": 0 }));
        world.store.holds_only(&keys);
    }
}
