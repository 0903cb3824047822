//! Dry runs, `--report`, and the record of runs.

use blobtend_testkit::Action;
use serde_json::{Value, json};

use crate::world::{NO_WINDOW, World, unknown_key};

everywhere!(
    a_dry_run_foretells_the_real_one_and_writes_nothing,
    a_dry_run_works_before_a_claim_and_before_a_database,
    the_report_has_a_line_for_each_key_that_is_not_live,
    every_run_is_recorded_and_a_refused_one_shows_in_the_status,
);
on_s3!(only_old_sweeps_that_did_nothing_are_forgotten);

fn a_dry_run_foretells_the_real_one_and_writes_nothing(world: &World) {
    let [_, _, current] = world.uploads_long_ago("42");
    // Its new ETag is one that a real run would record.
    world.store.put(&current, world.store.get(&current).unwrap());
    let before = (world.store.keys(), world.history("42"));
    let verdicts = json!({ "listed": 3, "live": 1, "orphans": 2 });

    world.run("reconcile --dry-run").exits(0).with(verdicts.clone()).with(json!({ "removed": 0 }));

    assert_eq!((world.store.keys(), world.history("42")), before);
    world.run("queue list").with(json!([]));
    world.run("reconcile").exits(0).with(verdicts).with(json!({ "removed": 2 }));
}

fn a_dry_run_works_before_a_claim_and_before_a_database(world: &World) {
    let key = unknown_key("42");
    world.store.put(&key, "here first");
    let dry_run = || {
        world.run("reconcile --dry-run").exits(0).with(json!({ "retained": 1 })).says("blobtend claim");
        assert_eq!(world.store.keys(), [key.as_str()]);
    };

    dry_run();
    assert!(!world.database.exists());

    world.run("config set retention 7d").exits(0);
    dry_run();
}

fn the_report_has_a_line_for_each_key_that_is_not_live(world: &World) {
    let [orphan, retained] = world.uploads_long_ago("a");
    let [_live, missing, changed] = ["a", "b", "c"].map(|owner| world.upload(owner));
    world.store.remove(&missing);
    world.store.put(&changed, "other bytes");
    world.store.put("avatars/README", "foreign");

    world.run("reconcile --report report.jsonl").exits(3);

    let report = String::from_utf8(world.read("report.jsonl")).unwrap();
    let lines: Vec<Value> = report.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let expected = [
        (&*orphan, "orphan"),
        (&retained, "retained"),
        (&missing, "missing"),
        (&changed, "changed"),
        ("avatars/README", "foreign"),
    ];
    assert_eq!(lines.len(), expected.len(), "{report}");
    for (key, verdict) in expected {
        let line = lines.iter().find(|line| line["key"] == key).expect(verdict);
        assert_eq!(line["verdict"], verdict);
        assert_ne!(line["reason"].as_str().unwrap(), "");
        assert_eq!(line["removed_at"].is_string(), verdict == "orphan", "{line}");
        assert_eq!(line["size"].is_null(), verdict == "missing", "{line}");
    }
}

fn every_run_is_recorded_and_a_refused_one_shows_in_the_status(world: &World) {
    let [_, _] = world.uploads_long_ago("42");
    let jobs = ["reconcile --dry-run", "reconcile --actor cron", "erase 42 --yes"];
    let [dry_run, reconcile, mut erase] = jobs.map(|job| world.run(job).exits(0).json());
    erase.as_object_mut().unwrap().remove("receipt").unwrap();
    world.run("status").with(json!({ "needs": [], "last_reconcile": { "actor": "cron", "removed": 1 } }));
    world.stranger().upload("7");
    world.run("sweep").exits(5);

    let refused = json!({ "kind": "sweep", "outcome": "refused" });
    world.run("runs").exits(0).with(json!([refused, erase, reconcile, dry_run]));
    world.run("status").with(json!({ "claim": null, "last_sweep": refused })).says("cleanup is refused");
}

fn only_old_sweeps_that_did_nothing_are_forgotten(world: &World) {
    let id = |line: &str| world.run(line).json()["id"].take();
    let future = world.days_ago(-900, || id("sweep"));
    let [removing, erase, reconcile] = world.days_ago(31, || {
        let [_, _] = ["42"; 2].map(|owner| world.upload(owner));
        id("sweep");
        // Pages of them, on both sides of a run that stays.
        let idle = "INSERT INTO runs (kind, outcome, summary)
            WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 150)
            SELECT kind, outcome, summary FROM copies, runs WHERE id = 2";
        world.database.sql(idle);
        let removing = world.run(format!("sweep {NO_WINDOW}")).with(json!({ "removed": 1 })).json();
        world.database.sql(idle);
        [removing["id"].clone(), id("erase 7 --yes"), id("reconcile")]
    });
    world.store.always(|_| true, Action::fail(403, "AccessDenied"));
    let failed = world.days_ago(31, || id("sweep"));
    world.store.s3().stop_intercepting();
    let recent = world.days_ago(29, || id("sweep"));

    let last = id("sweep");

    let kept = [last, recent, failed, reconcile, erase, removing, future];
    world.run("runs").exits(0).with(kept.iter().map(|id| json!({ "id": id })).collect());
    world.run("receipt 7").exits(0);
}

#[test]
fn the_report_tells_an_unrecorded_key_from_a_replaced_one() {
    let world = World::local();
    let [_, _] = ["1"; 2].map(|owner| world.upload(owner));
    world.store.put(&unknown_key("2"), "uploaded after the backup");

    world.run("reconcile --dry-run --report report").exits(0).with(json!({ "retained": 2 }));

    let report = String::from_utf8(world.read("report")).unwrap();
    let is_unrecorded: Vec<_> =
        report.lines().map(|line| line.contains("the log does not know it")).collect();
    assert_eq!(is_unrecorded, [false, true], "{report}");
}
