//! A file that blobtend did not write goes only on evidence that is whole, and newer than its window.

use std::fs::File;

use blobtend_testkit::png;
use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::world::{NO_WINDOW, Reply, World, is_image, unknown_key};

on_s3!(
    a_file_that_an_import_replaced_waits_for_a_complete_import,
    a_file_that_an_import_withdrew_waits_too,
    the_application_can_go_back_to_an_earlier_file_between_imports,
    an_import_inside_the_window_ends_no_wait,
    a_table_that_is_cut_short_or_of_other_owners_ends_no_wait,
    a_table_is_as_old_as_its_file,
    a_file_that_has_waited_a_further_week_is_held,
    the_clock_is_enough_under_an_exclusive_claim,
    the_clock_is_enough_for_a_file_that_a_command_replaced,
    a_claim_after_an_import_does_not_vouch_for_unknown_keys,
    an_earlier_file_that_a_table_names_after_a_command_is_protected,
    files_named_after_one_in_use_are_kept_under_any_claim,
    files_named_after_a_protected_one_or_an_upload_are_kept,
    a_derived_file_goes_in_the_run_after_its_original,
    files_that_are_put_back_after_a_wrong_cleanup_are_held,
    a_replaced_upload_that_is_put_back_is_held,
    an_erased_name_of_the_application_that_is_back_is_held,
    a_late_write_of_a_key_that_nobody_can_use_is_removed_again,
    a_second_template_retires_nothing_that_was_never_copied,
    a_slot_that_moved_before_the_template_was_set_retires_nothing,
    a_template_stays_until_its_objects_are_copied_and_retired,
    a_template_can_be_given_up_by_force,
);

const FIRST: &str = "avatars/1/first.png";
const SECOND: &str = "avatars/1/second.png";
const OTHER: &str = "avatars/2/other.png";
const TABLE_AT_FIRST: [&str; 2] = ["1,avatars/1/first.png", "2,avatars/2/other.png"];
const TABLE: [&str; 2] = ["1,avatars/1/second.png", "2,avatars/2/other.png"];

const AVATARS: &str = "users/{owner}/avatar.png";
const COVERS: &str = "users/{owner}/cover.png";

fn adopt(world: &World) {
    world.plant(&[FIRST, OTHER]);
    world.days_ago(60, || {
        world.import(&TABLE_AT_FIRST).exits(0);
        world.run("claim --yes").exits(0);
    });
}

/// The window is a week, so after ten days only an import is lacking.
fn replace_by_import(world: &World, days_ago: i64) {
    adopt(world);
    world.plant(&[SECOND]);
    world.days_ago(days_ago, || world.import(&TABLE)).exits(0).with(json!({ "replaced": 1 }));
}

#[track_caller]
fn assert_first_awaits_an_import(world: &World) {
    world.run("sweep").exits(0).with(json!({ "removed": 0 }));
    let counts = json!({ "retained": 1, "awaiting_import": 1, "held": 0, "removed": 0 });
    world.run("reconcile --allow-unknown 9 --report report").exits(0).with(counts);
    world.reports(FIRST, "retained", "complete import");
    world.has_deleted_nothing("1");
}

/// The most that a run can be told to remove.
fn clean(world: &World) -> Reply {
    world.run(format!("reconcile {NO_WINDOW} --allow-unknown 999 --report report"))
}

fn a_file_that_an_import_replaced_waits_for_a_complete_import(world: &World) {
    replace_by_import(world, 10);

    assert_first_awaits_an_import(world);
    world.run(format!("explain {FIRST}")).with(json!({ "verdict": "retained" })).says("complete import");

    world.import(&TABLE).exits(0);
    world.run("sweep").exits(0).with(json!({ "removed": 1, "awaiting_import": 0 }));
    world.store.holds_only([SECOND, OTHER]);
}

fn a_file_that_an_import_withdrew_waits_too(world: &World) {
    adopt(world);
    let table = ["1,", TABLE[1]];
    world.days_ago(10, || world.import(&table)).exits(0).with(json!({ "cleared": 1 }));

    assert_first_awaits_an_import(world);

    world.import(&table).exits(0);
    world.run("reconcile").exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([OTHER]);
}

fn the_application_can_go_back_to_an_earlier_file_between_imports(world: &World) {
    replace_by_import(world, 10);
    world.run("sweep").exits(0);

    world.import(&TABLE_AT_FIRST).exits(0).with(json!({ "replaced": 1 }));

    world.run("reconcile").exits(0).with(json!({ "live": 2, "removed": 0 }));
    world.serves("1", FIRST);
}

fn an_import_inside_the_window_ends_no_wait(world: &World) {
    replace_by_import(world, 10);

    world.days_ago(4, || world.import(&TABLE)).exits(0);

    assert_first_awaits_an_import(world);
}

