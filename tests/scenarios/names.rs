//! Names that are alike, odd or out of order never get the wrong object removed.

use std::collections::BTreeSet;

use serde_json::json;

use crate::world::{NO_WINDOW, World, unknown_key};

everywhere!(
    every_spelling_of_the_place_gives_the_same_verdicts,
    neighbouring_prefixes_and_owners_are_untouched,
    owners_that_differ_in_case_or_unicode_form_keep_their_images,
    verdicts_do_not_depend_on_how_names_sort,
    names_of_another_shape_are_foreign,
);
on_s3!(a_run_lists_past_names_that_are_no_paths);

fn every_spelling_of_the_place_gives_the_same_verdicts(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    let store = world.store.url();
    let mut spellings =
        vec![format!("--store {store}/"), "--prefix avatars/".into(), "--prefix /avatars".into()];
    if !store.contains("://") {
        spellings.extend(["--store objects", "--store ./objects/../objects"].map(String::from));
    }

    for spelling in &spellings {
        let reply = world.run(format!("reconcile --dry-run {spelling}"));
        reply.exits(0).with(json!({ "listed": 2, "live": 1, "orphans": 1, "needs": [] }));
    }

    world.run(format!("reconcile {}", spellings[0])).exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([current]);
}

fn neighbouring_prefixes_and_owners_are_untouched(world: &World) {
    let mut neighbours = vec![world.upload("42")];
    world.upload("4");
    for prefix in ["avatars2", "avatars-old"] {
        let key = unknown_key("4").replace("avatars", prefix);
        world.store.put(&key, "a neighbour's");
        neighbours.push(key);
    }

    world.run("erase 4 --yes").exits(0).with(json!({ "removed": 1 }));
    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "listed": 1, "removed": 0 }));

    world.store.holds_only(neighbours);
}

fn owners_that_differ_in_case_or_unicode_form_keep_their_images(world: &World) {
    let owners = ["zoe", "Zoe", "ZOE", "zo\u{e9}", "zoe\u{301}"];
    let keys = owners.map(|owner| world.upload(owner));

    // No disk can fold names that are distinct in lower-case ASCII.
    let folders: BTreeSet<_> = keys.iter().map(|key| key.split('/').nth(1).unwrap().to_lowercase()).collect();
    assert!(folders.len() == owners.len() && folders.iter().all(|folder| folder.is_ascii()), "{folders:?}");

    world.run("erase zoe --yes").exits(0).with(json!({ "removed": 1 }));
    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "live": 4, "removed": 0 }));
    for (owner, key) in owners.iter().zip(&keys).skip(1) {
        world.serves(owner, key);
    }
}

fn verdicts_do_not_depend_on_how_names_sort(world: &World) {
    let current = ["B", "a", "a-b", "a.b", "ab"].map(|owner| {
        let [_, current] = world.uploads_long_ago(owner);
        current
    });

    world.run("reconcile").exits(0).with(json!({ "listed": 10, "live": 5, "orphans": 5, "removed": 5 }));
    world.store.holds_only(&current);

    world.run("reconcile").exits(0).with(json!({ "listed": 5, "live": 5, "orphans": 0, "removed": 0 }));
    world.store.holds_only(current);
}

fn names_of_another_shape_are_foreign(world: &World) {
    let current = world.upload("42");
    let foreign =
        ["avatars/README".into(), current.replace(".png", "_thumb.jpg"), unknown_key("42/originals")];
    for key in &foreign {
        world.store.put(key, "not blobtend's");
        world.store.backdate(key);
    }

    let reply = world.run(format!("reconcile {NO_WINDOW} --allow-unknown 100"));

    reply.exits(0).with(json!({ "live": 1, "foreign": 3, "orphans": 0 }));
    world.store.holds_only(foreign.iter().chain([&current]));
}

fn a_run_lists_past_names_that_are_no_paths(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    let odd = ["avatars/", "avatars//x", "avatars/./x", "avatars/../x", "avatars/42/"];
    for key in odd {
        world.store.put(key, "");
    }

    world.run("reconcile").exits(0).with(json!({ "live": 1, "foreign": odd.len(), "removed": 1 }));

    world.store.holds_only(odd.into_iter().chain([current.as_str()]));
}
