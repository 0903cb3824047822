//! `audit verify`: every edit of the record is found, and nothing else is.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use blobtend::{Control, Settings, VerifyOptions};
use blobtend_domain::Digest;
use blobtend_testkit::{Action, Op, png};
use serde_json::{Value, json};

use crate::world::{BINARY, Backend, Database, Engine, NO_WINDOW, Process, Reply, World, block_on, is_image};

everywhere!(all_that_the_product_writes_is_sound);
on_s3!(
    an_edited_column_is_found_at_its_position,
    an_edit_with_a_new_hash_is_found_by_the_seal,
    dropped_and_swapped_events_are_found,
    a_forged_event_with_a_true_hash_is_found_by_the_rules,
    a_projection_that_does_not_follow_from_the_events_is_found,
    empty_text_does_not_pass_for_null,
    a_head_guards_what_no_seal_does_yet,
    seals_that_cannot_be_checked_are_never_a_pass,
    lists_are_bounded_and_counts_exact,
    a_missing_or_changed_image_is_found,
    an_image_that_is_replaced_and_removed_meanwhile_is_no_alarm,
    writes_and_sweeps_meanwhile_are_no_alarm,
);

/// Ten sealed events: 1 to 3 are ann's, 4 to 7 replace her image, and 8 to 10 are bob's.
pub fn sealed_story(world: &World) -> [String; 3] {
    let keys = ["ann", "ann", "bob"].map(|owner| world.upload(owner));
    world.run("claim --yes").exits(0);
    keys
}

/// A copy of the world in which these statements have run.
fn edited(world: &World, sql: &str) -> World {
    let copy = world.with_database(world.database.copy());
    copy.database.sql(sql);
    copy
}

/// SQL that replaces text in a JSON column.
pub fn replacing(world: &World, column: &str, position: u64, from: &str, to: &str) -> String {
    let json = if let Engine::Postgres = world.database.engine() { "::json" } else { "" };
    format!(
        "UPDATE events SET {column} = replace(CAST({column} AS text), '{from}', '{to}'){json} WHERE position = {position}"
    )
}

/// Gives an edited event the hash that fits it, as a forger who has read the manual would.
fn rehash(world: &World, position: usize) {
    let export = world.run_as_text("audit export").stdout;
    let row: Value = serde_json::from_str(export.lines().nth(position).unwrap()).unwrap();
    let columns = "aggregate_type aggregate_id sequence event_type event_version time payload metadata";
    let text = |name| row[name].as_str().map_or_else(|| row[name].to_string(), str::to_owned);
    let hash = Digest::of(columns.split(' ').map(text).collect::<Vec<_>>().join("\n"));
    world.database.sql(format!("UPDATE events SET hash = '{hash}' WHERE position = {position}"));
}

impl Reply {
    /// Asserts exit 3, and a finding of this kind at this position.
    #[track_caller]
    pub fn finds(&self, kind: &str, position: impl Into<Option<u64>>) -> &Self {
        let (position, audit) = (json!(position.into()), self.exits(3).json());
        let is_it = |finding: &Value| finding["kind"] == kind && finding["position"] == position;
        assert!(
            audit["findings"].as_array().unwrap().iter().any(is_it),
            "expected {kind} at {position}{self}"
        );
        self
    }
}

fn all_that_the_product_writes_is_sound(world: &World) {
    ["1", "2"].iter().for_each(|owner| world.store.put(&format!("users/{owner}.jpg"), png(1)));
    world.run("legacy set users/{owner}.jpg").exits(0);
    world.run("audit verify").exits(0).with(json!({ "events": 0 }));
    world.run("clear 1").exits(0);
    world.run(format!("upload 2 {} --slot banner", world.image())).exits(0);
    world.run("erase 2 --yes").exits(0);
    let loser = world.stalled_upload("3");
    let [first, _] = ["3"; 2].map(|owner| world.upload(owner));
    assert!(block_on(loser.commit()).is_err());
    world.run(format!("select 3 {first}")).exits(0);
    world.plant(&["avatars/a.png", "avatars/b.png", "avatars/c.png", "avatars/nobody.png"]);
    world.import(&["4,avatars/a.png", "5,avatars/b.png"]).exits(0);
    world.import(&["4,avatars/c.png", "5,"]).exits(0).with(json!({ "replaced": 1, "cleared": 1 }));
    world.run("claim --yes --exclusive --key-pattern '.*'").exits(0);
    world.run(format!("reconcile {NO_WINDOW} --allow-unknown 9")).exits(0);
    world.upload("ö,\"");

    let events = world.run("status").json()["position"].clone();
    let expected = json!({ "ok": true, "events": events, "images": 3, "seals": { "unsealed_events": 3 } });
    world.run("audit verify --objects").exits(0).with(expected);
    world.run_as_text("audit verify").exits(0).says("unchanged up to position");
}

