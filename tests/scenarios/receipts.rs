//! The receipt of an erase.

use blobtend_testkit::{Action, Op};
use serde_json::{Value, json};

use crate::world::{World, unknown_key};

everywhere!(a_receipt_names_each_key_and_can_be_had_again, a_protected_key_stays_pending);
on_s3!(
    files_that_stay_in_the_owners_folder_keep_a_receipt_open,
    an_erase_is_never_more_complete_than_its_receipt,
    a_receipt_follows_a_failed_removal_to_its_end,
    an_erase_that_stopped_after_its_commit_has_a_receipt,
    a_receipt_does_not_depend_on_how_a_run_was_worded,
    old_versions_are_pending,
    very_many_keys_are_all_counted_and_listed_in_pages,
);

fn a_receipt_names_each_key_and_can_be_had_again(world: &World) {
    let mut keys = ["42"; 2].map(|owner| world.upload(owner)).to_vec();
    keys.sort();
    keys.push(world.plant_unknown("42"));
    world.run("receipt 42").fails(2, "never been erased");

    let erased = world.run("erase 42 --yes --actor dpo").exits(0).with(json!({ "removed": 3 })).json();
    let gone =
        |key| json!({ "key": key, "state": "removed", "answer": "removed", "removed_by": erased["id"] });
    let keys: Value = keys.iter().map(gone).collect();
    assert!(erased["receipt"]["keys"][0]["removed_at"].is_string());
    world.run("erase 42 --yes").with(json!({ "removed": 0, "receipt": { "complete": true, "keys": keys } }));

    world.upload("42");
    world
        .run("receipt 42")
        .exits(0)
        .with(json!({ "removed": 3, "pending": 0, "keys": erased["receipt"]["keys"] }));
    world.run_as_text("erase 43 --yes --actor dpo").exits(0).says("Receipt for 43, erased by dpo");
}

fn a_protected_key_stays_pending(world: &World) {
    world.upload("9");
    world.plant(&["avatars/shared.png"]);
    world.import(&["1,avatars/shared.png", "2,avatars/shared.png"]).exits(0);
    world.run("erase 1 --yes").exits(3).with(json!({ "outcome": "attention" }));

    let keys = json!([{ "key": "avatars/shared.png", "state": "protected", "removed_at": null }]);
    world.run("receipt 1").exits(3).with(json!({ "complete": false, "pending": 1, "keys": keys }));
}

fn a_receipt_follows_a_failed_removal_to_its_end(world: &World) {
    let [denied, _] = ["42"; 2].map(|owner| world.upload(owner));
    world.store.s3().deny_delete(&denied);

    world
        .run("erase 42 --yes")
        .exits(3)
        .with(json!({ "receipt": { "complete": false, "removed": 1, "pending": 1 } }));
    world.run_as_text("receipt 42").exits(3).says(&format!("{denied}  pending")).says("AccessDenied");

    world.store.s3().allow_delete(&denied);
    world.run("queue retry").exits(0);
    world.run("sweep").exits(0);
    world.run("receipt 42").exits(0).with(json!({ "complete": true, "removed": 2, "needs": [] }));
}

fn an_erase_that_stopped_after_its_commit_has_a_receipt(world: &World) {
    let key = world.upload("42");
    world.plant_unknown("42");
    world.stranger().upload("1");

    let receipt =
        json!({ "complete": false, "searched": false, "keys": [{ "key": key, "state": "waiting" }] });
    world
        .run("erase 42 --yes")
        .exits(5)
        .with(json!({ "erased": true, "code": "unproved", "receipt": receipt }));
    world.run_as_text("erase 42 --yes").exits(5).says("not complete");

    world.run("claim --exclusive --yes").exits(0);
    world.run("sweep").exits(0);
    world.run("receipt 42").exits(3).with(json!({ "removed": 1, "pending": 0 })).says("erase again");
    world.run("erase 42 --yes").exits(0).with(json!({ "receipt": { "complete": true, "removed": 2 } }));
}

fn a_receipt_does_not_depend_on_how_a_run_was_worded(world: &World) {
    world.upload("42");
    world.plant_unknown("42");
    world.store.always(|request| request.op == Op::List, Action::fail(403, "AccessDenied"));
    world.run("erase 42 --yes").exits(3).says("erase again");

    world.database.sql("UPDATE runs SET summary = replace(summary, 'erase again', 'once more')");
    world.store.s3().stop_intercepting();
    world.run("sweep").exits(0);

    world.run("receipt 42").exits(3).with(json!({ "pending": 0, "searched": false }));
}

fn old_versions_are_pending(world: &World) {
    world.store.enable_versioning();
    world.upload("42");
    world.store.always(|request| request.op == Op::ListVersions, Action::fail(403, "AccessDenied"));
    let keys = json!([{ "state": "old_versions", "answer": "hidden" }]);
    world.run("erase 42 --yes").exits(3).with(json!({ "receipt": { "complete": false, "keys": keys } }));

    world.store.s3().stop_intercepting();
    world.run("reconcile").exits(0);
    world.run("receipt 42").exits(0).with(json!({ "keys": [{ "answer": "versions_removed" }] }));
}

fn very_many_keys_are_all_counted_and_listed_in_pages(world: &World) {
    world.upload("42");
    (0..4_100).for_each(|_| world.store.put(&unknown_key("42"), "x"));

    let mut page = world.run("erase 42 --yes").exits(0).json()["receipt"].take();
    let mut listed = std::collections::HashSet::new();
    for size in [1_000, 1_000, 1_000, 1_000, 101] {
        let keys = page["keys"].as_array().unwrap();
        assert_eq!(
            (keys.len(), &page["removed"], page["next"].is_null()),
            (size, &json!(4_101), size == 101)
        );
        listed.extend(keys.iter().map(|key| key["key"].clone()));
        page = world.run(format!("receipt 42 --after {}", page["next"].as_u64().unwrap_or(0))).json();
    }
    assert_eq!(listed.len(), 4_101);
}

fn files_that_stay_in_the_owners_folder_keep_a_receipt_open(world: &World) {
    world.upload("42");
    let protected = world.plant_unknown("42");
    world.plant(&["avatars/42/old.png", "avatars/42/imported.png"]);
    world.import(&[&format!(",{protected}")]).exits(3);
    world.write("cover.csv", "owner,slot,key\n42,cover,avatars/42/imported.png\n");
    world.run("import cover.csv").exits(0);

    let erased = world.run("erase 42 --yes");
    erased
        .exits(3)
        .with(json!({ "outcome": "attention", "removed": 2, "receipt": { "complete": false } }))
        .says("2 kept");
    world.run("receipt 42").exits(3);

    [&protected, "avatars/42/old.png"].into_iter().for_each(|key| world.store.remove(key));
    world.run("erase 42 --yes").exits(0).with(json!({ "receipt": { "complete": true } }));
}

fn an_erase_is_never_more_complete_than_its_receipt(world: &World) {
    let [unqueued, _] = world.uploads_long_ago("42");
    world.run("sweep").exits(0);
    world.database.sql(format!("DELETE FROM removals WHERE key = '{unqueued}'"));
    world.plant(&["avatars/43/old.png"]);
    let (_server, api) = world.api("");

    for (owner, why) in [("42", "no removal is on record"), ("43", "may be the owner's")] {
        world.run(format!("erase {owner} --yes")).exits(3).with(json!({ "receipt": { "complete": false } }));
        let answer = api.send(format!("POST /v1/avatars/{owner}/erase"));
        let needs = answer.is(202).with(json!({ "complete": false })).json()["needs"].to_string();
        assert!(needs.contains(why), "{needs}");
    }
}
