//! What an import may change, what it vouches for, and what it keeps when it cannot read a row.

use std::fs::File;
use std::io::Cursor;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use blobtend::{Blobtend, Control, Error, ImportOptions, Time};
use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::world::{Reply, World, block_on};

on_s3!(
    a_second_table_with_the_same_ids_changes_nothing,
    only_a_table_with_a_row_for_every_imported_pointer_is_complete,
    pointers_that_commands_have_set_need_no_row,
    many_pointers_with_a_history_are_each_compared_once,
);

/// Plants `avatars/<folder>/<owner>.png` for each owner, and returns their rows.
fn planted(world: &World, folder: &str, owners: Range<u32>) -> String {
    let row = |owner| {
        let key = format!("avatars/{folder}/{owner}.png");
        if world.store.get(&key).is_none() {
            world.store.put(&key, "image");
        }
        format!("{owner},{key}\n")
    };
    owners.map(row).collect()
}

fn empty(owners: Range<u32>) -> String {
    owners.map(|owner| format!("{owner},\n")).collect()
}

fn import(world: &World, rows: &str, flags: &str) -> Reply {
    world.write("table.csv", format!("owner,key\n{rows}"));
    world.run(format!("import table.csv {flags}"))
}

/// The setting that cleanup reads.
fn complete_as_of(world: &World) -> Value {
    let settings = world.database.dump(&["(SELECT value FROM settings WHERE name = 'imports')"]);
    let [row] = &settings[..] else { panic!("no import is recorded") };
    let json = &row[row.find('{').unwrap()..=row.rfind('}').unwrap()];
    serde_json::from_str::<Value>(&json.replace('\\', "")).unwrap()["complete_as_of"].take()
}

fn exported_at(reply: &Reply) -> Time {
    serde_json::from_value(reply.json()["exported_at"].take()).unwrap()
}

#[track_caller]
fn protects_only(world: &World, keys: &[&str]) {
    let rows = world.database.dump(&["protections"]);
    let protected: Vec<_> = rows.iter().map(|row| row.split('"').nth(1).unwrap()).collect();
    assert_eq!(protected, keys);
}

fn a_second_table_with_the_same_ids_changes_nothing(world: &World) {
    import(world, &planted(world, "users", 0..20), "").exits(0);
    world.run("claim --yes --exclusive").exits(0);
    let everything = || world.database.dump(&["events", "protections", "marks", "settings"]);
    let (before, teams) = (everything(), planted(world, "teams", 0..20) + "99,avatars/gone.png\n");

    for flags in ["", "--dry-run", "--allow-changes 19"] {
        import(world, &teams, flags)
            .fails(2, "would replace 20 and clear 0 of the 20 imported pointers")
            .says("line 2, owner 0: avatars/users/0.png -> avatars/teams/0.png");
    }
    import(world, &teams, "--allow-changes=3 --key-column KEY")
        .fails(2, "blobtend --json import table.csv --key-column KEY --allow-changes 20");
    assert_eq!(everything(), before);

    import(world, &teams, "--allow-changes 20").exits(3).with(json!({ "replaced": 20, "complete": true }));
}

#[test]
fn a_key_column_that_is_nearly_all_null_clears_nothing() {
    let world = World::local();
    import(&world, &planted(&world, "a", 0..50), "").exits(0);
    import(&world, &(planted(&world, "a", 0..1) + &empty(1..50)), "")
        .fails(2, "would replace 0 and clear 49")
        .says("avatars/a/1.png -> none");
    world.run("status").with(json!({ "live": 50 }));
}

#[test]
fn changes_pass_up_to_ten_or_a_twentieth() {
    for (pointers, most) in [(20, 10), (300, 15)] {
        let world = World::local();
        import(&world, &planted(&world, "a", 0..pointers), "").exits(0);
        let changing = |count| planted(&world, "b", 0..count) + &planted(&world, "a", count..pointers);
        import(&world, &changing(most + 1), "").fails(2, &format!("--allow-changes {}", most + 1));
        import(&world, &changing(most), "").exits(0).with(json!({ "replaced": most }));
    }
}

