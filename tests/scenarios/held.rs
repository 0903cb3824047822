//! Orphans that the log does not know may be another program's images.

use serde_json::json;

use crate::world::{NO_WINDOW, World, unknown_key};

everywhere!(
    too_many_unknown_orphans_are_held_until_a_person_allows_them,
    a_shared_claim_holds_even_one,
    a_shared_claim_holds_what_came_after_it_whatever_the_flag,
);

fn too_many_unknown_orphans_are_held_until_a_person_allows_them(world: &World) {
    let [_, current] = world.uploads_long_ago("42");
    let unknown = ["7"; 11].map(|owner| world.plant_unknown(owner));
    let reconcile = |flags| world.run(format!("reconcile {NO_WINDOW} {flags}"));

    reconcile("")
        .exits(3)
        .with(json!({ "orphans": 12, "held": 11, "removed": 1 }))
        .says("--allow-unknown 11");
    reconcile("--allow-unknown 10").exits(3).with(json!({ "held": 11, "removed": 0 }));
    world.store.holds_only(unknown.iter().chain([&current]));
    world.has_deleted_nothing("7");

    reconcile("--allow-unknown 11").exits(0).with(json!({ "held": 0, "removed": 11 }));
    world.store.holds_only([current]);
}

fn a_shared_claim_holds_even_one(world: &World) {
    let unknown = world.plant_unknown("7");
    world.run("claim --yes").exits(0);

    world.run(format!("reconcile {NO_WINDOW}")).exits(3).with(json!({ "held": 1 })).says("not exclusive");
    world.store.holds_only([unknown]);

    world.run(format!("reconcile {NO_WINDOW} --allow-unknown 1")).exits(0).with(json!({ "removed": 1 }));
    world.store.holds_no_images();
}

fn a_shared_claim_holds_what_came_after_it_whatever_the_flag(world: &World) {
    world.days_ago(30, || world.run("claim --yes")).exits(0);
    let unknown = unknown_key("7");
    world.store.put(&unknown, "another program's");

    let reply = world.run(format!("reconcile {NO_WINDOW} --allow-unknown 100"));
    reply.exits(3).with(json!({ "held": 1, "removed": 0 })).says("claim --exclusive");
    world.store.holds_only([unknown]);

    world.run("claim --exclusive --yes").exits(0);
    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "removed": 1 }));
    world.store.holds_no_images();
}

#[test]
fn the_whole_store_is_never_exclusive_by_itself() {
    let world = World::local();
    let current = world.run(format!("upload 42 {} --prefix /", world.image())).key();
    let unknown = unknown_key("7").replace("avatars/", "");
    world.store.put(&unknown, "another program's");

    world.run(format!("reconcile {NO_WINDOW}")).exits(3).with(json!({ "live": 1, "held": 1 }));

    world.store.holds_only([current, unknown]);
}
