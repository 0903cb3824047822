//! `history`: filters and pages.

use blobtend::{HistoryQuery, Moment};
use blobtend_domain::Avatar;
use cqrs_es::persist::PersistedEventRepository;
use serde_json::json;

use crate::world::{Process, World, block_on};

on_s3!(
    each_filter_finds_its_events,
    pages_join_up_in_both_directions,
    a_long_log_is_searched_whole_whatever_its_clock_did,
);

#[track_caller]
fn positions(world: &World, flags: impl AsRef<str>) -> Vec<u64> {
    let events = world.run(format!("history {}", flags.as_ref())).exits(0).json();
    events.as_array().unwrap().iter().map(|event| event["position"].as_u64().unwrap()).collect()
}

fn each_filter_finds_its_events(world: &World) {
    world
        .days_ago(10, || world.run(format!("upload 42 {} --slot banner --actor ann", world.image())))
        .exits(0);
    let avatar = world.library().on_behalf_of("ann".parse().unwrap()).avatar(&"43".parse().unwrap());
    block_on(avatar.upload(blobtend_testkit::png(1))).unwrap();
    world.upload("42");
    world.run("erase 42 --yes").exits(0);
    let history = world.history("42");
    let day = &history[0]["time"].as_str().unwrap()[..10];

    assert_eq!(positions(world, ""), Vec::from_iter(1..=13));
    let of_banner = history.iter().filter(|event| event["key"] == history[0]["key"]);
    world.run("history 42 --slot banner").with(of_banner.cloned().collect()).says("Deleted");
    assert_eq!(positions(world, "--type selected"), [3, 6, 9]);
    assert_eq!(positions(world, "42 --type Selected,deleted --type uploaded"), [1, 3, 7, 9, 12, 13]);
    assert_eq!(positions(world, "--actor ann"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(positions(world, format!("--since {day} --until {day}")), [1, 2, 3]);
    assert_eq!(positions(world, "42 --since 3 --until 8"), [3, 7, 8]);
    assert_eq!(positions(world, "43 --slot default --type verified --actor blobtend"), [5]);
    world.run("history nobody").exits(0).with(json!([]));

    world.run("history --type removed").fails(2, "must be Uploaded");
    world.run("history --since 2027-03-04 --until 2027-03-03").fails(2, "ends before it begins");
    world.run("history --until 270303").fails(2, "beyond the log");
    let as_ann = Process::start(world.command("--json history").env("BLOBTEND_ACTOR", "ann")).finish();
    assert_eq!(as_ann.json(), world.run("history").json(), "who is asking is no filter");
}

fn pages_join_up_in_both_directions(world: &World) {
    let _ = ["42", "43", "42"].map(|owner| world.upload(owner));

    world.run_as_text("history 42 --limit 4").says("--after 7");
    assert_eq!(positions(world, "42 --limit 4 --after 7"), [8, 9, 10]);
    assert_eq!(positions(world, "42 --limit 2 --after 5"), [7, 8]);
    world.run_as_text("history --newest-first -n 5").says("owner 43").says("--before 6");
    assert_eq!(positions(world, "42 --newest-first -n 2 --before 6"), [3, 2]);
    assert!(!world.run_as_text("history 43 --limit 3").exits(0).stdout.contains("next page"));
}

fn a_long_log_is_searched_whole_whatever_its_clock_did(world: &World) {
    world.upload("42");
    // Copies of the `Verified`, of which three are dated years back.
    world.database.sql(
        "INSERT INTO events
         WITH RECURSIVE copies(n) AS (SELECT 4 UNION ALL SELECT n + 1 FROM copies WHERE n < 50000)
         SELECT aggregate_type, aggregate_id, n, event_type, event_version, payload, metadata, n, time, hash,
                object_key, settled_slot FROM copies, events WHERE position = 2;
         UPDATE events SET time = '2020-05-05T10:00:00.000000Z' WHERE position IN (16383, 16384, 49999)",
    );

    for owner in ["", "42"] {
        assert_eq!(positions(world, format!("{owner} --until 2020-05-05")), [16_383, 16_384, 49_999]);
        let flags = "--since 2020-05-05 --until 2020-05-06 --newest-first -n 2";
        assert_eq!(positions(world, format!("{owner} {flags}")), [49_999, 16_384]);
        assert_eq!(
            positions(world, format!("{owner} --after 30000 --before 35000")),
            Vec::from_iter(30_001..35_000)
        );
    }
    let query = HistoryQuery { since: Some(Moment::Position(49_999)), ..HistoryQuery::default() };
    assert_eq!(block_on(world.library().search_history(&query)).unwrap().len(), 2);
    world.shell(r#""$0" history | /usr/bin/head -n 1"#).exits(0).says("Uploaded");
}

#[test]
fn a_cqrs_es_program_reads_the_log_through_the_handle() {
    let world = World::local();
    world.upload("42");
    let log = world.library().database().clone();

    let events = block_on(log.get_last_events::<Avatar>("42", 1)).unwrap();

    assert_eq!(Vec::from_iter(events.iter().map(|event| &event.event_type)), ["Verified", "Selected"]);
}
