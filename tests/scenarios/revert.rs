//! Undo for pointers.

use serde_json::json;

use crate::trash::{NEW, OLD};
use crate::world::{NO_WINDOW, World};

on_s3!(
    slots_show_again_what_they_did,
    only_one_actors_changes_are_undone_and_a_slot_that_another_changed_is_skipped,
    an_image_in_the_trash_is_restored_and_the_pointer_is_an_imports_again,
    an_image_that_is_gone_and_an_erase_are_skipped,
    a_strangers_file_under_the_old_name_is_not_selected,
);

impl World {
    fn position(&self) -> u64 {
        self.run("status").json()["position"].as_u64().unwrap()
    }
}

fn slots_show_again_what_they_did(world: &World) {
    let [one, two, three] = world.days_ago(3, || ["1", "2", "3"].map(|owner| world.upload(owner)));
    let yesterday = (chrono::Utc::now() - chrono::TimeDelta::days(1)).to_rfc3339();
    let [_, _, _] = ["1", "1", "4"].map(|owner| world.upload(owner));
    world.run("clear 2").exits(0);
    let (position, counts) = (world.position(), json!({ "reverted": 3, "cleared": 1, "skips": [] }));

    world.run(format!("revert --to {yesterday}")).fails(2, "Slots that change: 3");
    world.run(format!("revert --to {yesterday} --dry-run")).exits(0).with(counts.clone());
    assert_eq!(world.position(), position);
    world.run(format!("revert --to {yesterday} --owner 2 --dry-run")).with(json!({ "reverted": 1 }));
    world.run(format!("revert --to {yesterday} --yes")).exits(0).with(counts);

    [("1", one), ("2", two), ("3", three)].iter().for_each(|(owner, key)| world.serves(owner, key));
    world.run("show 4").with(json!({ "key": null }));
    world
        .run(format!("revert --to {yesterday} --yes"))
        .exits(0)
        .with(json!({ "reverted": 0, "unchanged": 3 }));
    world.run("audit verify --objects").exits(0);
    world.run(format!("revert --to {position} --yes")).exits(0).with(json!({ "reverted": 3 }));
}

fn only_one_actors_changes_are_undone_and_a_slot_that_another_changed_is_skipped(world: &World) {
    let [one, _, _] = ["1", "2", "3"].map(|owner| world.upload(owner));
    let before = world.position();
    for owner in ["1", "2"] {
        world.run(format!("clear {owner} --actor deploy")).exits(0);
    }
    let [two, three] = ["2", "3"].map(|owner| world.upload(owner));

    let revert = world.run(format!("revert --to {before} --actor deploy --yes"));

    revert.exits(3).with(json!({ "reverted": 1, "skips": [{ "owner": "2" }] })).says("has changed it too");
    [("1", one), ("2", two), ("3", three)].iter().for_each(|(owner, key)| world.serves(owner, key));
}

fn an_image_in_the_trash_is_restored_and_the_pointer_is_an_imports_again(world: &World) {
    world.plant(&[OLD, NEW]);
    world.import(&[&format!("1,{OLD}")]).exits(0);
    world.run("claim --yes").exits(0);
    let before = world.position();
    world.upload("1");
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "trashed": 1 }));

    for flag in ["--dry-run", "--yes"] {
        world
            .run(format!("revert --to {before} {flag}"))
            .exits(0)
            .with(json!({ "reverted": 1, "restored": 1 }));
    }

    world.serves("1", OLD);
    world.run("protect list").with(json!([]));
    world.import(&[&format!("1,{NEW}")]).exits(0).with(json!({ "replaced": 1 }));
    world.run("audit verify").exits(0);
}

fn an_image_that_is_gone_and_an_erase_are_skipped(world: &World) {
    let [_, _, lost] = ["removed", "erased", "lost"].map(|owner| world.upload(owner));
    let before = world.position();
    world.upload("removed");
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "removed": 1 }));
    world.run("erase erased --yes").exits(0);
    world.upload("lost");
    world.store.remove(&lost);

    let revert = world.run(format!("revert --to {before} --yes"));

    revert.exits(3).with(json!({ "reverted": 0, "skipped": 3 }));
    revert.says("has been erased").says("does not have its image").says("is not in the trash");
}

fn a_strangers_file_under_the_old_name_is_not_selected(world: &World) {
    world.plant(&[OLD]);
    world.import(&[&format!("1,{OLD}")]).exits(0);
    world.run("claim --yes").exits(0);
    let before = world.position();
    let upload = world.upload("1");
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "trashed": 1 }));
    world.store.put(OLD, OLD.to_uppercase());

    world.run(format!("revert --to {before} --yes")).exits(3).says("could not be restored");

    world.serves("1", &upload);
}

#[test]
fn a_time_that_cannot_be_meant_is_refused() {
    let world = World::local();
    world.upload("1");
    world.run("revert --to yesterdayish --yes").exits(2);
    world.run("revert --to 2999-01-01 --yes").fails(2, "still to come");
    world.run("revert --to 999 --yes").fails(2, "beyond the log");
}
