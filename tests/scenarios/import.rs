//! Adopting a bucket from an application's own pointer table.

use blobtend_testkit::{Action, Op};
use serde_json::json;

use crate::world::{NO_WINDOW, Reply, World, unknown_key};

everywhere!(
    a_table_is_imported_before_any_claim_and_its_leftovers_are_cleaned_after_one,
    awkward_keys_are_really_gone_once_replaced,
    urls_map_to_their_keys_and_no_image_that_a_row_may_mean_becomes_an_orphan,
    a_shared_file_survives_a_replacement_and_an_erase,
    a_replaced_name_that_the_application_writes_again_is_kept_until_it_is_imported,
    rows_whose_files_are_gone_are_all_listed_and_the_others_go_in,
    a_later_import_moves_its_own_pointers_and_never_a_commands,
);

on_s3!(an_import_only_lists_the_store, an_import_that_was_cut_off_is_finished_by_the_next);

impl World {
    /// Puts old objects, each holding its own key.
    pub fn plant(&self, keys: &[&str]) {
        for key in keys {
            self.store.put(key, key);
            self.store.backdate(key);
        }
    }

    /// Imports rows of `owner,key`.
    pub fn import(&self, rows: &[&str]) -> Reply {
        self.write("table.csv", format!("owner,key\n{}\n", rows.join("\n")));
        self.run("import table.csv")
    }

    /// The most that cleanup can be made to remove.
    fn clean_everything(&self) -> Reply {
        self.run("claim --yes --exclusive --key-pattern '.*'").exits(0);
        self.run(format!("reconcile {NO_WINDOW} --allow-unknown 999"))
    }
}

fn a_table_is_imported_before_any_claim_and_its_leftovers_are_cleaned_after_one(world: &World) {
    let (current, leftover) = (unknown_key("1"), unknown_key("1"));
    world.plant(&[&current, &leftover, "avatars/old/2.jpg"]);
    let rows = [&format!("1,{current}"), "2,avatars/old/2.jpg", "3,", "4,NULL"];

    world.import(&rows).exits(0).with(json!({ "rows": 4, "imported": 2, "empty": 2, "refusals": [] }));
    world.import(&rows).exits(0).with(json!({ "imported": 0, "unchanged": 2 }));
    assert_eq!(world.history("1").len(), 3);
    assert_eq!(world.store.keys().len(), 3, "an import leaves no mark");

    world.run(format!("reconcile --dry-run {NO_WINDOW}")).exits(3).with(json!({ "live": 2, "held": 1 }));
    world.run(format!("reconcile {NO_WINDOW} --allow-unknown 1")).fails(5, "blobtend claim");
    world.run("claim --yes").exits(0);
    world.run(format!("reconcile {NO_WINDOW} --allow-unknown 1")).exits(0).with(json!({ "removed": 1 }));
    world.store.holds_only([&current, "avatars/old/2.jpg"]);
    world.serves("2", "avatars/old/2.jpg");
}

fn awkward_keys_are_really_gone_once_replaced(world: &World) {
    let keys = ["100%.jpg", "a%20b.jpg", "a b.jpg", "~a.jpg", "a+b.jpg", "a#b.jpg", "é.jpg"]
        .map(|name| format!("avatars/u/{name}"));
    world.plant(&keys.each_ref().map(String::as_str));
    let rows: Vec<_> = keys.iter().enumerate().map(|(owner, key)| format!("{owner},{key}")).collect();
    world.import(&rows.iter().map(String::as_str).collect::<Vec<_>>()).exits(0);
    world.run("claim --yes").exits(0);

    let replace = |(owner, key): (usize, &String)| {
        world.serves(&owner.to_string(), key);
        assert_eq!(world.read("served"), key.as_bytes());
        world.upload(&owner.to_string())
    };
    let replacements: Vec<_> = keys.iter().enumerate().map(replace).collect();
    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "removed": keys.len() }));
    world.store.holds_only(replacements);
}