fn an_edited_column_is_found_at_its_position(world: &World) {
    sealed_story(world);
    let set = |change: &str| format!("UPDATE events SET {change} WHERE position = 8");
    let strange_time =
        if let Engine::Postgres = world.database.engine() { "'infinity'" } else { "CAST(x'ff' AS text)" };
    for (sql, kind) in [
        (replacing(world, "payload", 8, "\"size\":", "\"size\":1"), "hash"),
        (replacing(world, "payload", 8, "\"size\":", "\"size\": "), "hash"),
        (replacing(world, "metadata", 8, "blobtend", "mallory"), "hash"),
        (set("time = '2001-01-01T00:00:00.000000Z'"), "hash"),
        (set("hash = 'none'"), "hash"),
        (set("sequence = 9"), "sequence"),
        (set("object_key = 'other'"), "column"),
        (set("settled_slot = 'default'"), "column"),
        (set("object_key = object_key || '\x1f'"), "column"),
        (set("payload = '[]'"), "unreadable"),
        (set("metadata = '7'"), "unreadable"),
        (set("event_version = '2'"), "unreadable"),
        (set(&format!("time = {strange_time}")), "unreadable"),
    ] {
        let reply = edited(world, &sql).run("audit verify");
        reply.finds(kind, 8).with(json!({ "first_bad_position": 8, "owners": ["bob"] }));
    }
    let text = edited(world, &set("aggregate_id = '\x1b[2J'")).run_as_text("audit verify");
    assert!(!text.exits(3).says("First bad position: 8").stdout.contains('\x1b'));
}

fn an_edit_with_a_new_hash_is_found_by_the_seal(world: &World) {
    sealed_story(world);
    world.upload("cy");
    world.run("claim --yes").exits(0);

    let early = edited(world, &replacing(world, "metadata", 2, "blobtend", "mallory"));
    rehash(&early, 2);
    early.database.sql("DELETE FROM pointers");
    early.run("rebuild").fails(1, "not the one that was sealed");
    early.run("show ann").with(json!({ "key": null }));
    early.run("rebuild --without-seals").exits(0);
    early.run("audit verify").finds("seal", 10).finds("seal", 13).says("from position 1 to 10");

    let late = edited(world, &replacing(world, "metadata", 12, "blobtend", "mallory"));
    rehash(&late, 12);
    late.run("audit verify").finds("seal", 13).with(json!({ "vouched_up_to": 10, "finding_count": 1 }));
}

const DROP_BOB: &str = "
    DELETE FROM events WHERE aggregate_id = 'bob'; UPDATE log SET position = 7;
    DELETE FROM pointers WHERE owner = 'bob'; DELETE FROM objects WHERE owner = 'bob';
    UPDATE totals SET objects = 2, selected = 1, bytes = (SELECT sum(size) FROM objects),
                      selected_bytes = (SELECT sum(size) FROM objects WHERE objects.selected)";

fn dropped_and_swapped_events_are_found(world: &World) {
    sealed_story(world);
    let verify = |sql: &str| edited(world, sql).run("audit verify");
    let swap = |a: u64, b: u64| {
        let moves = [(a, 99), (b, a), (99, b)];
        moves.map(|(from, to)| format!("UPDATE events SET position = {to} WHERE position = {from};")).concat()
    };

    let middle = verify("DELETE FROM events WHERE position = 5");
    middle
        .finds("position", 5)
        .finds("sequence", 6)
        .with(json!({ "first_bad_position": 5, "owners": ["ann"] }));
    verify("DELETE FROM events WHERE position > 7").finds("position", 8).with(json!({ "owners": ["bob"] }));
    verify(DROP_BOB).finds("seal", 8).with(json!({ "finding_count": 1 }));
    verify(&swap(1, 2)).finds("sequence", 1).finds("rule", 1).finds("seal", 10);
    verify(&swap(7, 8)).finds("rule", 6).finds("seal", 10);
    verify("UPDATE log SET position = 9").finds("position", 10);
    verify("UPDATE log SET id = 'another'").finds("seal", 10);
    verify("DELETE FROM log").finds("unreadable", None);
}

fn a_forged_event_with_a_true_hash_is_found_by_the_rules(world: &World) {
    let [_, anns, bobs] = ["ann", "ann", "bob"].map(|owner| world.upload(owner));
    let steal = replacing(world, "payload", 10, &bobs, &anns);
    for (position, sql, words) in [
        (10, format!("{steal}; UPDATE events SET object_key = '{anns}' WHERE position = 10"), "owner `ann`"),
        (7, replacing(world, "payload", 7, "\"revision\":2", "\"revision\":3"), "next revision is 2"),
        (6, replacing(world, "payload", 6, "\"at\":\"2", "\"at\":\"1"), "`at`"),
    ] {
        let forged = edited(world, &sql);
        rehash(&forged, position);
        let first = json!({ "first_bad_position": position });
        forged.run("audit verify").finds("rule", position as u64).says(words).with(first);
    }
}

