//! A service that writes to the store itself, and then records, verifies, selects and deletes.

use blobtend::{Blobtend, ObjectKey, Pointer, Revision, Settings, SlotHandle};
use blobtend_testkit::png;
use serde_json::json;

use crate::world::{Call, NO_WINDOW, World, block_on, unknown_key};

everywhere!(an_object_is_recorded_verified_selected_and_deleted);
on_s3!(
    only_an_upload_key_of_the_owner_can_be_recorded,
    only_the_recorded_bytes_of_a_clean_image_are_verified,
    a_key_that_is_never_verified_is_an_orphan_after_the_window,
    a_protected_or_imported_name_is_not_deleted,
    an_erase_during_a_record_wins,
    an_old_object_that_may_be_another_programs_is_not_recorded,
    an_image_that_is_stored_as_a_page_is_not_verified,
);

/// Claims the prefix while it is empty.
fn avatar(world: &World) -> SlotHandle {
    world.run("sweep").exits(0);
    world.library().avatar(&"42".parse().unwrap())
}

fn put(world: &World, bytes: impl AsRef<[u8]>) -> ObjectKey {
    let key = unknown_key("42");
    world.store.put(&key, bytes);
    key.parse().unwrap()
}

fn recorded(world: &World, slot: &SlotHandle, bytes: impl AsRef<[u8]>) -> ObjectKey {
    let key = put(world, bytes);
    block_on(slot.record(&key)).unwrap();
    key
}

#[track_caller]
fn refuses(step: impl Future<Output = blobtend::Result<Pointer>>, words: &str) {
    let message = block_on(step).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn an_object_is_recorded_verified_selected_and_deleted(world: &World) {
    let slot = avatar(world);
    let (before, key) = (block_on(slot.upload(png(1))).unwrap(), put(world, png(2)));

    assert_eq!(block_on(slot.record(&key)).unwrap(), before);
    refuses(slot.select(&key), "not yet verified");
    refuses(slot.clone().if_revision(Revision(0)).verify(&key), "revision conflict");
    assert_eq!(block_on(slot.verify(&key)).unwrap(), before);
    let after = block_on(slot.select(&key)).unwrap();
    assert_eq!((after.revision, after.content.as_ref().unwrap().width), (Revision(2), 2));
    world.serves("42", key.as_str());

    let (old, spare) = (before.key.unwrap(), recorded(world, &slot, png(3)));
    refuses(slot.delete(&key), "is selected");
    refuses(slot.delete(&old), "retained until");
    for _ in 0..2 {
        assert_eq!(block_on(slot.delete(&spare)).unwrap(), after);
    }
    // Not by setting the clock ahead: `spare` would look left behind, and the background retry that
    // follows a command by a second could remove it before the sweep does.
    let no_window =
        Settings { retention: "0s".parse().ok(), allow_short_retention: true, ..world.settings() };
    let impatient = block_on(Blobtend::open(no_window)).unwrap().avatar(&before.owner);
    block_on(impatient.delete(&old)).unwrap();
    assert_eq!(world.deleted("42"), [spare.as_str(), old.as_str()]);
    world.run("sweep").exits(0).with(json!({ "removed": 2 }));
    world.store.holds_only([key.as_str()]);
    refuses(slot.record(&spare), "deleted for good");
}

fn only_an_upload_key_of_the_owner_can_be_recorded(world: &World) {
    let (slot, id) = (avatar(world), "0123456789abcdef0123456789abcdef");
    for key in [
        format!("avatars/43/{id}.png"),
        format!("avatars/.staging/42/{id}"),
        format!("avatars/.blobtend/42/{id}.png"),
        format!("elsewhere/42/{id}.png"),
        format!("avatars/42/{id}.png#1"),
        "avatars/42/me.png".to_owned(),
    ] {
        world.store.put(&key, png(1));
        refuses(slot.record(&key.parse().unwrap()), "is not of the form avatars/42/");
    }
    refuses(slot.record(&unknown_key("42").parse().unwrap()), "the store does not have");
    assert_eq!(world.history("42").len(), 0);
}

fn only_the_recorded_bytes_of_a_clean_image_are_verified(world: &World) {
    let slot = avatar(world);
    let photo = include_bytes!("../../images/tests/fixtures/phone.jpg");
    refuses(slot.verify(&recorded(world, &slot, photo)), "upload it instead");
    refuses(slot.verify(&recorded(world, &slot, "plain text")), "not a JPEG");
    refuses(slot.verify(&put(world, png(1))), "not one of this owner's");
    let key = recorded(world, &slot, png(1));
    world.store.put(key.as_str(), [png(1), vec![0]].concat());
    refuses(slot.verify(&key), "not the one that was verified");
    assert!(world.history("42").iter().all(|event| event["type"] == "Uploaded"));
}

fn a_key_that_is_never_verified_is_an_orphan_after_the_window(world: &World) {
    let slot = avatar(world);
    for job in ["reconcile", "sweep"] {
        recorded(world, &slot, png(1));
        world.run("reconcile").exits(0).with(json!({ "retained": 1, "changed": 0, "removed": 0 }));
        world.run(format!("{job} {NO_WINDOW}")).exits(0).with(json!({ "held": 0, "removed": 1 }));
    }
    world.store.holds_no_images();
}

fn a_protected_or_imported_name_is_not_deleted(world: &World) {
    let slot = avatar(world);
    let key = recorded(world, &slot, png(1));
    block_on(world.library().protect(key.as_str(), None)).unwrap();
    refuses(slot.delete(&key), "is protected");

    world.store.put("avatars/42.png", png(2));
    world.write("table.csv", "owner,key\n42,avatars/42.png\n");
    world.run("import table.csv").exits(0);
    world.upload("42");
    world.days_ago(-8, || refuses(slot.delete(&"avatars/42.png".parse().unwrap()), "only cleanup"));
    world.has_deleted_nothing("42");
}

fn an_erase_during_a_record_wins(world: &World) {
    let (slot, key) = (avatar(world), put(world, png(1)));
    let name = key.to_string();
    let gate = world.store.hold_answer(move |request| request.key() == name);
    let record = std::thread::spawn(move || block_on(slot.record(&key)));
    gate.wait_for_arrival(std::time::Duration::from_secs(60));

    world.run("erase 42 --yes").exits(0);
    gate.open();

    assert!(record.join().unwrap().is_err());
    world.store.holds_no_images();
    assert_eq!(world.deleted("42").len(), 1);
}

fn an_old_object_that_may_be_another_programs_is_not_recorded(world: &World) {
    let slot = avatar(world);
    refuses(slot.record(&world.plant_unknown("42").parse().unwrap()), "or import it");
    assert!(world.history("42").is_empty());
}

fn an_image_that_is_stored_as_a_page_is_not_verified(world: &World) {
    let (slot, key) = (avatar(world), unknown_key("42"));
    let url = format!("{}/{}/{key}", world.store.s3().endpoint(), &world.store.url()["s3://".len()..]);
    Call::to("PUT", &url).header("content-type", "text/html").body(png(1)).send().is(200);
    block_on(slot.record(&key.parse().unwrap())).unwrap();
    refuses(slot.verify(&key.parse().unwrap()), "is stored as `text/html`");
}
