//! An erase takes only what is surely the owner's, and names what else may be.

use blobtend_testkit::png;
use serde_json::{Value, json};

use crate::world::{Backend, Engine, Reply, World, unknown_key};

on_s3!(
    unknown_files_in_the_owners_folder_are_named_and_kept_under_a_shared_claim,
    files_that_a_pattern_gives_the_owner_are_taken_only_under_an_exclusive_claim,
    files_derived_from_an_imported_image_are_named_and_never_taken,
    files_derived_from_a_legacy_image_are_named_and_never_taken,
    an_imported_name_that_was_overwritten_is_kept,
    an_imported_name_that_was_overwritten_with_as_many_bytes_is_kept,
    a_reconcile_does_not_make_an_overwritten_name_the_owners_again,
);

/// Only a directory has links that blobtend itself answers.
mod a_protected_file_is_not_served_for_an_erased_owner {
    scenario!(a_protected_file_is_not_served_for_an_erased_owner, sqlite, Sqlite, Directory);
    scenario!(
        a_protected_file_is_not_served_for_an_erased_owner,
        postgres,
        Postgres,
        Directory,
        "needs PostgreSQL"
    );
}

fn adopt(world: &World, owner: &str, key: &str, claim: &str) {
    world.plant(&[key]);
    world.days_ago(1, || {
        world.import(&[&format!("{owner},{key}")]).exits(0);
        world.run(format!("claim --yes {claim}")).exits(0);
    });
}

/// Asserts that the erase, and the receipt afterwards, are unsure of exactly these keys.
#[track_caller]
fn assert_unsure_of(world: &World, erase: &Reply, keys: &[&str]) {
    let erased = erase.exits(3).json()["receipt"].take();
    let owner = erased["owner"].as_str().unwrap().to_owned();
    let mut expected = keys.to_vec();
    expected.sort_unstable();
    for receipt in [erased, world.run(format!("receipt {owner}")).exits(3).json()] {
        let unsure = receipt["unsure"].as_array().into_iter().flatten();
        let has_a_reason = |it: &&Value| it["why"].as_str().is_some_and(|why| !why.is_empty());
        let mut named: Vec<_> = unsure.filter(has_a_reason).map(|it| it["key"].as_str().unwrap()).collect();
        named.sort_unstable();
        assert!(receipt["complete"] == false && named == expected, "expected {expected:?} in {receipt}");
    }
    world.run_as_text(&format!("receipt {owner}")).says(keys[0]);
}

fn unknown_files_in_the_owners_folder_are_named_and_kept_under_a_shared_claim(world: &World) {
    // The application files by year, and one of its users has the id 2027.
    adopt(world, "2027", &unknown_key("2026"), "");
    let others = ["2027"; 2].map(unknown_key);
    others.iter().for_each(|key| world.store.put(key, "another user's"));

    let erase = world.run("erase 2027 --yes");

    world.store.holds_only(&others);
    assert_unsure_of(world, erase.with(json!({ "removed": 1 })), &[&others[0], &others[1]]);

    world.run("claim --yes --exclusive").exits(0);
    let receipt = json!({ "complete": true, "unsure": [] });
    world.run("erase 2027 --yes").exits(0).with(json!({ "removed": 2, "receipt": receipt }));
    world.store.holds_no_images();
}

fn files_that_a_pattern_gives_the_owner_are_taken_only_under_an_exclusive_claim(world: &World) {
    let (theirs, neighbours) = (["avatars/42-aaaa.png", "avatars/42-cccc.png"], "avatars/421-dddd.png");
    world.plant(&[theirs[0], neighbours]);
    adopt(world, "42", "avatars/42-bbbb.png", r"--key-pattern 'avatars/(?<owner>[0-9]+)-[a-f]+\.png'");
    world.store.put(theirs[1], "uploaded since the import");

    assert_unsure_of(world, &world.run("erase 42 --yes"), &theirs);
    world.store.holds_only([theirs[0], theirs[1], neighbours]);

    world.run("claim --yes --exclusive").exits(0);
    world.run("erase 42 --yes").exits(0).with(json!({ "removed": 2, "receipt": { "complete": true } }));
    world.store.holds_only([neighbours]);
}

fn files_derived_from_an_imported_image_are_named_and_never_taken(world: &World) {
    let derived = ["avatars/photos/portrait.jpg.96x96.jpg", "avatars/cache/thumb_portrait.webp"];
    let unrelated = "avatars/photos/landscape.jpg";
    world.plant(&[derived[0], derived[1], unrelated]);
    adopt(world, "42", "avatars/photos/portrait.jpg", "");

    assert_unsure_of(world, &world.run("erase 42 --yes"), &derived);
    world.run("claim --yes --exclusive --key-pattern '.*'").exits(0);
    assert_unsure_of(world, &world.run("erase 42 --yes"), &derived);
    world.store.holds_only([derived[0], derived[1], unrelated]);

    derived.iter().for_each(|key| world.store.remove(key));
    world.run("erase 42 --yes").exits(0).with(json!({ "receipt": { "complete": true, "unsure": [] } }));
}

