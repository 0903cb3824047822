//! `show --at`: what a slot showed, by replay.

use blobtend::Moment;
use blobtend_testkit::png;
use serde_json::{Value, json};

use crate::world::{World, block_on};

on_s3!(
    the_past_is_what_show_gave_even_after_an_erase_and_without_projections,
    a_time_includes_its_instant_and_a_date_its_day,
    no_position_shows_half_a_commit,
    a_legacy_fallback_is_possible_in_the_past_and_certain_in_the_present,
);

fn the_past_is_what_show_gave_even_after_an_erase_and_without_projections(world: &World) {
    let first = world.upload("42");
    let upload = |flags| format!("upload 42 {} {flags}", world.image());
    let steps = [
        upload("--slot banner"),
        upload(""),
        "clear 42".into(),
        format!("select 42 {first}"),
        "erase 42 --yes".into(),
    ];
    let (library, owner) = (world.library(), "42".parse().unwrap());
    let seen = steps.map(|step| {
        world.run(step).exits(0);
        world.upload("43");
        let slots = block_on(library.slots(&owner, None, 9)).unwrap();
        (block_on(library.raw_database().last_position()).unwrap(), world.run("show 42").json(), slots)
    });
    world.database.sql("DELETE FROM pointers; DELETE FROM objects");

    for (position, shown, slots) in seen {
        let past = world.run(format!("show 42 --at {position}"));
        assert_eq!(past.json()["deleted_at"].is_string(), shown["key"].is_string());
        past.exits(0).with(shown);
        assert_eq!(block_on(library.slots_at(&owner, &Moment::Position(position))).unwrap().slots, slots);
    }
}

fn a_time_includes_its_instant_and_a_date_its_day(world: &World) {
    let old = world.days_ago(10, || world.run(format!("upload 42 {} --actor ann", world.image())).key());
    let new = world.upload("42");
    let history = world.history("42");
    let [then, lately] =
        [0, 3].map(|n| history[n]["time"].as_str().unwrap().parse::<blobtend::Time>().unwrap());
    let at = |moment: String| world.run(format!("show 42 --at '{moment}'"));

    at(lately.to_rfc3339()).with(json!({ "key": new }));
    let change = json!({ "actor": "ann", "position": 3, "time": history[2]["time"] });
    at((lately - chrono::TimeDelta::microseconds(1)).to_rfc3339())
        .with(json!({ "key": old, "change": change }));
    at(then.date_naive().to_string()).with(json!({ "key": old })).says("the end of");
    at(then.date_naive().pred_opt().unwrap().to_string())
        .with(json!({ "key": null, "revision": 0, "change": null }));
    at("0001-01-01".into()).with(json!({ "key": null }));
    at("9999-12-31T23:59-11:00".into()).with(json!({ "key": new })).says("this is the present");
    at("2027-03-03 14:30".into()).fails(2, "has no zone");
    at("8".into()).fails(2, "beyond the log, which ends at 7");
    world.run_as_text("show 42 --at 3").says("At position 3").says("Set by ann");
}

fn no_position_shows_half_a_commit(world: &World) {
    let [first, second] = ["42"; 2].map(|owner| world.upload(owner));
    world.run("clear 42").exits(0);

    let keys: Vec<_> =
        (0..=8).map(|at| world.run(format!("show 42 --at {at}")).json()["key"].take()).collect();
    assert_eq!(Value::from(keys), json!([null, first, first, first, second, second, second, second, null]));
    world.run("show 42 --at 6").says("position 7, which ends the commit that 6 is part of");
}

fn a_legacy_fallback_is_possible_in_the_past_and_certain_in_the_present(world: &World) {
    let key = "users/1/avatar.jpg";
    world.store.put(key, png(1));
    world.run("legacy set users/{owner}/avatar.jpg").exits(0);

    world.run("show 1 --at 2999-01-01").with(world.run("show 1").with(json!({ "key": key })).json());
    world.run("show 1 --at 2020-01-01").with(json!({ "key": null, "possible_legacy_key": key }));
    world.run("show 1 --at 2020-01-01 --slot banner").with(json!({ "possible_legacy_key": null }));

    world.run("clear 1").exits(0);
    world.run("legacy unset --force").exits(0);
    world.run("show 1 --at 0").with(json!({ "possible_legacy_key": key }));
    world.run("show 1 --at 3").with(json!({ "key": null, "revision": 1, "possible_legacy_key": null }));
}
