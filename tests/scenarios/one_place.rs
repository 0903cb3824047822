//! Nothing is removed from a place that another database has marked, and a copy tells no hook.

use std::fs;

use blobtend_testkit::{Receiver, png};
use serde_json::json;

use crate::world::{NO_WINDOW, World, eventually, is_image, unknown_key};

on_s3!(
    a_copy_with_a_prefix_of_its_own_leaves_the_legacy_folder_alone,
    another_database_with_the_same_template_leaves_the_legacy_folder_alone,
    a_folder_that_another_database_has_marked_is_foreign,
    a_database_inside_a_marked_prefix_removes_only_its_own_uploads,
    a_copy_at_the_same_address_cannot_erase_what_the_original_serves,
    any_real_job_leaves_an_earlier_copy_behind,
    a_dry_run_leaves_no_copy_behind,
    a_refused_database_tells_the_hook_nothing_until_it_is_claimed,
    a_claim_of_another_prefix_pauses_the_hook,
);

const TEMPLATE: &str = "users/{owner}/avatar.png";
const ORIGINALS: [&str; 2] = ["users/1/avatar.png", "users/2/avatar.png"];

/// Owner 1's original is due to be retired, and owner 2 falls back to theirs.
fn start_migrating(world: &World) {
    for key in ORIGINALS {
        world.store.put(key, png(1));
        world.store.backdate(key);
    }
    world.days_ago(30, || {
        world.run(format!("legacy set {TEMPLATE}")).exits(0);
        world.upload("1");
    });
    world.run("sweep").exits(0);
}

#[track_caller]
fn assert_takes_the_legacy_folder_only_by_force(other: &World) {
    let retire = other.run("legacy retire");
    let erase = other.run("erase 2 --yes");
    assert!(ORIGINALS.iter().all(|key| other.store.get(key).is_some()), "{retire}{erase}");
    retire.exits(5).says("--force");
    assert_ne!(erase.code, Some(0), "{erase}");

    other.run(format!("legacy set {TEMPLATE} --force")).exits(0);
    other.run("queue retry").exits(0);
    other.run("legacy retire").exits(0);
    assert_eq!(other.store.get(ORIGINALS[0]), None);
}

fn a_copy_with_a_prefix_of_its_own_leaves_the_legacy_folder_alone(world: &World) {
    start_migrating(world);
    let staging = world.with_database(world.database.copy());

    staging.run("claim --prefix staging --yes").exits(0);

    assert_takes_the_legacy_folder_only_by_force(&staging);
}

fn another_database_with_the_same_template_leaves_the_legacy_folder_alone(world: &World) {
    start_migrating(world);
    let staging = world.stranger();

    staging.days_ago(30, || {
        staging.run(format!("legacy set {TEMPLATE} --prefix staging")).with(json!({ "template": TEMPLATE }));
        staging.upload("1");
    });

    assert_takes_the_legacy_folder_only_by_force(&staging);
    assert!(world.store.keys().iter().any(|key| key.starts_with("users/") && !is_image(key)));
}

/// A second database, at `avatars/teams`, with one image.
fn nest(world: &World) -> (World, String) {
    let inner = world.stranger();
    let key =
        inner.days_ago(365, || inner.run(format!("upload 1 {} --prefix avatars/teams", inner.image())).key());
    inner.run("sweep").exits(0);
    (inner, key)
}

fn a_folder_that_another_database_has_marked_is_foreign(world: &World) {
    let (inner, uploaded) = nest(world);
    // To the outer database, the second looks like an upload of the owner "teams".
    let theirs = [&uploaded, &unknown_key("teams"), "avatars/teams/logo.png"];
    world.plant(&theirs[1..]);
    world.plant(&["avatars/teams-old/banner.png"]);
    let in_the_folder =
        || Vec::from_iter(world.store.keys().into_iter().filter(|key| key.contains("/teams/")));
    let before = in_the_folder();

    let shapes = json!([{ "examples": ["avatars/teams-old/banner.png"] }]);
    world.run("reconcile --dry-run").with(json!({ "orphans": 0, "foreign_shapes": shapes }));

    world.run("claim --yes --exclusive --key-pattern '.*'").exits(0);
    let reconcile = world.run(format!("reconcile {NO_WINDOW} --allow-unknown 999 --report report"));
    reconcile.exits(0).with(json!({ "removed": 1 }));
    for key in theirs {
        assert_eq!(world.reported(key)["verdict"], "foreign");
        world.run(format!("explain {key}")).with(json!({ "verdict": "foreign" }));
    }
    world.run("erase teams --yes").with(json!({ "removed": 0 }));

    assert_eq!(in_the_folder(), before);
    inner.serves("1", &uploaded);
}

fn a_database_inside_a_marked_prefix_removes_only_its_own_uploads(world: &World) {
    let (inner, _replaced) = nest(world);
    let current = inner.days_ago(30, || inner.upload("1"));
    let outers = world.upload("7");
    let unknown = world.plant_unknown("teams/2");

    let reconcile = inner.run(format!("reconcile {NO_WINDOW} --allow-unknown 999"));
    reconcile.exits(3).with(json!({ "held": 1, "removed": 1 }));
    inner.run("erase 2 --yes").exits(3).with(json!({ "removed": 0 }));

    world.store.holds_only([current, outers, unknown]);
}

