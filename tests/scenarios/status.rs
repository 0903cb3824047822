//! `status` exits 3 while something needs a person, and only then.

use serde_json::json;

use crate::world::World;

on_s3!(
    a_missing_image_needs_a_person_until_a_reconcile_finds_it_mended,
    refused_cleanup_needs_a_person,
    a_parked_removal_needs_a_person_before_any_run_meets_it,
    advice_needs_nobody_and_a_run_that_did_not_end_well_does,
);

#[track_caller]
fn is_well(world: &World) {
    world.run("status").exits(0).with(json!({ "ok": true }));
}

#[track_caller]
fn needs_a_person(world: &World, words: &str) {
    world.run("status").exits(3).with(json!({ "ok": false })).says(words);
    world.run_as_text("status").exits(3).says(words);
}

fn a_missing_image_needs_a_person_until_a_reconcile_finds_it_mended(world: &World) {
    let key = world.upload("42");
    is_well(world);

    world.store.remove(&key);
    world.run("reconcile").exits(3);
    needs_a_person(world, "1 missing from the store");

    world.stranger().upload("7");
    world.run("reconcile").exits(5);
    needs_a_person(world, "found 1 missing");

    world.run("claim --yes").exits(0);
    world.upload("42");
    world.run("reconcile").exits(0);
    is_well(world);
}

fn refused_cleanup_needs_a_person(world: &World) {
    world.upload("42");
    world.stranger().upload("7");

    needs_a_person(world, "cleanup is refused");
}

fn a_parked_removal_needs_a_person_before_any_run_meets_it(world: &World) {
    let [_, _] = world.uploads_long_ago("42");
    world.run("sweep").exits(0);
    is_well(world);

    world.database.sql("UPDATE removals SET removed_at = NULL, answer = NULL, attempts = 5, parked = true");

    needs_a_person(world, "now parked: 1");
}

fn advice_needs_nobody_and_a_run_that_did_not_end_well_does(world: &World) {
    world.upload("42");
    world.run("reconcile").exits(0);
    let edit = |from, to| {
        world.database.sql(format!("UPDATE runs SET summary = replace(summary, '{from}', '{to}')"))
    };

    edit(r#""needs":[]"#, r#""needs":["a hint"]"#);
    world.run("status").exits(0).with(json!({ "ok": true })).says("a hint");

    edit(r#"["a hint"]"#, "[]");
    edit(r#""outcome":"done""#, r#""outcome":"interrupted""#);
    world.database.sql("UPDATE runs SET outcome = 'interrupted'");
    needs_a_person(world, "reconcile run 1: interrupted");
}