fn urls_map_to_their_keys_and_no_image_that_a_row_may_mean_becomes_an_orphan(world: &World) {
    let keys = [
        "avatars/1 é.jpg",
        "avatars/2.jpg",
        "avatars/3.jpg",
        "avatars/4 4.jpg",
        "avatars/4+4.jpg",
        "avatars/5.jpg",
        "avatars/6,6.jpg",
    ];
    world.plant(&keys);
    world.plant(&["avatars/unused.jpg"]);

    let imported = world.import(&[
        "1,https://s3.example/bucket/avatars/1%20%C3%A9.jpg?X-Amz-Expires=1&X-Amz-Signature=hush",
        "2,https://cdn.example/avatars/2.jpg",
        "3,https://cdn.example/3.jpg?Signature=hush",
        "4,https://bucket.s3.example/avatars/4+4.jpg",
        ",avatars/5.jpg",
        "6,avatars/6,6.jpg",
        "7,https://gravatar.example/someone",
    ]);
    let lines = [4, 5, 6, 7].map(|line| json!({ "line": line }));
    imported.exits(3).with(json!({ "imported": 2, "elsewhere": 1, "refusals": lines })).says("--relative");
    assert!(!imported.stdout.contains("hush"), "{imported}");

    world.clean_everything().exits(0).with(json!({ "live": 2, "foreign": 5, "removed": 1 }));
    world.store.holds_only(keys);
}

fn a_shared_file_survives_a_replacement_and_an_erase(world: &World) {
    let (default, pair) = ("avatars/default.png", unknown_key("3"));
    world.plant(&[default, &pair]);
    world
        .import(&["1,avatars/default.png", "2,avatars/default.png", &format!("3,{pair}")])
        .exits(0)
        .with(json!({ "imported": 2, "protected": 1 }));
    // The second user of a key can also turn up in a later import.
    world.import(&[&format!("4,{pair}")]).exits(0).with(json!({ "elsewhere": 1, "protected": 1 }));

    let replacement = world.upload("1");
    world.clean_everything().exits(0).with(json!({ "foreign": 1, "removed": 0 }));
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "orphans": 0, "retained": 0 }));
    world.store.holds_only([default, &pair, &replacement]);

    world.run("erase 1 --yes").exits(3).says("is protected");
    world.run("erase 3 --yes").exits(3).with(json!({ "removed": 0 }));
    world.run("show 3").exits(0).with(json!({ "key": null }));
    world.store.holds_only([default, &pair]);
}

fn rows_whose_files_are_gone_are_all_listed_and_the_others_go_in(world: &World) {
    world.plant(&["avatars/2.jpg", "avatars/4.jpg"]);
    let gone = |line: u64| json!({ "line": line, "value": format!("avatars/{}.jpg", line - 1), "reason": "the store has no such object" });
    let rows = ["1,avatars/1.jpg", "2,avatars/2.jpg", "3,avatars/3.jpg", "4,avatars/4.jpg"];
    world.import(&rows).exits(3).with(json!({ "imported": 2, "refusals": [gone(2), gone(4)] }));
    world.run("show 1").exits(0).with(json!({ "key": null, "revision": 0 }));
    world.serves("4", "avatars/4.jpg");
}

fn a_later_import_moves_its_own_pointers_and_never_a_commands(world: &World) {
    world.plant(&[
        "avatars/1a",
        "avatars/1b",
        "avatars/2a",
        "avatars/3a",
        "avatars/4a",
        "avatars/4b",
        "avatars/5a",
    ]);
    world.import(&["1,avatars/1a", "2,avatars/2a", "3,avatars/3a", "4,avatars/4a"]).exits(0);
    let uploaded = world.upload("3");
    world.run("clear 4").exits(0);
    world.run("claim --yes").exits(0);
    world.run("erase 5 --yes").exits(0);

    let rows = ["1,avatars/1b", "2,", "3,avatars/3a", "4,avatars/4b", "5,avatars/5a"];
    let counts = json!({ "imported": 1, "replaced": 1, "cleared": 1, "outdated": 1, "refused": 2 });
    world.import(&rows).exits(3).with(counts).says("a command has set this slot");
    world.run("show 4").exits(0).with(json!({ "key": null }));

    world.clean_everything().exits(0).with(json!({ "removed": 4 }));
    world.store.holds_only(["avatars/1b", &uploaded, "avatars/4b", "avatars/5a"]);
    // The file of the outdated row is gone now, which is no news either.
    world.import(&rows).exits(3).with(json!({ "unchanged": 1, "outdated": 1, "refused": 2 }));
}