#[test]
fn a_repeated_row_is_one_change_and_rows_that_disagree_are_none() {
    let world = World::local();
    import(&world, &planted(&world, "a", 0..30), "").exits(0);
    let rows = planted(&world, "b", 0..30) + &planted(&world, "b", 0..11) + &planted(&world, "a", 11..30);
    import(&world, &rows, "").fails(2, "would replace 11 and clear 0");
}

#[test]
fn the_next_command_shows_no_secret() {
    let world = World::local();
    import(&world, &planted(&world, "a", 0..11), "").exits(0);
    let reply = import(&world, &planted(&world, "b", 0..11), "--actor \"https://me:hu'sh@example\"");
    reply.fails(2, "--allow-changes 11");
    assert!(!reply.stderr.contains("sh@"), "{reply}");
}

#[test]
fn the_library_is_told_how_many_changes_to_allow() {
    let world = World::local();
    import(&world, &planted(&world, "a", 0..11), "").exits(0);
    let table = format!("owner,key\n{}", planted(&world, "b", 0..11));
    let run = |allow_changes| {
        let options = ImportOptions { allow_changes, ..ImportOptions::default() };
        block_on(Blobtend::import(world.settings(), Cursor::new(table.clone()), options, &Control::default()))
    };
    let Err(Error::TooManyChanges(changes)) = run(None) else { panic!("it was not stopped") };
    assert_eq!(run(Some(changes.total())).unwrap().replaced, 11);
}

fn only_a_table_with_a_row_for_every_imported_pointer_is_complete(world: &World) {
    let rows = planted(world, "a", 0..5);
    import(world, &rows, "").exits(0).with(json!({ "complete": true, "absent": 0, "notes": [] }));

    let others = planted(world, "logos", 100..101) + &empty(101..125);
    import(world, &others, "")
        .exits(0)
        .with(json!({ "imported": 1, "complete": false, "absent": 5 }))
        .says("vouches for nothing")
        .says("owner 0")
        .says("--allow-absent 5");
    import(world, &others, "--allow-absent 4").exits(0).with(json!({ "complete": false }));
    import(world, &others, "--allow-absent 5").exits(0).with(json!({ "complete": true, "absent": 5 }));

    // Any row will do: unchanged, replaced, empty or refused.
    let any = planted(world, "a", 0..2) + &planted(world, "b", 2..3) + "3,\n4,avatars/gone\n" + &others;
    import(world, &any, "").exits(3).with(json!({ "complete": true, "absent": 0, "unchanged": 3 }));
}

fn pointers_that_commands_have_set_need_no_row(world: &World) {
    import(world, &planted(world, "a", 0..5), "").exits(0);
    import(world, &(planted(world, "a", 0..4) + "4,\n"), "").exits(0).with(json!({ "cleared": 1 }));
    world.upload("1");
    world.upload("9");
    world.run("clear 2").exits(0);
    world.run("claim --yes").exits(0);
    world.run("erase 3 --yes").exits(0);
    import(world, "0,avatars/a/0.png\n4,\n", "").exits(0).with(json!({ "complete": true, "absent": 0 }));
}

/// The first page of the comparison ends inside one slot's history.
fn many_pointers_with_a_history_are_each_compared_once(world: &World) {
    let rows = |folder| planted(world, "a", 1000..1001) + &planted(world, folder, 1001..3100);
    import(world, &rows("a"), "").exits(0);
    let newer = rows("b");
    import(world, &newer, "--allow-changes 2099").exits(0).with(json!({ "replaced": 2099 }));
    import(world, &newer, "").exits(0).with(json!({ "unchanged": 2100, "absent": 0 }));
    import(world, &rows("a"), "").fails(2, "would replace 2099 and clear 0 of the 2100");
}

#[test]
fn a_row_for_one_slot_does_not_account_for_another() {
    let world = World::local();
    world.plant(&["avatars/a", "avatars/b"]);
    world.write("both.csv", "owner,slot,key\n1,,avatars/a\n1,banner,avatars/b\n");
    world.run("import both.csv").exits(0);
    import(&world, "1,avatars/a\n", "").exits(0).with(json!({ "complete": false, "absent": 1 }));
    world.run_as_text("import table.csv").exits(0).says("vouches for nothing").says("owner 1, slot banner");
}

