//! Upload, select and clear.

use serde_json::json;

use crate::world::World;

everywhere!(
    an_image_that_returns_gets_a_new_key,
    an_earlier_upload_can_be_selected_again,
    a_stale_revision_conflicts_unless_the_last_wins,
    slots_have_their_own_images_and_revisions,
    only_an_intact_key_of_the_same_owner_can_be_selected,
);

fn an_image_that_returns_gets_a_new_key(world: &World) {
    let (a, b) = (world.image(), world.image());

    let keys = [(&a, 1), (&b, 2), (&a, 3)].map(|(file, revision)| {
        world.run(format!("upload 42 {file}")).with(json!({ "revision": revision })).key()
    });

    world.store.holds_only(&keys);
    world.serves("42", &keys[2]);
    assert_eq!(world.read("served"), world.read(&a));
}

fn an_earlier_upload_can_be_selected_again(world: &World) {
    let [first, second] = world.uploads_long_ago("42");

    world.run(format!("select 42 {first}")).exits(0).with(json!({ "key": first, "revision": 3 }));

    world.run("reconcile").exits(0).with(json!({ "live": 1, "retained": 1, "removed": 0 }));
    world.store.holds_only([&first, &second]);
    world.serves("42", &first);
}

fn a_stale_revision_conflicts_unless_the_last_wins(world: &World) {
    let (first, second) = (world.upload("42"), world.upload("42"));

    for change in [format!("upload 42 {}", world.image()), format!("select 42 {first}"), "clear 42".into()] {
        world.run(format!("{change} --if-revision 1")).fails(4, "at revision 2, not 1");
    }
    world.serves("42", &second);

    world.run("clear 42 --if-revision 2").exits(0).with(json!({ "key": null, "revision": 3 }));
    world.run("download 42 -o nothing").fails(1, "has no image");
    world.run(format!("select 42 {first} --last-wins")).exits(0).with(json!({ "revision": 4 }));
}

fn slots_have_their_own_images_and_revisions(world: &World) {
    let avatar = world.upload("42");
    let banner = world.run(format!("upload 42 {} --slot banner --if-revision 0", world.image())).key();

    world.run(format!("select 42 {banner}")).fails(2, "belongs to slot `banner`");
    world.run("clear 42 --slot banner").exits(0).with(json!({ "key": null, "revision": 2 }));

    world.run("show 42").exits(0).with(json!({ "slot": "default", "key": avatar, "revision": 1 }));
    world.store.holds_only([avatar, banner]);
}

fn only_an_intact_key_of_the_same_owner_can_be_selected(world: &World) {
    let [lost, overwritten, current] = world.uploads_long_ago("42");
    let someone_elses = world.upload("43");
    world.store.remove(&lost);
    world.store.put(&overwritten, "other bytes");

    world.run(format!("select 42 {lost}")).fails(1, "does not have");
    world.run(format!("select 42 {overwritten}")).fails(1, "not the one that was verified");
    world.run(format!("select 42 {someone_elses}")).fails(2, "not one of this owner's");

    world.serves("42", &current);
}