fn a_replaced_name_that_the_application_writes_again_is_kept_until_it_is_imported(world: &World) {
    world.plant(&["avatars/1.png", "avatars/1.jpg", "avatars/2.png", "avatars/2.jpg"]);
    world.import(&["1,avatars/1.png", "2,avatars/2.png"]).exits(0);
    world.import(&["1,avatars/1.jpg", "2,avatars/2.jpg"]).exits(0);
    world.run("claim --yes").exits(0);
    world.store.put("avatars/1.png", "a newer image");
    world.import(&["1,avatars/1.jpg", "2,avatars/2.jpg"]).exits(0);

    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "removed": 1 }));
    world
        .run(format!("reconcile {NO_WINDOW} --allow-unknown 9"))
        .exits(3)
        .with(json!({ "held": 1, "removed": 0 }));
    world.store.holds_only(["avatars/1.png", "avatars/1.jpg", "avatars/2.jpg"]);
    world.import(&["1,avatars/1.png"]).exits(0);
    world.serves("1", "avatars/1.png");
}

fn an_import_only_lists_the_store(world: &World) {
    world.plant(&["avatars/1.jpg"]);
    world.store.always(|request| request.op != Op::List, Action::fail(403, "AccessDenied"));
    world.import(&["1,avatars/1.jpg"]).exits(0).with(json!({ "imported": 1 }));
    assert_eq!([Op::Head, Op::Get, Op::Put].map(|op| world.store.s3().count(op)), [0; 3]);
}

fn an_import_that_was_cut_off_is_finished_by_the_next(world: &World) {
    let rows: Vec<_> = (1000..2500).map(|owner| format!("{owner},avatars/{owner}.jpg")).collect();
    rows.iter().for_each(|row| world.store.put(&row[5..], "image"));
    let rows: Vec<_> = rows.iter().map(String::as_str).collect();
    world.import(&rows[..1]).exits(0);

    // A stray row makes the batch that holds this key fail.
    world.database.sql("INSERT INTO objects (key, owner, size, selected, since) VALUES ('avatars/2499.jpg', 'x', 1, true, 0)");
    world.import(&rows).exits(1);
    world.database.sql("DELETE FROM objects WHERE owner = 'x'");

    world.import(&rows).exits(0).with(json!({ "rows": 1500, "refused": 0 }));
    world.run("status").exits(3).with(json!({ "live": 1500, "position": 4500 })).says("not claimed");
}