fn a_projection_that_does_not_follow_from_the_events_is_found(world: &World) {
    let [old, ..] = sealed_story(world);
    for (sql, owners) in [
        (&*format!("UPDATE pointers SET key = '{old}' WHERE owner = 'ann'"), json!(["ann"])),
        ("UPDATE pointers SET revision = 7 WHERE owner = 'bob'", json!(["bob"])),
        ("INSERT INTO pointers VALUES ('Zed', 'default', NULL, 1)", json!(["Zed"])),
        ("INSERT INTO pointers VALUES ('zed', 'default', NULL, 1)", json!(["zed"])),
        ("DELETE FROM pointers WHERE owner = 'ann'", json!(["ann"])),
        ("UPDATE objects SET since = 0 WHERE NOT selected", json!(["ann"])),
        ("UPDATE objects SET content = NULL WHERE owner = 'bob'", json!(["bob"])),
        ("DELETE FROM objects WHERE owner = 'bob'", json!(["bob"])),
        (
            "INSERT INTO objects (key, owner, size, selected, since) VALUES ('z', 'cy', 1, false, 0)",
            json!(["cy"]),
        ),
        ("UPDATE totals SET bytes = bytes + 1", json!([])),
        ("DELETE FROM totals", json!([])),
    ] {
        let expected = json!({ "finding_count": 1, "first_bad_position": null, "owners": owners });
        edited(world, sql).run("audit verify").finds("projection", None).with(expected);
    }
}

fn empty_text_does_not_pass_for_null(world: &World) {
    world.upload("ann");
    world.run("clear ann").exits(0);
    world.plant(&["avatars/unread.png"]);
    world.import(&["bob,avatars/unread.png"]).exits(0);
    world.run("audit verify").exits(0);

    for sql in [
        "UPDATE pointers SET key = '' WHERE key IS NULL",
        "UPDATE pointers SET key = 'NULL' WHERE key IS NULL",
        "UPDATE objects SET content = '' WHERE content IS NULL",
    ] {
        let copy = edited(world, sql);
        copy.run("audit verify").finds("projection", None).with(json!({ "finding_count": 1 }));
        copy.run("rebuild").exits(0).with(json!({ "corrected": 1 }));
    }
    let copy = edited(world, "UPDATE events SET settled_slot = '' WHERE position = 1");
    copy.run("audit verify").finds("column", 1);
}

fn a_head_guards_what_no_seal_does_yet(world: &World) {
    let [_, _, _] = ["ann", "ann", "bob"].map(|owner| world.upload(owner));
    let head = world.run("audit export -o log.jsonl").exits(0).json()["head"].clone();
    let verify = format!("audit verify --head {head}");

    let cut = edited(world, DROP_BOB);
    cut.run("audit verify").exits(0).with(json!({ "seals": { "unsealed_events": 7 } }));
    cut.run(&verify).finds("head", 8);
    cut.upload("bob");
    cut.run(&verify).finds("head", 10);

    world.upload("cy");
    world.run(&verify).exits(0).with(json!({ "events": 13, "vouched_up_to": 10 }));
    world.run("audit verify --head 10").fails(2, "a position, a colon");
}

fn seals_that_cannot_be_checked_are_never_a_pass(world: &World) {
    sealed_story(world);
    let seal = world.store.keys().into_iter().find(|key| key.contains("/seals/")).unwrap();
    for op in [Op::List, Op::Get] {
        world.store.always(move |request| request.op == op, Action::fail(403, "AccessDenied"));
        world.run("audit verify").exits(1);
        world.store.s3().stop_intercepting();
    }
    world.store.put(&seal, "{}");
    world.run("audit verify").finds("seal", None).says("damaged");
    world.store.remove(&seal);
    world.run("audit verify").finds("seal", None).says("seals are not there");
}

fn lists_are_bounded_and_counts_exact(world: &World) {
    let blobtend = world.library();
    for owner in 0..120 {
        block_on(blobtend.avatar(&owner.to_string().parse().unwrap()).upload(png(owner))).unwrap();
    }
    world.database.sql("UPDATE events SET hash = '' WHERE position > 3");

    let audit = block_on(blobtend.verify(VerifyOptions::default())).unwrap();

    assert_eq!((audit.finding_count, audit.findings.len()), (357, 100));
    assert_eq!((audit.owner_count, audit.owners.len(), audit.first_bad_position), (119, 100, Some(4)));
}

