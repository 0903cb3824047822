//! `rebuild` makes the projections what the events say, or changes nothing.

use std::ops::Range;
use std::sync::mpsc;
use std::thread;

use blobtend::{Blobtend, Control, Error, OwnerId, Prefix, Rebuilt, Slot};
use blobtend_domain::{Check, Command, Expected, ImportRow, RowImage, Verification};
use blobtend_projections::{Metadata, Request};
use blobtend_testkit::{Action, png};
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};

use crate::world::{Backend, Engine, NO_WINDOW, Process, World, block_on, eventually};

on_s3!(
    lost_wrong_and_invented_rows_are_corrected_and_counted,
    emptied_projections_come_back_without_the_store_or_a_change_to_any_record,
    an_altered_log_stops_it_and_nothing_changes,
    an_owner_with_more_events_than_a_page_is_replayed_in_order,
    a_check_without_an_etag_keeps_the_earlier_one,
    events_swapped_across_pages_stop_it,
    commits_during_a_rebuild_count_once,
    nobody_sees_a_rebuild_that_is_stopped_or_dropped,
    rebuilds_run_beside_each_other_writers_and_cleanup,
);

const RECORDS: &[&str] =
    &["log", "events", "removals", "erasures", "runs", "marks", "settings", "protections"];
const WAITING: &str = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";

fn rebuild(blobtend: &Blobtend) -> Rebuilt {
    block_on(blobtend.rebuild(&Control::default())).unwrap()
}

fn owner(name: impl ToString) -> OwnerId {
    name.to_string().parse().unwrap()
}

/// An object that only the log will know.
fn object(owner: &OwnerId, size: u64) -> Verification {
    let key = Prefix::default().new_key(owner, rand::random(), "png").unwrap();
    Verification { key, size, etag: Some("first".into()), check: Check::Head, content: None }
}

fn commit(blobtend: &Blobtend, owner: &OwnerId, command: Command) {
    let request = Request { owner: owner.clone(), command, metadata: Metadata::default(), once: None };
    assert_eq!(block_on(blobtend.raw_database().execute_one(request)).unwrap().refusal, None);
}

fn upload(object: Verification) -> Command {
    Command::Upload { object, slot: Slot::default(), expected: Expected::Any, erasures: 0 }
}

/// Three events for each new slot.
fn import(owner: &OwnerId, slots: Range<u64>) -> Command {
    let row = |n: u64| ImportRow {
        slot: n.to_string().parse().unwrap(),
        image: RowImage::Seen(object(owner, n + 1)),
    };
    Command::Import { rows: slots.map(row).collect(), seen_at: chrono::Utc::now() }
}

fn lost_wrong_and_invented_rows_are_corrected_and_counted(world: &World) {
    let keys = ["a", "b", "c", "d"].map(|owner| world.upload(owner));
    let sound = world.database.projections();
    world.run("rebuild").exits(0).with(json!({ "events": 12, "corrected": 0 }));
    world.database.sql(
        "DELETE FROM objects WHERE owner = 'a';
         UPDATE objects SET selected = false WHERE owner = 'b';
         UPDATE objects SET content = NULL WHERE owner = 'c';
         INSERT INTO objects (key, owner, size, selected, since) VALUES ('invented', 'nobody', 1, false, 0);
         UPDATE pointers SET key = NULL WHERE owner = 'c';
         UPDATE pointers SET slot = 'other' WHERE owner = 'd';
         INSERT INTO totals SELECT * FROM totals",
    );

    let counts = json!({ "events": 12, "corrected": 8, "objects": 4, "pointers": 3, "totals": 1 });
    world.run("rebuild").exits(0).with(counts);

    assert_eq!(world.database.projections(), sound);
    world.run_as_text("rebuild").exits(0).says("Events read: 12. The projections were right.");
    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "live": 4, "drifted": 0 }));
    world.store.holds_only(keys);
}

fn emptied_projections_come_back_without_the_store_or_a_change_to_any_record(world: &World) {
    world.uploads_long_ago::<3>("42");
    world.upload("7");
    world.run("sweep").exits(0).with(json!({ "removed": 2 }));
    world.run("erase 7 --yes").exits(0);
    let (sound, records) = (world.database.projections(), world.database.dump(RECORDS));
    world.database.empty_projections();
    let (note, requests) = mpsc::channel();
    world.store.s3().intercept(move |_| {
        note.send(()).ok();
        Action::Pass
    });

    world
        .run_as_text("rebuild --without-seals")
        .exits(0)
        .says("Rows corrected: 4 (pointers 2, objects 1, totals 1).");

    assert_eq!((world.database.projections(), world.database.dump(RECORDS)), (sound, records));
    assert_eq!(requests.try_iter().count(), 0);
}

