//! What each version of the formats left behind, in `tests/fixtures`, still opens and means the same.
//!
//! Once one is released, a failure here is mended in blobtend, and never by making the fixture again.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use blobtend::{Revision, Role};
use blobtend_testkit::Receiver;
use serde_json::{Value, json};

use crate::world::{Database, Engine, NO_WINDOW, Store, World, block_on};

macro_rules! on_every_fixture {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            on_every_fixture!(v1: $scenario);
            on_every_fixture!(v2: $scenario);
        }
    )+};
    ($version:ident: $scenario:ident) => {
        fn $version(world: &super::World) {
            super::$scenario(world, &super::Fixture::copied_into(world, stringify!($version)));
        }

        mod $version {
            scenario!($version, sqlite, Sqlite, Directory);
            scenario!($version, postgres, Postgres, Directory, "needs PostgreSQL");
        }
    };
}

on_every_fixture!(
    it_has_every_kind_of_event_and_record,
    its_schema_migrates_to_that_of_a_new_database,
    every_question_gets_the_answer_of_its_day,
    its_export_verifies_and_is_written_again_byte_for_byte,
    its_token_link_and_idempotency_key_still_hold,
    its_mark_and_its_seal_each_stop_another_database,
    after_a_claim_cleanup_carries_on_where_it_stopped,
);

struct Fixture {
    version: &'static str,
    folder: PathBuf,
    /// What its maker wrote down.
    expected: Value,
    hook: Receiver,
}

impl Fixture {
    /// Puts a copy in the world. The addresses of the store and the hook are all that changes.
    fn copied_into(world: &World, version: &'static str) -> Self {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(version);
        let folder = match &world.database {
            Database::Sqlite(path) => {
                fs::write(path, fs::read(fixtures.join("sqlite/events.db")).unwrap()).unwrap();
                fixtures.join("sqlite")
            }
            Database::Postgres(_) => {
                world.database.sql(fs::read_to_string(fixtures.join("postgres/events.sql")).unwrap());
                fixtures.join("postgres")
            }
        };
        let objects = Store::Directory(folder.join("objects"));
        objects.keys().iter().for_each(|key| world.store.put(key, objects.get(key).unwrap()));

        let hook = Receiver::start();
        world.database.sql(format!(
            "UPDATE settings SET value = replace(value, '/tmp/blobtend-fixture/objects', '{}');
             UPDATE secrets SET value = 'http://{}/' WHERE name = 'cache_hook_url'",
            world.store.url(),
            hook.address()
        ));
        let expected = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        Self { version, folder, expected, hook }
    }

    fn text(&self, name: &str) -> &str {
        self.expected[name].as_str().unwrap()
    }

    fn answer_to(&self, line: &str) -> &Value {
        &self.expected["answers"][line]
    }
}

fn it_has_every_kind_of_event_and_record(world: &World, fixture: &Fixture) {
    let kinds = |line, field| {
        let values = fixture.answer_to(line).as_array().unwrap().iter().filter_map(|it| it[field].as_str());
        Vec::from_iter(BTreeSet::from_iter(values)).join(" ")
    };

    assert_eq!(kinds("history", "type"), "Deleted Selected Superseded Uploaded Verified");
    assert_eq!(kinds("history", "check"), "head listing read");
    let expected = match fixture.version {
        "v1" => [
            "cleared erased replaced withdrawn",
            "erased never_selected retired staged superseded unrecorded",
            "dry_retire dry_run erase reconcile retire retry sweep",
        ],
        _ => [
            "cleared erased replaced reverted withdrawn",
            "erased never_selected overwritten retired staged superseded unrecorded",
            "dry_erase dry_restore dry_retire dry_run erase purge reconcile restore retire retry sweep",
        ],
    };
    assert_eq!([kinds("history", "cause"), kinds("history", "reason"), kinds("runs", "kind")], expected);
    block_on(world.library().close());
    let records = "answers counters erasures hook hook_places jobs marks protections removals runs secrets \
                   settings tokens uploads";
    for table in records.split(' ') {
        assert!(!world.database.dump(&[table]).is_empty(), "{table} is empty");
    }
}

/// So a migration that has been released cannot be edited unnoticed.
fn its_schema_migrates_to_that_of_a_new_database(world: &World, _: &Fixture) {
    let new = world.stranger();
    let definitions = match world.database.engine() {
        Engine::Sqlite => "SELECT name, sql FROM sqlite_schema",
        Engine::Postgres => {
            "SELECT concat_ws(' ', table_name, column_name, data_type, collation_name, is_nullable, column_default)
             FROM information_schema.columns WHERE table_schema = 'blobtend'
             UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'blobtend'
             UNION SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'blobtend'::regnamespace"
        }
    };
    let [migrated, created] = [world, &new].map(|world| {
        block_on(world.library().close());
        world.database.sql(format!("CREATE TABLE definitions AS {definitions}"));
        BTreeSet::from_iter(world.database.dump(&["definitions"]))
    });

    assert!(created.len() > 20);
    let differences = Vec::from_iter(migrated.symmetric_difference(&created));
    assert!(differences.is_empty(), "see tests/fixtures/README.md: {differences:#?}");
}