fn a_missing_or_changed_image_is_found(world: &World) {
    let [old, anns, bobs] = sealed_story(world);
    world.plant(&["avatars/cy.png"]);
    world.import(&["cy,avatars/cy.png"]).exits(0);
    world.store.remove(&old);
    world.run("audit verify --objects").exits(0).with(json!({ "images": 3 }));

    let mut bytes = world.store.get(&anns).unwrap();
    bytes[20] ^= 1;
    world.store.put(&anns, bytes);
    world.store.remove(&bobs);
    world.store.put("avatars/cy.png", "shorter");

    world.run("audit verify").exits(0);
    world.run("audit verify --objects").finds("image", None).with(json!({ "owners": ["ann", "bob", "cy"] }));
}

fn an_image_that_is_replaced_and_removed_meanwhile_is_no_alarm(world: &World) {
    world.upload("ann");
    let gate = world.store.hold(|request| request.op == Op::Get && is_image(request.key()));
    let verify = world.start("audit verify --objects").until_held_at(&gate);

    world.upload("ann");
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "removed": 1 }));

    verify.release(&gate).exits(0).with(json!({ "images": 1 }));
}

fn writes_and_sweeps_meanwhile_are_no_alarm(world: &World) {
    world.upload("0");
    let settings = Settings { retention: "0s".parse().ok(), allow_short_retention: true, ..world.settings() };
    let (auditor, writer) = (world.library(), block_on(blobtend::Blobtend::open(settings)).unwrap());
    std::thread::scope(|scope| {
        let traffic = scope.spawn(|| {
            for n in 0..60 {
                block_on(writer.avatar(&(n % 3).to_string().parse().unwrap()).upload(png(n))).unwrap();
                block_on(writer.sweep(&Control::default())).unwrap();
            }
        });
        let mut heads = Vec::new();
        while !traffic.is_finished() {
            let options = VerifyOptions { head: heads.last().copied(), objects: true };
            let audit = block_on(auditor.verify(options)).unwrap();
            assert!(audit.ok, "{audit:?}");
            heads.push(audit.head);
        }
        assert_ne!(heads.first(), heads.last());
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_manuals_read_only_role_is_enough() {
    let world = World::new(Engine::Postgres, Backend::S3);
    sealed_story(&world);
    let role = format!("auditor_{:08x}", rand::random::<u32>());
    let manual = include_str!("../../docs/tampering.md").split("```sql\n").nth(1).unwrap();
    world.database.sql(manual.split("```").next().unwrap().replace("auditor", &role));
    let url = format!("postgres://{role}:change-me@{}", world.database.url().split_once('@').unwrap().1);
    world
        .store
        .always(|request| !matches!(request.op, Op::Get | Op::List), Action::fail(403, "AccessDenied"));

    let lines = ["audit verify --objects", "audit export -o log.jsonl", "history ann", "clear ann"];
    let [verify, export, history, write] = lines.map(|line| world.run(format!("--database {url} {line}")));
    world.database.sql(format!(
        "DO $$ BEGIN ASSERT NOT has_table_privilege('{role}', 'secrets', 'SELECT'); END $$;
         DROP OWNED BY {role}; DROP ROLE {role}"
    ));

    verify.exits(0).with(json!({ "vouched_up_to": 10, "images": 2 }));
    export.exits(0).with(json!({ "events": 10 }));
    history.exits(0);
    write.exits(1);
}

#[test]
fn a_read_only_file_in_a_read_only_folder_is_enough() {
    const NOBODY: u32 = 65_534;
    let world = World::new(Engine::Sqlite, Backend::S3);
    sealed_story(&world);
    let (Database::Sqlite(original), folder) = (&world.database, world.path("archive")) else { panic!() };
    let (file, program) = (folder.join("events.db"), folder.join("blobtend"));
    fs::create_dir(&folder).unwrap();
    world.database.sql("PRAGMA wal_checkpoint(TRUNCATE)");
    fs::copy(original, &file).unwrap();
    fs::hard_link(BINARY, &program).or_else(|_| fs::copy(BINARY, &program).map(drop)).unwrap();
    let allow = |path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    [(world.path(""), 0o755), (file.clone(), 0o444), (folder.clone(), 0o555)]
        .into_iter()
        .for_each(|(path, mode)| allow(path, mode));

    let (usual, mut command) = (world.command(""), Command::new(&program));
    command.env_clear().envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(["--json", "audit", "verify", "--database"]).arg(&file).stdout(std::process::Stdio::piped());
    // Permissions do not bind root.
    if file.metadata().unwrap().uid() == 0 {
        command.uid(NOBODY);
    }
    let reply = Process::start(&mut command).finish();
    allow(folder.clone(), 0o755);

    reply.exits(0).with(json!({ "vouched_up_to": 10 }));
    assert_eq!(fs::read_dir(folder).unwrap().count(), 2);
}