fn a_table_that_is_cut_short_or_of_other_owners_ends_no_wait(world: &World) {
    replace_by_import(world, 10);

    world.import(&TABLE[..1]).with(json!({ "unchanged": 1 }));
    assert_first_awaits_an_import(world);

    world.plant(&["avatars/logo.png"]);
    world
        .import(&["team-1,avatars/logo.png", "team-2,", "team-3,", "team-4,"])
        .with(json!({ "imported": 1 }));
    assert_first_awaits_an_import(world);
}

fn a_table_is_as_old_as_its_file(world: &World) {
    replace_by_import(world, 10);
    let import_an_export_of = |days_ago| {
        let exported = Utc::now() - TimeDelta::days(days_ago);
        File::open(world.path("table.csv")).unwrap().set_modified(exported.into()).unwrap();
        world.run("import table.csv").exits(0).with(json!({ "unchanged": 2 }));
    };

    import_an_export_of(4);
    assert_first_awaits_an_import(world);

    import_an_export_of(2);
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
}

fn a_file_that_has_waited_a_further_week_is_held(world: &World) {
    replace_by_import(world, 15);

    world.run("sweep").with(json!({ "removed": 0 }));
    world
        .run("reconcile --allow-unknown 9 --report report")
        .exits(3)
        .with(json!({ "held": 1, "removed": 0 }));
    world.reports(FIRST, "held", "complete import");

    world.import(&TABLE).exits(0);
    world.run("reconcile").exits(0).with(json!({ "held": 0, "removed": 1 }));
}

fn the_clock_is_enough_under_an_exclusive_claim(world: &World) {
    replace_by_import(world, 10);
    world.run("claim --yes --exclusive").exits(0);

    world.run("sweep").exits(0).with(json!({ "removed": 1, "awaiting_import": 0 }));

    world.store.holds_only([SECOND, OTHER]);
}

fn the_clock_is_enough_for_a_file_that_a_command_replaced(world: &World) {
    adopt(world);
    let uploaded = world.days_ago(10, || world.upload("1"));

    world.run("sweep").exits(0).with(json!({ "removed": 1, "awaiting_import": 0 }));

    world.store.holds_only([&uploaded, OTHER]);
}

fn a_claim_after_an_import_does_not_vouch_for_unknown_keys(world: &World) {
    adopt(world);
    let since_the_export = unknown_key("3");
    world.store.s3().put_at(&since_the_export, png(3), Utc::now() - TimeDelta::days(30));
    world.run("claim --yes").exits(0);

    world.run("reconcile --allow-unknown 9").exits(3).with(json!({ "held": 1, "removed": 0 }));

    world.import(&TABLE_AT_FIRST).exits(0);
    world.run("reconcile --allow-unknown 9").exits(0).with(json!({ "removed": 1 }));
}

fn an_earlier_file_that_a_table_names_after_a_command_is_protected(world: &World) {
    replace_by_import(world, 10);
    let uploaded = world.upload("1");

    world.import(&TABLE_AT_FIRST).with(json!({ "imported": 0, "protected": 1 }));

    world.run("claim --yes --exclusive").exits(0);
    clean(world).exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([FIRST, &uploaded, OTHER]);
}

fn files_named_after_one_in_use_are_kept_under_any_claim(world: &World) {
    let original = "avatars/12/portrait.jpg";
    let derived = [
        "avatars/12/portrait.jpg.96x96_q85.jpg",
        "avatars/12/thumb_portrait.jpg",
        "avatars/12/conversions/portrait-thumb.jpg",
        "avatars/cache/12/portrait.webp",
    ];
    world.plant(&[original]);
    world.plant(&derived);
    world.import(&[&format!("12,{original}")]).exits(0);

    for (claim, unrelated) in
        [("", "avatars/12/portraits.jpg"), ("--exclusive", "avatars/13/portrait.jpg.96x96_q85.jpg")]
    {
        world.plant(&[unrelated]);
        world.run(format!("claim --yes {claim} --key-pattern '.*'")).exits(0);
        clean(world).exits(0).with(json!({ "live": 5, "derived": 4, "held": 0, "removed": 1 }));
        world.store.holds_only(derived.iter().chain([&original]));
    }
    let explained = world.run(format!("explain {}", derived[1]));
    explained.exits(0).with(json!({ "verdict": "live" })).says("built on").says(original);
}

fn files_named_after_a_protected_one_or_an_upload_are_kept(world: &World) {
    let uploaded = world.upload("1");
    let thumbnail = uploaded.replace(".png", "_thumb.jpg");
    let planted = ["avatars/placeholder.png", "avatars/placeholder-96.png", &thumbnail, OTHER];
    world.plant(&planted);
    world.import(&[",avatars/placeholder.png", TABLE[1]]).exits(3).with(json!({ "protected": 1 }));
    world.run("claim --yes --exclusive --key-pattern '.*'").exits(0);

    clean(world).exits(0).with(json!({ "derived": 2, "removed": 0 }));

    world.store.holds_only(planted.into_iter().chain([uploaded.as_str()]));
}