fn a_copy_at_the_same_address_cannot_erase_what_the_original_serves(world: &World) {
    let key = world.upload("42");
    world.run("sweep").exits(0);
    let copy = world.database.copy();
    world.run("sweep").exits(0);
    world.database.restore(&copy);

    world.run("erase 42 --yes").exits(5).says("blobtend claim").with(json!({ "removed": 0 }));
    world.store.holds_only([key]);

    world.run("claim --yes").exits(0);
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
}

fn any_real_job_leaves_an_earlier_copy_behind(world: &World) {
    world.run(format!("legacy set {TEMPLATE}")).exits(0);
    world.upload("42");
    world.run("sweep").exits(0);

    for job in ["sweep", "reconcile", "legacy retire", "erase nobody --yes"] {
        let copy = world.database.copy();
        world.run(job).exits(0);
        world.database.restore(&copy);

        world.run("sweep").fails(5, "blobtend claim");
        world.run("reconcile").fails(5, "blobtend claim");

        world.run("claim --yes").exits(0);
        world.run("sweep").exits(0);
    }
    assert!(world.store.keys().iter().any(|key| key.starts_with("avatars/.blobtend/stamps/")));
}

fn a_dry_run_leaves_no_copy_behind(world: &World) {
    let [_, _] = world.uploads_long_ago("42");
    let copy = world.database.copy();
    world.run("reconcile --dry-run").exits(0);
    world.database.restore(&copy);

    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
}

fn set_hook(world: &World, receiver: &Receiver, flags: &str) {
    world.run(format!("config set cache-hook http://{}/ {flags}", receiver.address())).exits(0);
}

/// The type and the owner of each message.
fn told(receiver: &Receiver) -> Vec<String> {
    let messages = receiver.requests().into_iter().map(|sent| sent.json);
    messages.map(|it| format!("{} {}", it["type"], it["data"]["owner"]).replace('"', "")).collect()
}

fn a_refused_database_tells_the_hook_nothing_until_it_is_claimed(world: &World) {
    let receiver = Receiver::start();
    world.upload("42");
    set_hook(world, &receiver, "");
    world.run("sweep").exits(0);
    let staging = world.with_database(world.database.copy());

    staging.run("erase 42 --yes").exits(5).with(json!({ "hook_accepted": 0 }));
    staging.run("sweep").exits(5);
    staging.run("reconcile").exits(5);
    let refusals = || staging.outcomes("sweep").iter().filter(|outcome| *outcome == "refused").count();
    let server = staging.serve("--sweep 1s --reconcile off");
    eventually("the server has been refused twice", || refusals() >= 3);
    server.stop();
    assert_eq!(told(&receiver), [""; 0]);

    staging.run("claim --yes").exits(0);
    staging.run("sweep").exits(0).with(json!({ "removed": 1 }));
    assert_eq!(told(&receiver), ["avatar.erased 42", "key.erased 42"]);
}

/// `place` is the flag that says where the database has moved to.
#[track_caller]
fn assert_a_move_pauses_the_hook(world: &World, receiver: &Receiver, place: &str) {
    let upload_and_sweep = |owner| {
        world.run(format!("upload {owner} {} {place}", world.image())).exits(0);
        world.run(format!("sweep {place}")).with(json!({ "hook_failed": 0 }));
    };
    world.run(format!("claim --yes {place}")).exits(0);

    upload_and_sweep("7");
    assert_eq!(told(receiver), [""; 0]);

    set_hook(world, receiver, place);
    upload_and_sweep("8");
    assert!(told(receiver).contains(&"avatar.selected 8".to_owned()), "{:?}", told(receiver));
}

fn a_claim_of_another_prefix_pauses_the_hook(world: &World) {
    let receiver = Receiver::start();
    world.upload("42");
    set_hook(world, &receiver, "");

    assert_a_move_pauses_the_hook(&world.with_database(world.database.copy()), &receiver, "--prefix staging");
}

#[test]
fn a_claim_of_another_store_pauses_the_hook() {
    let (world, receiver) = (World::local(), Receiver::start());
    world.upload("42");
    set_hook(&world, &receiver, "");
    fs::rename(world.path("objects"), world.path("moved")).unwrap();

    assert_a_move_pauses_the_hook(&world, &receiver, "--store moved");
}

#[test]
fn the_mark_in_a_legacy_folder_ends_with_the_template() {
    let world = World::local();
    let marks = || world.store.keys().iter().filter(|key| key.starts_with("users/.blobtend/")).count();
    start_migrating(&world);
    assert_eq!(marks(), 1);

    world.run("legacy unset --force").exits(0);

    assert_eq!(marks(), 0);
}

#[test]
fn a_sweep_sees_a_database_that_has_settled_below_since_the_last_listing() {
    let world = World::local();
    world.plant(&["avatars/teams/x.png"]);
    world.days_ago(30, || {
        world.import(&["1,avatars/teams/x.png"]).exits(0);
        world.run("claim --yes").exits(0);
        world.run("clear 1").exits(0);
    });
    world.stranger().run("claim --prefix avatars/teams --yes").exits(0);

    world.run("sweep").exits(3).with(json!({ "removed": 0 }));

    world.run("queue list").says("remove avatars/teams/.blobtend/");
}