fn an_altered_log_stops_it_and_nothing_changes(world: &World) {
    world.uploads_long_ago::<2>("42");
    world.database.sql("DELETE FROM pointers; CREATE TABLE sound AS SELECT * FROM events");
    let damaged = world.database.projections();
    let payload_of = |position| format!("(SELECT payload FROM sound WHERE position = {position})");
    let edit = |change: &str| format!("UPDATE events SET {change} WHERE position = 3");

    for (alteration, words) in [
        (edit(&format!("payload = {}", payload_of(7))), "3 does not match its hash; `blobtend audit verify`"),
        (edit(r#"metadata = '{"actor":"mallory"}'"#), "3 does not match its hash"),
        (edit("time = '2001-01-01T00:00:00.000000Z'"), "3 does not match its hash"),
        (edit("aggregate_id = '7'"), "3 does not match its hash"),
        (edit("hash = 'nonsense'"), "3 does not match its hash"),
        (edit("payload = '{}'"), "3 cannot be decoded"),
        (edit("event_version = '2'"), "version 2, which this build does not know"),
        ("DELETE FROM events WHERE position = 3".into(), "3 is missing"),
        ("DELETE FROM events WHERE position = 7".into(), "7 is missing"),
        ("UPDATE log SET position = 3".into(), "4 lies beyond the log's head"),
        (swap(3, 7), "3 is out of its owner's sequence"),
    ] {
        world.database.sql(alteration);
        world.run("rebuild").fails(1, words);
        assert_eq!(world.database.projections(), damaged);
        world
            .database
            .sql("DELETE FROM events; INSERT INTO events SELECT * FROM sound; UPDATE log SET position = 7");
    }

    world.run("rebuild").exits(0).with(json!({ "corrected": 1 }));
}

fn swap(a: u64, b: u64) -> String {
    [(a, 0), (b, a), (0, b)]
        .map(|(from, to)| format!("UPDATE events SET position = {to} WHERE position = {from};"))
        .concat()
}

fn an_owner_with_more_events_than_a_page_is_replayed_in_order(world: &World) {
    let (blobtend, owner) = (world.library(), owner("project"));
    // The last upload is cut in two at position 5,000.
    commit(&blobtend, &owner, import(&owner, 0..1_667));
    commit(
        &blobtend,
        &owner,
        Command::Clear { slot: "0".parse().unwrap(), expected: Expected::Any, legacy: None },
    );
    commit(&blobtend, &owner, import(&owner, 1..3));
    let sound = world.database.projections();
    world.database.empty_projections();

    assert_eq!(rebuild(&blobtend).events, 5_010);
    assert_eq!(world.database.projections(), sound);

    commit(&blobtend, &owner, Command::Erase { run: None, legacy: None });
    assert_eq!(rebuild(&blobtend).corrected, 0);
}

fn events_swapped_across_pages_stop_it(world: &World) {
    let (blobtend, swapped, project) = (world.library(), owner(42), owner("project"));
    let record = || Command::Record { key: object(&swapped, 1).key, size: 1, erasures: 0 };
    commit(&blobtend, &swapped, record());
    commit(&blobtend, &project, import(&project, 0..1_667));
    commit(&blobtend, &swapped, record());
    world.database.sql(swap(1, 5_003));

    world.run("rebuild").fails(1, "position 1 is out of its owner's sequence");
}

fn a_check_without_an_etag_keeps_the_earlier_one(world: &World) {
    let (blobtend, owner) = (world.library(), owner(42));
    let first = object(&owner, 1);
    commit(&blobtend, &owner, upload(first.clone()));
    commit(&blobtend, &owner, Command::Verify { object: Verification { etag: None, ..first } });

    assert_eq!(rebuild(&blobtend).corrected, 0);
}

/// Each owner's rows are lost, and the draft has them, when a writer moves on from them.
fn commits_during_a_rebuild_count_once(world: &World) {
    let (blobtend, owners) = (world.library(), ["replaced", "cleared", "erased", "untouched"].map(owner));
    let [replaced, cleared, erased, _] = &owners;
    owners.iter().for_each(|owner| commit(&blobtend, owner, upload(object(owner, 10))));
    world.database.empty_projections();

    let draft = block_on(blobtend.raw_database().draft_projections(|_| ())).unwrap();
    commit(&blobtend, replaced, upload(object(replaced, 100)));
    commit(
        &blobtend,
        cleared,
        Command::Clear { slot: Slot::default(), expected: Expected::Any, legacy: None },
    );
    commit(&blobtend, erased, Command::Erase { run: None, legacy: None });
    commit(&blobtend, &owner("new"), upload(object(&owner("new"), 1_000)));
    let rebuilt = block_on(async { draft.correct().await?.commit().await }).unwrap();

    assert_eq!((rebuilt.events, rebuilt.objects, rebuilt.pointers), (22, 3, 1));
    let totals = block_on(blobtend.raw_database().totals()).unwrap();
    assert_eq!(
        (totals.live, totals.live_bytes, totals.unselected, totals.unselected_bytes),
        (3, 1_110, 2, 20)
    );
    assert_eq!(rebuild(&blobtend).corrected, 0);
}

/// The rows that it restores before it has the lock are hidden from the writer who holds it.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_that_wins_the_lock_is_applied_to_rows_already_restored() {
    let world = World::new(Engine::Postgres, Backend::Directory);
    let (blobtend, [cleared, erased]) = (world.library(), ["cleared", "erased"].map(owner));
    [&cleared, &erased].iter().for_each(|owner| commit(&blobtend, owner, upload(object(owner, 10))));
    world.database.empty_projections();
    let mut blocker = lock(&world, "SELECT FROM blobtend.log FOR UPDATE");

    let rebuilding = thread::scope(|scope| {
        let clear = Command::Clear { slot: Slot::default(), expected: Expected::Any, legacy: None };
        scope.spawn(|| commit(&blobtend, &cleared, clear));
        until_waiting(&mut blocker, 1);
        scope.spawn(|| commit(&blobtend, &erased, Command::Erase { run: None, legacy: None }));
        until_waiting(&mut blocker, 2);
        let rebuilding = world.start("rebuild");
        until_waiting(&mut blocker, 3);
        block_on(blocker.close()).unwrap();
        rebuilding
    });

    rebuilding.finish().exits(0);
    assert_eq!(rebuild(&blobtend).corrected, 0);
}

fn nobody_sees_a_rebuild_that_is_stopped_or_dropped(world: &World) {
    let (blobtend, control) = (world.library(), Control::default());
    world.upload("42");
    world.database.empty_projections();

    control.stop();
    assert!(matches!(block_on(blobtend.rebuild(&control)), Err(Error::RebuildInterrupted)));
    let corrected =
        block_on(async { blobtend.raw_database().draft_projections(|_| ()).await?.correct().await }).unwrap();
    assert_eq!(world.database.projections(), [""; 0]);
    drop(corrected);

    world.upload("7");
    assert_eq!(rebuild(&blobtend).corrected, 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_signal_or_a_lost_connection_at_the_last_step_leaves_nothing() {
    let world = World::new(Engine::Postgres, Backend::Directory);
    world.upload("42");
    world.database.empty_projections();
    let endings: [&dyn Fn(Process); 3] = [
        &|rebuilding| _ = rebuilding.press_ctrl_c().finish().fails(1, "the projections are as they were"),
        &|rebuilding| rebuilding.kill(),
        &|rebuilding| {
            world.database.sql(format!("SELECT pg_terminate_backend(pid) {WAITING}"));
            rebuilding.finish().fails(1, "the database failed");
        },
    ];

    for end in endings {
        // The totals are corrected last.
        let mut blocker = lock(&world, "LOCK blobtend.totals");
        let rebuilding = world.start("rebuild");
        until_waiting(&mut blocker, 1);
        end(rebuilding);
        drop(blocker);

        world.database.sql("BEGIN; LOCK log; COMMIT");
        assert_eq!(world.database.projections(), [""; 0]);
    }

    world.run("rebuild").exits(0).with(json!({ "corrected": 3 }));
}

/// Held until the connection ends.
fn lock(world: &World, statement: &str) -> PgConnection {
    let mut connection = block_on(PgConnection::connect(&world.database.url())).unwrap();
    block_on(connection.execute(&*format!("BEGIN; {statement}"))).unwrap();
    connection
}

fn until_waiting(connection: &mut PgConnection, sessions: i64) {
    let sql = format!("SELECT count(*) {WAITING}");
    eventually("sessions wait for the lock", || {
        block_on(connection.execute("SELECT pg_stat_clear_snapshot()")).unwrap();
        block_on(sqlx::query_scalar::<_, i64>(&sql).fetch_one(&mut *connection)).unwrap() == sessions
    });
}

fn rebuilds_run_beside_each_other_writers_and_cleanup(world: &World) {
    let (blobtend, owners) = (world.library(), ["a", "b", "c"]);
    owners.iter().for_each(|owner| _ = world.uploads_long_ago::<2>(owner));
    world.database.empty_projections();

    let cleanup = world.start("reconcile");
    thread::scope(|scope| {
        for name in owners {
            let avatar = blobtend.avatar(&owner(name));
            scope.spawn(move || (0..10).for_each(|n| _ = block_on(avatar.upload(png(n))).unwrap()));
            scope.spawn(|| (0..3).for_each(|_| _ = rebuild(&blobtend)));
        }
    });
    let cleanup = cleanup.finish();
    assert!(matches!(cleanup.code, Some(0 | 3)), "{cleanup}");

    assert_eq!(rebuild(&blobtend).corrected, 0);
    world
        .run(format!("reconcile {NO_WINDOW}"))
        .exits(0)
        .with(json!({ "live": 3, "drifted": 0, "missing": 0 }));
    world.store.holds_only(
        owners.map(|owner| world.run(format!("show {owner}")).exits(0).with(json!({ "revision": 12 })).key()),
    );
}
