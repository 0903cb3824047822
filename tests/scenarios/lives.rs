//! Applications reuse names, write them again, and go back to images that are not their users' own.

use serde_json::json;

use crate::trash::{NEW, OLD};
use crate::world::{NO_WINDOW, World};

on_s3!(
    a_name_that_cleanup_freed_can_be_another_owners,
    an_erase_of_the_earlier_owner_leaves_the_later_life_alone,
    an_import_records_new_bytes_under_the_same_name,
    a_shared_file_or_another_sites_image_clears_the_slot,
    a_url_that_may_lead_to_the_slots_file_clears_nothing,
    an_import_calls_off_a_removal_and_the_next_records_the_file,
);

const OTHER_ROW: &str = "2,avatars/2/other.png";

fn give_the_name_to_owner_3(world: &World) {
    world.trash_two_files();
    world.store.put(OLD, "owner 3's image");
    world
        .import(&[&format!("1,{NEW}"), OTHER_ROW, &format!("3,{OLD}")])
        .exits(0)
        .with(json!({ "imported": 1 }));
}

fn a_name_that_cleanup_freed_can_be_another_owners(world: &World) {
    give_the_name_to_owner_3(world);

    world.serves("3", OLD);
    world.run(format!("explain {OLD}")).with(json!({ "owner": "3", "verdict": "live" }));
    world.run(format!("restore {OLD}")).exits(3).says("owner `3`");
    world.run("reconcile").exits(0).with(json!({ "live": 3, "drifted": 0 }));
    world.run("audit verify --objects").exits(0);
    world.run("rebuild").exits(0).with(json!({ "corrected": 0 }));

    world.run("clear 3").exits(0);
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "trashed": 1 }));
    let first = world.run("trash list").json()[0]["run"].take();
    world.run(format!("restore --run {first}")).exits(3).says("used for a newer file");
    world.run(format!("restore {OLD}")).exits(0);
    assert_eq!(world.store.get(OLD).unwrap(), b"owner 3's image");
}

fn an_erase_of_the_earlier_owner_leaves_the_later_life_alone(world: &World) {
    give_the_name_to_owner_3(world);

    world.run("erase 1 --yes").exits(0).with(json!({ "removed": 1, "purged": 1 }));

    world.serves("3", OLD);
    world.run("erase 3 --yes").exits(0).with(json!({ "removed": 1 }));
}

fn an_import_records_new_bytes_under_the_same_name(world: &World) {
    world.plant(&[OLD]);
    world.import(&[&format!("1,{OLD}")]).exits(0);
    world.run("claim --yes").exits(0);
    world.store.put(OLD, "uploaded again");
    world.run("reconcile").exits(3).with(json!({ "changed": 1 }));

    world.import(&[&format!("1,{OLD}")]).exits(0).with(json!({ "replaced": 1 }));

    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "live": 1, "removed": 0 }));
    world.run("status").with(json!({ "live": 1, "live_bytes": 14, "unselected": 0 }));
    world.run("audit verify --objects").exits(0);
    world.run("rebuild").exits(0).with(json!({ "corrected": 0 }));
    world.run("erase 1 --yes").exits(0).with(json!({ "receipt": { "removed": 1 } }));
}

fn a_shared_file_or_another_sites_image_clears_the_slot(world: &World) {
    world.plant(&["avatars/default.png", "avatars/b.png", "avatars/c.png"]);
    world.import(&["1,avatars/default.png", "2,avatars/b.png", "3,avatars/c.png"]).exits(0);
    let provider = "https://avatars.example/u/7?v=4";
    let table = [
        "2,avatars/default.png",
        "1,avatars/default.png",
        &format!("3,{provider}"),
        &format!("4,{provider}"),
    ];

    world
        .import(&table)
        .exits(0)
        .with(json!({ "cleared": 2, "elsewhere": 1, "unchanged": 1, "refusals": [] }));

    world.import(&table).exits(0).with(json!({ "elsewhere": 3, "complete": true }));
    world.run("claim --yes").exits(0);
    world.run(format!("sweep {NO_WINDOW}")).exits(0);
    world.run("erase 1 --yes").exits(3);
    world.store.holds_only(["avatars/default.png"]);
}

fn a_url_that_may_lead_to_the_slots_file_clears_nothing(world: &World) {
    world.plant(&["avatars/ann-2027.png", "avatars/b.png"]);
    world.import(&["1,avatars/ann-2027.png", "2,avatars/b.png"]).exits(0);

    let resized = "1,https://resize.example/?w=96&src=ann-2027.png";
    world.import(&[resized, "2,avatars/b.png"]).exits(3).with(json!({ "refused": 1, "cleared": 0 }));

    world.serves("1", "avatars/ann-2027.png");
}

fn an_import_calls_off_a_removal_and_the_next_records_the_file(world: &World) {
    world.drop_two_files();
    world.store.s3().deny_delete(OLD);
    world.run(format!("sweep {NO_WINDOW}")).exits(3);
    let table = [&format!("1,{OLD}") as &str, OTHER_ROW];

    world.import(&table).exits(3).says("called off");

    world.import(&table).exits(0).with(json!({ "replaced": 1, "unprotected": 1 }));
    world.serves("1", OLD);
}
