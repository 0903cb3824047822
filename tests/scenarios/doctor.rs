//! `doctor` names what is wrong, says how to fix it, and changes nothing.

use blobtend_testkit::{Action, Op};
use chrono::TimeDelta;
use serde_json::json;

use crate::world::{Backend, Engine, Reply, World};

everywhere!(
    a_new_installation_passes_and_stays_untouched,
    a_working_installation_passes_and_stays_untouched,
    an_unproved_claim_fails_and_leaves_no_mark,
);
on_s3!(
    each_missing_permission_is_named,
    a_probe_that_cannot_be_removed_harms_nothing,
    a_clock_that_is_off_is_named,
    a_newer_schema_fails,
    a_permission_that_only_extras_need_is_a_warning,
);

/// Asserts which checks failed, that each says what to do, and the exit code that follows.
#[track_caller]
fn fails_in(reply: &Reply, expected: &[&str]) {
    let diagnosis = reply.json();
    let failed = diagnosis["checks"].as_array().unwrap().iter().filter(|check| check["result"] == "failed");
    let names: Vec<_> =
        failed.inspect(|check| assert!(check["fix"].is_string())).map(|check| &check["name"]).collect();
    assert_eq!(json!(names), json!(expected), "{reply}");
    reply.exits((!expected.is_empty()).into()).with(json!({ "ok": expected.is_empty() }));
}

fn a_new_installation_passes_and_stays_untouched(world: &World) {
    fails_in(world.run("doctor").says("never been used"), &[]);

    assert!(!world.database.exists() && !world.path("objects").exists());
    assert_eq!(world.store.keys(), [""; 0]);
}

fn a_working_installation_passes_and_stays_untouched(world: &World) {
    world.upload("42");
    let before = (world.store.keys(), world.run("status").json());

    fails_in(&world.run("doctor"), &[]);
    world.run_as_text("doctor").exits(0).says("ok       store.delete").says("proved, exclusive");
    fails_in(&world.run("doctor --prefix elsewhere"), &["store.settings"]);

    assert_eq!((world.store.keys(), world.run("status").json()), before);
}

fn an_unproved_claim_fails_and_leaves_no_mark(world: &World) {
    world.upload("42");
    let before = world.store.keys();

    for other in [world.stranger(), world.with_database(world.database.copy())] {
        fails_in(other.run("doctor").says("blobtend claim"), &["claim"]);
    }

    assert_eq!(world.store.keys(), before);
}

fn each_missing_permission_is_named(world: &World) {
    world.upload("42");
    let cases: [(&[Op], &[&str], _); 5] = [
        (&[Op::GetAcl], &["store.copy"], "s3:GetObjectAcl"),
        (&[Op::Put], &["store.put"], "s3:PutObject"),
        (&[Op::List], &["store.list", "claim"], "s3:ListBucket"),
        (&[Op::Get, Op::Head], &["store.get", "store.copy"], "s3:GetObject"),
        (&[Op::Delete, Op::BulkDelete], &["store.delete"], "s3:DeleteObject"),
    ];
    for (denied, failing, advice) in cases {
        world.store.always(|request| denied.contains(&request.op), Action::fail(403, "AccessDenied"));
        fails_in(world.run("doctor").says(advice), failing);
    }
}

fn a_probe_that_cannot_be_removed_harms_nothing(world: &World) {
    world.store.always(
        |request| matches!(request.op, Op::Delete | Op::BulkDelete),
        Action::fail(403, "AccessDenied"),
    );
    fails_in(&world.run("doctor"), &["store.delete"]);
    world.store.s3().stop_intercepting();
    let probes = world.store.keys();
    assert_eq!(probes.len(), 2);

    world.upload("42");
    world.run("status").with(json!({ "claim": { "exclusive": true } }));
    world.run("reconcile").exits(0).with(json!({ "listed": 1, "foreign": 0 }));

    probes.iter().for_each(|probe| world.store.backdate(probe));
    fails_in(&world.run("doctor"), &[]);
    assert!(probes.iter().all(|probe| world.store.get(probe).is_none()));
}

fn a_clock_that_is_off_is_named(world: &World) {
    world.upload("42");
    fails_in(world.days_ago(30, || world.run("doctor")).says("behind"), &["clock.database"]);

    world.store.s3().set_clock_offset(TimeDelta::hours(1));
    fails_in(world.run("doctor").says("ahead of"), &["clock.store"]);
}

fn a_newer_schema_fails(world: &World) {
    world.upload("42");
    world.database.sql("INSERT INTO migrations VALUES (999)");

    fails_in(world.run("doctor").says("upgrade blobtend"), &["database.schema"]);
}

#[test]
fn it_goes_on_after_a_failure() {
    let world = World::local();
    world.write("notes.txt", "These are not the tables that blobtend is looking for.");
    world.write("file", "");

    let reply = world.shell(r#"TMPDIR=/nonexistent "$0" doctor --json --database notes.txt --store file"#);

    fails_in(&reply, &["database.reach", "store.settings", "temporary_files"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_is_down_read_only_or_lax_is_named() {
    let world = World::new(Engine::Postgres, Backend::S3);
    world.upload("42");
    let with =
        |option| world.run(format!("doctor --database '{}?options=-c%20{option}'", world.database.url()));

    fails_in(&world.database.failing(|| world.run("doctor")), &["database.reach"]);
    fails_in(with("default_transaction_read_only%3Don").says("read-only"), &["database.write"]);
    fails_in(with("role%3Dpg_read_all_data").says("may not change"), &["database.write"]);
    fails_in(with("synchronous_commit%3Doff").says("synchronous_commit is off"), &[]);
}

fn a_permission_that_only_extras_need_is_a_warning(world: &World) {
    world.store.always(
        |request| matches!(request.op, Op::ListUploads | Op::ListVersions),
        Action::fail(403, "AccessDenied"),
    );
    fails_in(world.run("doctor").says("s3:AbortMultipartUpload").says("s3:DeleteObjectVersion"), &[]);
}