#[test]
fn only_a_real_and_complete_import_dates_the_evidence() {
    let world = World::local();
    world.upload("9");
    import(&world, "1,\n", "").exits(3).with(json!({ "complete": false }));
    assert_eq!(complete_as_of(&world), Value::Null);

    let rows = planted(&world, "a", 0..2);
    let first = import(&world, &rows, "").exits(0).json();
    assert_eq!(complete_as_of(&world), first["exported_at"]);
    world.days_ago(-1, || {
        import(&world, &rows, "--dry-run").exits(0).with(json!({ "complete": true }));
        import(&world, &planted(&world, "a", 0..1), "").exits(0).with(json!({ "complete": false }));
    });
    assert_eq!(complete_as_of(&world), first["exported_at"]);
}

#[test]
fn a_table_is_as_old_as_its_file() {
    let world = World::local();
    world.write("table.csv", format!("owner,key\n{}", planted(&world, "a", 0..1)));
    let file = File::open(world.path("table.csv")).unwrap();
    let month = Duration::from_secs(30 * 86_400);
    let days_old = |script: &str| {
        let reply = world.shell(script);
        (Utc::now() + TimeDelta::hours(1) - exported_at(reply.exits(0))).num_days()
    };

    file.set_modified(SystemTime::now() - month).unwrap();
    assert_eq!(days_old(r#""$0" --json import table.csv"#), 30);
    assert_eq!(days_old(r#""$0" --json import - < table.csv"#), 30);
    assert_eq!(days_old(r#"/bin/cat table.csv | "$0" --json import -"#), 0);
    file.set_modified(SystemTime::now() + month).unwrap();
    assert_eq!(days_old(r#""$0" --json import table.csv"#), 0);
}

#[test]
fn a_value_with_backslashes_is_imported() {
    for value in [r"avatars\1\x.png", r"avatars\\1\\x.png", r"avatars\/1\/x.png", r"\avatars\1\x.png"] {
        let world = World::local();
        world.plant(&["avatars/1/x.png"]);
        import(&world, &format!("1,{value}\n"), "").exits(0);
        world.serves("1", "avatars/1/x.png");
    }
}

#[test]
fn a_row_that_cannot_be_read_keeps_each_file_whose_name_it_holds() {
    let id = "avatars/1/550e8400-e29b-41d4-a716-446655440000.png";
    for (row, key) in [
        ("1,x.png", "avatars/1/x.png"),
        ("1,X.PNG", "avatars/1/x.png"),
        ("1,x", "avatars/1/x.png"),
        ("1,avatars/1/x", "avatars/1/x.png"),
        ("1,avatars/one/x.png", "avatars/1/x.png"),
        (r#"1,"{""id"":""avatars\/1\/x.png""}""#, "avatars/1/x.png"),
        (r#"1,"{""name"":""\u00c9t\u00e9.png""}""#, "avatars/1/e\u{301}te\u{301}.png"),
        ("1,<img src='/media/a&amp;b.png'>", "avatars/1/a&b.png"),
        ("1,https://img.example/resize?u=avatars%2F1%2Fx.png", "avatars/1/x.png"),
        ("1,https://img.example/resize?u=1%252Fx.png&w=9", "avatars/1/x.png"),
        (r"1,C:\temp\new.png", "avatars/1/new.png"),
        ("1,my summer photo (2).png", "avatars/1/my_summer_photo_2.png"),
        ("1,blob:550E8400-E29B-41D4-A716-446655440000;v=2", id),
        (",x.png", "avatars/1/x.png"),
        ("1,Smith,X.png", "avatars/1/x.png"),
    ] {
        let world = World::local();
        world.plant(&[key, "avatars/2/x.png", "avatars/1/other.png", "avatars/1/xx.png"]);
        // Found loosely, which still makes it a file that a row names.
        let rows = format!("2,avatars\\2\\x.png\n{row}\n");
        import(&world, &rows, "").with(json!({ "imported": 1 }));
        let rows = world.database.dump(&["protections"]);
        let is_protected = |key: &&String| rows.iter().any(|row| row.contains(&format!("{key:?}")));
        assert_eq!(Vec::from_iter(world.store.keys().iter().filter(is_protected)), [key], "{row}");
    }
}

#[test]
fn a_key_in_quotes_is_protected_even_if_another_row_names_it() {
    let world = World::local();
    world.plant(&["avatars/1/x.png"]);
    let rows = "1,avatars/1/x.png\n2,\"{\"\"id\"\":\"\"avatars\\/1\\/x.png\"\"}\"\n";
    import(&world, rows, "").exits(3).with(json!({ "imported": 1, "refused": 1 }));
    protects_only(&world, &["avatars/1/x.png"]);
}

#[test]
fn an_outdated_row_still_protects_all_that_it_may_mean() {
    let world = World::local();
    world.plant(&["avatars/a b", "avatars/a+b", "avatars/2"]);
    import(&world, "1,avatars/a b\n2,avatars/2\n", "").exits(0);
    world.upload("1");
    import(&world, "1,https://cdn.example/avatars/a+b\n2,avatars/2\n", "").with(json!({ "outdated": 1 }));
    protects_only(&world, &["avatars/a b", "avatars/a+b"]);
}

#[test]
fn a_table_that_is_cut_off_in_a_key_keeps_that_file_and_vouches_for_nothing() {
    let json = "{\"owner\":1,\"key\":\"avatars/1.png\"}\n{\"owner\":2,\"key\":\"avatars/2/pho";
    for table in [
        "owner,key\n1,avatars/1.png\n2,avatars/2/pho",
        "owner,key\n1,avatars/1.png\n2,avatars/2/p",
        "owner,key,note\n1,avatars/1.png,\n2,https://cdn.example/avatars/2/pho",
        json,
    ] {
        let world = World::local();
        world.plant(&["avatars/1.png", "avatars/2/p", "avatars/2/photo.png"]);
        world.write("table", table);
        world.run("import table").with(json!({ "complete": false })).says("cut off");
        assert!(world.database.dump(&["protections"]).concat().contains("avatars/2/photo.png"), "{table}");
    }
}

#[test]
fn a_table_that_is_cut_off_before_a_key_clears_nothing() {
    let world = World::local();
    import(&world, planted(&world, "a", 1..3).trim_end(), "").exits(0).with(json!({ "complete": true }));
    import(&world, "1,avatars/a/1.png\n2,", "").exits(3).with(json!({ "cleared": 0, "complete": false }));
    import(&world, "1,avatars/a/1.png\n2,\r", "").exits(0).with(json!({ "cleared": 1, "complete": true }));
}

#[test]
fn another_databases_folder_is_not_imported() {
    let world = World::local();
    let theirs = ["avatars/teams/!.png", "avatars/teams/7/a.png"];
    let (mark, seal) = ("avatars/teams/.blobtend/marks/0123", "avatars/old/.blobtend/seals/1");
    world.plant(&[theirs[0], theirs[1], mark, seal, "avatars/teams2/a.png", "avatars/old/a.png"]);
    let keys = [theirs[0], theirs[1], mark, seal, "avatars/teams2/a.png", "avatars/old/a.png"];
    let rows: String = keys.iter().enumerate().map(|(owner, key)| format!("{owner},{key}\n")).collect();
    import(&world, &rows, "")
        .exits(3)
        .with(json!({ "imported": 2, "refused": 4 }))
        .says("lies in another database's folder");
    protects_only(&world, &theirs);
}

#[test]
fn a_folder_with_this_databases_own_mark_is_imported() {
    let world = World::local();
    world.run("claim --yes --prefix avatars/teams").exits(0);
    world.plant(&["avatars/teams/a.png"]);
    world.run("claim --yes --prefix avatars").exits(0);
    assert!(world.store.keys().iter().any(|key| key.starts_with("avatars/teams/.blobtend/marks/")));
    import(&world, "1,avatars/teams/a.png\n", "").exits(0).with(json!({ "imported": 1 }));
}