#[test]
fn a_dry_run_and_an_import_that_matches_nothing_create_no_database() {
    let world = World::local();
    world.plant(&["avatars/1.jpg"]);
    world.import(&["1,photos/1.png"]).exits(3).says("no row matches an object");
    world.import(&["1,"]).exits(3).says("no row matches an object");
    world.write("table.csv", "owner,key\n1,avatars/1.jpg\n");
    world.run("import table.csv --dry-run").exits(0).with(json!({ "dry_run": true, "imported": 1 }));
    assert!(!world.database.exists());

    world.upload("2");
    world.shell(r#""$0" --json import - --dry-run < table.csv"#).exits(0).with(json!({ "imported": 1 }));
    assert!(world.history("1").is_empty());
}

#[test]
fn an_import_ends_exclusivity() {
    let world = World::local();
    world.upload("1");
    world.plant(&["avatars/2.jpg"]);
    world.plant_unknown("3");
    world.import(&["2,avatars/2.jpg"]).exits(0);
    world.run("reconcile").exits(3).with(json!({ "held": 1, "removed": 0 }));
}

#[test]
fn rows_that_give_one_slot_different_images_are_both_refused() {
    let world = World::local();
    world.plant(&["avatars/a", "avatars/b", "avatars/c"]);
    let imported = world.import(&["1,avatars/a", "2,avatars/c", "1,avatars/b", "2,avatars/c"]);
    imported.exits(3).with(json!({ "imported": 1, "unchanged": 1, "refused": 2 })).says("lines 2 and 4");
    world.clean_everything().exits(0).with(json!({ "removed": 0 }));
}

#[test]
fn a_name_that_another_program_writes_again_is_held() {
    let world = World::local();
    world.plant(&["avatars/1.jpg"]);
    world.days_ago(365, || {
        world.import(&["1,avatars/1.jpg"]).exits(0);
        world.run("claim --yes").exits(0);
        world.run("erase 1 --yes").exits(0).with(json!({ "removed": 1 }));
    });
    world.store.put("avatars/1.jpg", "a new image");
    world.run("reconcile --allow-unknown 9").exits(3).with(json!({ "held": 1, "removed": 0 }));
    world.run("claim --yes --exclusive").exits(0);
    world.run("reconcile").exits(3).with(json!({ "held": 1, "removed": 0 }));
}

#[test]
fn a_dry_run_suggests_patterns_and_a_claim_with_them_cleans_those_keys() {
    let world = World::local();
    world.plant(&[
        "avatars/u/1/a.jpg",
        "avatars/u/1/b.jpg",
        "avatars/u/2/c.jpg",
        "avatars/tmp-7.png",
        "avatars/README",
    ]);
    world.import(&["1,avatars/u/1/a.jpg"]).exits(0);

    let shapes = json!([{ "pattern": r"avatars/u/[0-9]+/[^/]+\.jpg", "count": 2 }, { "count": 1 }, { "examples": ["avatars/tmp-7.png"] }]);
    world.run("reconcile --dry-run").exits(0).with(json!({ "foreign": 4, "foreign_shapes": shapes }));
    let patterns =
        r"--key-pattern 'avatars/u/(?<owner>[0-9]+)/[^/]+\.jpg' --key-pattern 'avatars/tmp\-[0-9]+\.png'";
    world.run(format!("reconcile --dry-run {patterns}")).exits(3).with(json!({ "foreign": 1, "held": 3 }));

    world.run(format!("claim --yes {patterns}")).exits(0);
    world.run("claim --yes").exits(0).with(json!({ "orphans": 3 }));
    world.run("reconcile --allow-unknown 3 --report report").exits(0).with(json!({ "removed": 3 }));
    world.store.holds_only(["avatars/u/1/a.jpg", "avatars/README"]);
    assert_eq!(world.deleted("2"), ["avatars/u/2/c.jpg"]);

    let reserved = blobtend::OwnerId::reserved_for(&"avatars/tmp-7.png".parse().unwrap());
    assert_eq!(world.deleted(reserved.as_str()), ["avatars/tmp-7.png"]);
    world.run(format!("upload '{reserved}' {}", world.image())).fails(2, "keeps for itself");
    world.run("claim --yes --no-key-patterns").exits(0).with(json!({ "key_patterns": [] }));
}

#[test]
fn a_table_that_matches_nothing_clears_nothing() {
    let world = World::local();
    world.plant(&["avatars/1.jpg"]);
    world.import(&["1,avatars/1.jpg"]).exits(0);
    world.import(&["1,"]).exits(3).with(json!({ "cleared": 0, "refused": 1 })).says("no row matches");
    world.serves("1", "avatars/1.jpg");
}

#[test]
fn an_erase_outlasts_a_slot_that_an_import_had_cleared() {
    let world = World::local();
    world.plant(&["avatars/1a", "avatars/1b", "avatars/2"]);
    world.import(&["1,avatars/1a"]).exits(0);
    world.import(&["1,", "2,avatars/2"]).exits(0);
    world.run("claim --yes").exits(0);
    world.run("erase 1 --yes").exits(0);
    world.import(&["1,avatars/1b"]).exits(3);
    world.run("show 1").exits(0).with(json!({ "key": null }));
}

#[test]
fn a_few_corrected_rows_do_not_vouch_for_what_was_uploaded_since() {
    let world = World::local();
    world.plant(&["avatars/1", "avatars/2", "avatars/3"]);
    let rows = ["1,avatars/1", "2,avatars/2", "3,avatars/3"];
    world.days_ago(400, || {
        world.import(&rows).exits(0);
        world.run("claim --yes").exits(0);
    });
    world.plant_unknown("4");
    world.import(&rows[..1]).exits(0);
    world.run("reconcile --allow-unknown 1").exits(3).with(json!({ "held": 1 }));
    world.import(&rows).exits(0);
    world.run("reconcile --allow-unknown 1").exits(0).with(json!({ "removed": 1 }));
}