fn every_question_gets_the_answer_of_its_day(world: &World, fixture: &Fixture) {
    for (line, answer) in fixture.expected["answers"].as_object().unwrap() {
        world.run(line).exits(0).with(answer.clone());
    }
    world.run("config show").exits(0).with(json!({
        "retention": "30d",
        "key_patterns": [r"avatars/old/(?<owner>[0-9]+)\.jpg"],
        "legacy": "users/{owner}/avatar.jpg",
        "public_url": "https://cdn.example.com",
    }));
    world.serves("7", "users/7/avatar.jpg");
    world.run("rebuild").exits(0).with(json!({ "corrected": 0 }));
}

fn its_export_verifies_and_is_written_again_byte_for_byte(world: &World, fixture: &Fixture) {
    let head = fixture.answer_to("audit verify --objects")["head"].as_str().unwrap();
    world.write("old.jsonl", fs::read(fixture.folder.join("export.jsonl")).unwrap());

    world.run(format!("audit verify --file old.jsonl --head {head}")).exits(0);
    world.run("audit export -o new.jsonl").exits(0).with(json!({ "head": head }));

    assert!(world.read("new.jsonl") == world.read("old.jsonl"));
}

fn its_token_link_and_idempotency_key_still_hold(world: &World, fixture: &Fixture) {
    let blobtend = world.library();

    let token = block_on(blobtend.authenticate(fixture.text("token"))).unwrap().unwrap();
    assert_eq!(token.role, Role::Admin);

    let (image, _) = block_on(blobtend.follow_link(fixture.text("link"))).unwrap();
    assert_eq!(image.etag, fixture.answer_to("show 42")["sha256"]);

    let caller = blobtend.acting_as(token.name.clone()).on_behalf_of("alice".parse().unwrap());
    let repeat = caller.avatar(&"api".parse().unwrap()).idempotency_key("once".parse().unwrap());
    assert_eq!(block_on(repeat.clear()).unwrap().revision, Revision(2));
    world.serves("api", fixture.answer_to("show api")["key"].as_str().unwrap());
}

fn its_mark_and_its_seal_each_stop_another_database(world: &World, _: &Fixture) {
    let stranger = world.stranger();
    let line = format!("reconcile {NO_WINDOW}");

    stranger.run(&line).fails(5, "another database has written");
    for mark in world.store.keys().iter().filter(|key| key.contains("/marks/")) {
        world.store.remove(mark);
    }
    stranger.run(&line).fails(5, "was last cleaned at log position");
}

fn after_a_claim_cleanup_carries_on_where_it_stopped(world: &World, fixture: &Fixture) {
    let key = |line| fixture.answer_to(line)["key"].as_str().unwrap();

    world.run("sweep").fails(5, "is not claimed by this database at this address");
    world.run("claim --yes").exits(0).with(json!({ "unknown_marks": 0, "unknown_seals": 0 }));
    let hook = format!("config set cache-hook http://{}/", fixture.hook.address());
    world.run(hook).exits(0).with(json!({ "signing_secret": fixture.text("hook_secret") }));
    world.run("queue retry").exits(0).with(json!({ "retried": 1 }));
    let newest = world.upload("42");
    world.run(format!("reconcile {NO_WINDOW}")).exits(0);

    assert!(fixture.hook.requests().iter().any(|sent| sent.json["type"] == "key.erased"));
    world.run("receipt waiting").exits(0).with(json!({ "complete": true }));
    let selected =
        ["show 1", "show 5", "show api", "show stuck", "show 'auth0|Zoë' --slot bannière"].map(key);
    let not_blobtends = ["avatars/notes.gif", "avatars/old/shared.png", "users/7/avatar.jpg"];
    let second_life: &[_] = if fixture.version == "v1" { &[] } else { &["avatars/old/2.jpg"] };
    world.store.holds_only([&selected[..], &not_blobtends, second_life, &[&newest]].concat());
    let trashed = world.run("trash list").json();
    let copies = trashed.as_array().unwrap().iter().filter(|copy| copy["restored_at"].is_null());
    for copy in copies {
        world.run(format!("restore {}", copy["key"])).exits(0).with(json!({ "restored": 1 }));
    }
    // The new seal carries the old one's chain on.
    world.run("audit verify --objects").exits(0).with(json!({ "seals": { "unsealed_events": 0 } }));
}