fn files_derived_from_a_legacy_image_are_named_and_never_taken(world: &World) {
    let kept = ["users/42/avatar_96.png", "users/42/resume.pdf", "users/43/avatar_96.png"];
    world.plant(&kept);
    world.plant(&["users/42/avatar.png"]);
    world.run("legacy set users/{owner}/avatar.png").exits(0);

    assert_unsure_of(world, &world.run("erase 42 --yes"), &kept[..1]);

    world.store.holds_only(kept);
}

const COMMON_NAME: &str = "avatars/IMG_0001.JPG";

#[track_caller]
fn assert_erase_keeps_the_common_name(world: &World) {
    let receipt = json!({ "complete": false, "keys": [{ "key": COMMON_NAME, "state": "rewritten" }] });
    world.run("erase 1 --yes").exits(3).with(json!({ "removed": 0, "receipt": receipt }));
    world.run("show 1").with(json!({ "key": null }));

    for job in ["sweep", "reconcile --allow-unknown 9", "erase 1 --yes"] {
        world.run(job).with(json!({ "removed": 0 }));
    }
    world.store.holds_only([COMMON_NAME]);
}

fn an_imported_name_that_was_overwritten_is_kept(world: &World) {
    adopt(world, "1", COMMON_NAME, "");
    world.store.put(COMMON_NAME, "another user's");

    assert_erase_keeps_the_common_name(world);
}

fn an_imported_name_that_was_overwritten_with_as_many_bytes_is_kept(world: &World) {
    adopt(world, "1", COMMON_NAME, "");
    world.store.put(COMMON_NAME, COMMON_NAME.to_uppercase());

    assert_erase_keeps_the_common_name(world);
}

fn a_reconcile_does_not_make_an_overwritten_name_the_owners_again(world: &World) {
    adopt(world, "1", COMMON_NAME, "");
    world.store.put(COMMON_NAME, COMMON_NAME.to_uppercase());
    world.run("reconcile").with(json!({ "listed": 1, "removed": 0 }));

    assert_erase_keeps_the_common_name(world);
}

#[test]
fn a_receipt_says_how_long_gcs_may_keep_the_bytes() {
    let world = World::new(Engine::Sqlite, Backend::Gcs);
    world.upload("42");

    let erased = world.run("erase 42 --yes").exits(0).json()["receipt"].take();

    for receipt in [erased, world.run("receipt 42").exits(0).json()] {
        let notes = receipt["notes"].to_string().to_lowercase();
        assert!(notes.contains("soft delete") && notes.contains("7 days"), "{receipt}");
        assert_eq!(receipt["complete"], true);
    }
    world.run_as_text("receipt 42").says("7 days");
}

fn a_protected_file_is_not_served_for_an_erased_owner(world: &World) {
    let shared = "avatars/shared.png";
    world.store.put(shared, png(1));
    world.import(&[&format!("1,{shared}"), &format!("2,{shared}")]).exits(0);
    world.run("claim --yes").exits(0);
    let (_server, api) = world.api("");
    let signed_in = api.without_token("POST /console/sign-in").body(format!("token={}", api.token)).send();
    let cookie = signed_in.is(303).header("set-cookie").unwrap().split(';').next().unwrap();
    let browse = |path: &str| api.without_token(format!("GET {path}")).header("cookie", cookie).send();
    let url = api.send("GET /v1/avatars/1").json()["url"].take();
    let link = &url.as_str().unwrap()[url.as_str().unwrap().find("/links/").unwrap()..];
    let shown_by = || {
        let has_a_picture =
            |path| String::from_utf8_lossy(&browse(path).is(200).body).contains("/console/image");
        [
            browse(link).status == 200,
            browse(&format!("/console/image?owner=1&key={shared}")).status == 200,
            has_a_picture("/console/owner?id=1"),
            has_a_picture("/console/owner?id=1&at=3"),
            api.send("GET /v1/avatars/1?at=3").is(200).json()["url"].is_string(),
        ]
    };
    assert_eq!(shown_by(), [true; 5]);

    world.run("erase 1 --yes").exits(3);

    assert_eq!(shown_by(), [false; 5]);
    world.run(format!("select 1 {shared}")).exits(2);
    world.run("show 1").with(json!({ "key": null }));
    world.store.holds_only([shared]);
}

#[test]
fn another_owners_thumbnail_is_not_named() {
    let world = World::local();
    world.plant(&["avatars/alice/avatar.png", "avatars/bob/avatar.png", "avatars/bob/avatar_96.png"]);
    world.import(&["1,avatars/alice/avatar.png", "2,avatars/bob/avatar.png"]).exits(0);
    world.run("claim --yes").exits(0);

    world.run("erase 1 --yes").exits(0).with(json!({ "receipt": { "unsure": [] } }));
}

#[test]
fn a_receipt_is_complete_once_the_overwritten_file_that_it_named_is_gone() {
    let world = World::local();
    world.plant(&["avatars/me.png"]);
    world.import(&["1,avatars/me.png"]).exits(0);
    world.run("claim --yes").exits(0);
    world.store.put("avatars/me.png", "another image");
    for _ in 0..2 {
        world.run("erase 1 --yes").exits(3).says("avatars/me.png");
    }

    world.store.remove("avatars/me.png");

    world.run("erase 1 --yes").exits(0).with(json!({ "receipt": { "complete": true } }));
}