fn a_derived_file_goes_in_the_run_after_its_original(world: &World) {
    let thumbnail = "avatars/1/first.png.96x96.png";
    adopt(world);
    world.plant(&[thumbnail]);
    world.run("claim --yes --exclusive --key-pattern '.*'").exits(0);
    world.run("clear 1").exits(0);
    world.run("reconcile").exits(0).with(json!({ "retained": 1, "derived": 1, "removed": 0 }));

    clean(world).exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([thumbnail, OTHER]);

    clean(world).exits(0).with(json!({ "derived": 0, "removed": 1 }));
    world.store.holds_only([OTHER]);
}

#[track_caller]
fn assert_held_as_back(world: &World, keys: &[&str]) {
    for claim in ["", "--exclusive"] {
        world.run(format!("claim --yes {claim}")).exits(0);
        world.run(format!("sweep {NO_WINDOW}")).with(json!({ "removed": 0 }));
        clean(world).exits(3).with(json!({ "held": keys.len(), "removed": 0 }));
        for key in keys {
            world.reports(key, "held", "after its removal");
            world.run(format!("explain {key}")).with(json!({ "verdict": "held" })).says("after its removal");
            assert!(world.store.get(key).is_some(), "{key} is gone");
        }
    }
}

fn files_that_are_put_back_after_a_wrong_cleanup_are_held(world: &World) {
    world.store.enable_versioning();
    let forgotten = ["avatars/logos/acme.png", &unknown_key("7")];
    world.plant(&forgotten);
    adopt(world);
    world.run("claim --yes --key-pattern '.*'").exits(0);
    world.run("reconcile --allow-unknown 2").exits(0).with(json!({ "removed": 2 }));

    forgotten.iter().for_each(|key| world.store.remove_delete_marker(key));

    clean(world).exits(3).with(json!({ "held": 2, "removed": 0 }));
    world.reports(forgotten[1], "held", "after its removal");
    // Under an exclusive claim, a key of this shape could only be a late write.
    world.store.remove(forgotten[1]);
    assert_held_as_back(world, &forgotten[..1]);
}

fn a_replaced_upload_that_is_put_back_is_held(world: &World) {
    world.store.enable_versioning();
    let [replaced, _] = world.uploads_long_ago("42");
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));

    world.store.remove_delete_marker(&replaced);

    assert_held_as_back(world, &[&replaced]);
}

fn an_erased_name_of_the_application_that_is_back_is_held(world: &World) {
    adopt(world);
    world.run("erase 1 --yes").exits(0).with(json!({ "removed": 1 }));

    world.plant(&[FIRST]);

    assert_held_as_back(world, &[FIRST]);
}

fn a_late_write_of_a_key_that_nobody_can_use_is_removed_again(world: &World) {
    let (current, erased) = (world.upload("1"), world.upload("2"));
    world.run(format!("upload 1 {} --if-revision 0", world.image())).exits(4);
    world.plant_unknown("3");
    world.plant(&[unknown_key(".staging/4").trim_end_matches(".png")]);
    let mut late = world.store.keys();
    late.retain(|key| is_image(key) && *key != current);
    assert!(late.len() == 4 && late.contains(&erased), "{late:?}");
    world.run("erase 2 --yes").exits(0);
    clean(world).exits(0).with(json!({ "removed": 3 }));

    late.iter().for_each(|key| world.plant(&[key]));

    clean(world).exits(0).with(json!({ "held": 0, "removed": 4 }));
    world.store.holds_only([current]);
}

/// Gives owners 1 and 2 an old image each.
fn plant_legacy(world: &World, template: &str) -> [String; 2] {
    let keys = ["1", "2"].map(|owner| template.replace("{owner}", owner));
    for key in &keys {
        world.store.put(key, png(1));
        world.store.backdate(key);
    }
    keys
}

fn a_second_template_retires_nothing_that_was_never_copied(world: &World) {
    let (_, covers) = (plant_legacy(world, AVATARS), plant_legacy(world, COVERS));
    world.days_ago(30, || {
        world.run(format!("legacy set {AVATARS}")).exits(0);
        world.run("legacy backfill").exits(0).with(json!({ "copied": 2 }));
    });
    world.run("legacy retire").exits(0).with(json!({ "removed": 2 }));
    world.run(format!("legacy set {COVERS}")).exits(0);

    let retire = world.run(format!("legacy retire {NO_WINDOW} --even-if-overwritten"));
    retire.exits(0).with(json!({ "foreign": 2, "removed": 0 }));
    let receipt = json!({ "complete": false, "unsure": [{ "key": covers[0] }] });
    world.run("erase 1 --yes").exits(3).with(json!({ "removed": 1, "receipt": receipt }));

    world.store.holds_only(covers.into_iter().chain([world.run("show 2").key()]));
}

fn a_slot_that_moved_before_the_template_was_set_retires_nothing(world: &World) {
    let originals = plant_legacy(world, AVATARS);
    world.days_ago(40, || world.upload("1"));
    let current = world.days_ago(30, || {
        world.run(format!("legacy set {AVATARS}")).exits(0);
        ["1", "2"].map(|owner| world.upload(owner))
    });
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));

    world.run("legacy retire").exits(0).with(json!({ "foreign": 1, "removed": 1 }));

    world.store.holds_only(current.iter().chain(&originals[..1]));
}

fn a_template_stays_until_its_objects_are_copied_and_retired(world: &World) {
    let originals = plant_legacy(world, AVATARS);
    let assert_refused = |next_step| {
        for change in ["legacy unset".to_owned(), format!("legacy set {COVERS}")] {
            world.run(change).fails(2, next_step).says("--force");
        }
        world.run("config show").with(json!({ "legacy": AVATARS }));
        world.run(format!("legacy set {AVATARS}")).exits(0);
    };
    world.run(format!("legacy set {AVATARS}")).exits(0);

    assert_refused("legacy backfill");
    world.serves("1", &originals[0]);

    world.run("legacy backfill").exits(0).with(json!({ "copied": 2 }));
    assert_refused("legacy retire");

    world.run(format!("legacy retire {NO_WINDOW}")).exits(0).with(json!({ "removed": 2 }));
    world.run("legacy unset").exits(0).with(json!({ "legacy": null }));
}

fn a_template_can_be_given_up_by_force(world: &World) {
    let (avatars, covers) = (plant_legacy(world, AVATARS), plant_legacy(world, COVERS));
    world.run(format!("legacy set {AVATARS}")).exits(0);

    world.run(format!("legacy set {COVERS} --force")).exits(0);
    world.serves("1", &covers[0]);
    world.run("legacy unset --force").exits(0).with(json!({ "legacy": null }));

    world.store.holds_only(avatars.iter().chain(&covers));
}

#[test]
fn a_thumbnail_that_a_wrong_column_recorded_is_kept() {
    let world = World::local();
    world.plant(&["avatars/ann.png", "avatars/ann_thumb.png"]);
    world.days_ago(30, || {
        world.import(&["1,avatars/ann_thumb.png"]).exits(0);
        world.import(&["1,avatars/ann.png"]).exits(0);
        world.run("claim --yes").exits(0);
    });
    world.import(&["1,avatars/ann.png"]).exits(0);

    world.run("sweep").exits(0).with(json!({ "removed": 0 }));
    world.run("reconcile").exits(0).with(json!({ "derived": 1, "removed": 0 }));
}

#[test]
fn a_table_needs_a_row_for_a_slot_that_an_import_cleared() {
    let world = World::local();
    adopt(&world);
    world.days_ago(30, || world.import(&[TABLE_AT_FIRST[0], "2,"])).exits(0).with(json!({ "cleared": 1 }));

    world.import(&TABLE_AT_FIRST[..1]).with(json!({ "complete": false, "absent": 1 }));

    world.run("sweep").with(json!({ "removed": 0 }));
}

#[test]
fn a_table_whose_rows_name_no_files_is_incomplete() {
    let world = World::local();
    let keys: Vec<_> = (0..12).map(|n| format!("avatars/{n}.png")).collect();
    world.plant(&Vec::from_iter(keys.iter().map(String::as_str)));
    let import = |row: &dyn Fn(usize) -> String| {
        let rows: Vec<_> = (0..12).map(|n| format!("{n},{}", row(n))).collect();
        world.import(&Vec::from_iter(rows.iter().map(String::as_str)))
    };
    import(&|n| keys[n].clone()).exits(0);

    let teams = import(&|n| if n == 0 { keys[0].clone() } else { "logos/team".into() });

    teams.exits(3).with(json!({ "complete": false })).says("name no file");
}

#[test]
fn a_legacy_object_that_an_import_left_waits_for_another_import() {
    let world = World::local();
    world.plant(&["users/1/avatar.png", SECOND]);
    world.days_ago(10, || {
        world.run(format!("legacy set {AVATARS}")).exits(0);
        world.import(&TABLE[..1]).exits(0);
        world.run("claim --yes").exits(0);
    });

    world.run("legacy retire").exits(0).with(json!({ "removed": 0, "awaiting_import": 1 }));

    world.import(&TABLE[..1]).exits(0);
    world.run("legacy retire").exits(0).with(json!({ "trashed": 1 }));
}
