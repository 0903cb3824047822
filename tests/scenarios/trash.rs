//! What cleanup removes on inference can be put back.

use blobtend_testkit::Op;
use serde_json::json;

use crate::world::{NO_WINDOW, World};

everywhere!(a_wrong_cleanup_is_undone_by_its_run, an_erase_purges_the_owners_copies);
on_s3!(
    a_restored_file_is_served_as_before,
    only_what_is_removed_on_inference_gets_a_copy,
    a_copy_is_purged_after_its_period_and_only_then_counts_as_freed,
    a_restore_starts_the_period_again,
    a_restore_leaves_a_newer_file_alone_and_does_the_rest,
    a_restored_file_is_kept_until_its_protection_is_lifted,
    an_erase_takes_a_restored_file,
    an_import_heals_a_file_that_is_surely_the_rows,
    a_name_that_may_be_someone_elses_is_not_healed_and_never_purged,
    an_outdated_row_heals_nothing,
    a_run_heals_a_file_that_a_slot_points_at,
    copies_that_the_database_does_not_know_are_reported_and_kept,
    a_versioned_bucket_keeps_no_purged_copy,
    a_restore_calls_off_what_a_run_left_in_the_queue,
    a_dry_erase_names_what_would_go_and_changes_nothing,
    an_erase_takes_the_copy_of_a_file_that_was_healed_for_its_owner,
    an_erase_names_a_thumbnail_in_the_trash,
    a_file_that_was_moved_back_by_hand_is_in_place,
);

pub const OLD: &str = "avatars/1/old.png";
pub const NEW: &str = "avatars/1/new.png";
const RANDOM: &str = "avatars/2/photo-8f14e45fceea167a.png";
const OTHER: &str = "avatars/2/other.png";

impl World {
    /// An import replaces owner 1's and owner 2's files, which are then due.
    pub fn drop_two_files(&self) {
        self.plant(&[OLD, NEW, RANDOM, OTHER]);
        self.import(&[&format!("1,{OLD}"), &format!("2,{RANDOM}")]).exits(0);
        self.run("claim --yes").exits(0);
        for _ in 0..2 {
            self.import(&[&format!("1,{NEW}"), &format!("2,{OTHER}")]).exits(0);
        }
    }

    /// Returns the run that did it.
    pub fn trash_two_files(&self) -> u64 {
        self.drop_two_files();
        self.run("claim --yes --exclusive").exits(0);
        let run = self.run(format!("sweep {NO_WINDOW}"));
        run.exits(0).with(json!({ "removed": 2, "trashed": 2, "bytes_freed": 0 }));
        run.json()["id"].as_u64().unwrap()
    }
}

fn a_wrong_cleanup_is_undone_by_its_run(world: &World) {
    let run = world.trash_two_files();
    world.store.holds_only([NEW, OTHER]);
    let copies = world.store.trash();
    assert!(
        copies[0].starts_with(&format!("avatars/.trash/{run}-")) && copies[0].ends_with(&format!("/{OLD}"))
    );
    world
        .run(format!("trash list --run {run}"))
        .with(json!([{ "key": OLD, "trash_key": copies[0] }, { "key": RANDOM }]));
    world.run(format!("explain {OLD}")).with(json!({ "verdict": "trashed" })).says("blobtend restore");
    world.run("status").with(json!({ "in_trash": { "files": 2 } }));
    world.run("reconcile").exits(0).with(json!({ "listed": 2, "foreign": 0, "purged": 0 }));

    world.run(format!("restore --run {run} --dry-run")).exits(0).with(json!({ "restored": 2 }));
    world.store.holds_only([NEW, OTHER]);
    world.run(format!("restore --run {run}")).exits(0).with(json!({ "restored": 2, "failures": [] }));
    world.run(format!("restore --run {run}")).exits(0).with(json!({ "restored": 0, "in_place": 2 }));

    assert_eq!(world.store.get(OLD).unwrap(), OLD.as_bytes());
    assert_eq!(world.store.trash(), copies);
    world.import(&[&format!("1,{OLD}"), &format!("2,{RANDOM}")]).exits(0).with(json!({ "replaced": 2 }));
    world.serves("1", OLD);
    world.run("protect list").with(json!([]));
    world.run("audit verify --objects").exits(0);
    world.run("rebuild").exits(0).with(json!({ "corrected": 0 }));
}

fn an_erase_purges_the_owners_copies(world: &World) {
    world.trash_two_files();

    world
        .run("erase 1 --yes")
        .exits(0)
        .with(json!({ "purged": 1, "trashed": 0, "receipt": { "complete": true } }));

    assert!(matches!(&world.store.trash()[..], [copy] if copy.ends_with(RANDOM)));
    world.run(format!("restore {OLD}")).exits(3).says("erased");
    world.import(&[&format!("2,{OTHER}"), &format!("1,{OLD}")]).with(json!({ "restored": 0 }));
    world.store.holds_only([OTHER]);
}

fn a_restored_file_is_served_as_before(world: &World) {
    let (s3, headers) = (world.store.s3(), [("cache-control", "max-age=9"), ("x-amz-meta-by", "ann")]);
    world.drop_two_files();
    headers.iter().for_each(|(name, value)| s3.set_header(OLD, name, value));
    s3.make_public(OLD);
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "trashed": 2 }));
    assert!(world.store.trash().iter().all(|copy| !s3.is_public(copy)));

    world
        .run(format!("restore s3://{}/{OLD} {RANDOM}", &s3.url()[5..]))
        .exits(0)
        .with(json!({ "restored": 2 }));

    assert_eq!([OLD, RANDOM].map(|key| s3.is_public(key)), [true, false]);
    assert!(headers.iter().all(|(name, value)| s3.header(OLD, name).as_deref() == Some(value)));
}

fn only_what_is_removed_on_inference_gets_a_copy(world: &World) {
    let [uploaded, _] = world.uploads_long_ago("42");
    let unknown = world.plant_unknown("42");

    let run = world.run("reconcile");

    run.exits(0).with(json!({ "removed": 2, "trashed": 1 }));
    assert!(matches!(&world.store.trash()[..], [copy] if copy.ends_with(&unknown)));
    world.run(format!("restore {uploaded}")).exits(3).says("uploaded through blobtend");

    world.run("config set trash off").exits(0).with(json!({ "trash": "off" }));
    world.plant_unknown("42");
    world.run("reconcile").exits(0).with(json!({ "removed": 1, "trashed": 0, "purged": 0 }));
    assert_eq!(world.store.trash().len(), 1);
}

/// Owner 42's unknown file, trashed so long ago.
fn trashed_days_ago(world: &World, days: i64) -> String {
    world.days_ago(days, || {
        world.upload("42");
        let key = world.plant_unknown("42");
        world.run("reconcile").exits(0).with(json!({ "trashed": 1 }));
        key
    })
}

fn a_copy_is_purged_after_its_period_and_only_then_counts_as_freed(world: &World) {
    let key = trashed_days_ago(world, 29);
    let size = world.store.get(&world.store.trash()[0]).unwrap().len();
    world.run("sweep").exits(0).with(json!({ "purged": 0 }));

    world.run("config set trash 4w").exits(0);

    world.run("sweep").exits(0).with(json!({ "purged": 1, "bytes_freed": size }));
    assert_eq!(world.store.trash(), [""; 0]);
    world.run(format!("restore {key}")).exits(3).says("purged");
    world.run(format!("explain {key}")).with(json!({ "verdict": "removed" }));
}

fn a_restore_starts_the_period_again(world: &World) {
    let key = trashed_days_ago(world, 40);
    world.days_ago(20, || world.run(format!("restore {key}"))).exits(0);

    world.run("sweep").exits(0).with(json!({ "purged": 0 }));

    world.run("trash empty --yes").exits(0).with(json!({ "purged": 1 }));
    assert!(world.store.get(&key).is_some());
}

fn a_restore_leaves_a_newer_file_alone_and_does_the_rest(world: &World) {
    let run = world.trash_two_files();
    world.store.put(OLD, "a newer image");

    let restore = world.run(format!("restore --run {run}"));

    restore
        .exits(3)
        .with(json!({ "restored": 1, "failed": 1, "failures": [{ "key": OLD }] }))
        .says("a newer file");
    assert_eq!(world.store.get(OLD).unwrap(), b"a newer image");
    world.run("protect list").with(json!([{ "key": RANDOM, "source": "restore" }]));
}

fn a_restored_file_is_kept_until_its_protection_is_lifted(world: &World) {
    let key = trashed_days_ago(world, 20);
    world.days_ago(10, || world.run(format!("restore {key}"))).exits(0);
    world.run("reconcile").exits(0).with(json!({ "foreign": 1, "removed": 0 }));
    world.run(format!("explain {key}")).says("it was restored");

    world.run(format!("protect remove {key}")).exits(0);

    world.run("reconcile").exits(0).with(json!({ "removed": 1, "trashed": 1 }));
    assert_eq!(world.store.trash().len(), 2);
    world.run(format!("restore {key}")).exits(0).with(json!({ "restored": 1 }));
}

fn an_erase_takes_a_restored_file(world: &World) {
    let run = world.trash_two_files();
    world.run("claim --yes").exits(0);
    world.run(format!("restore --run {run}")).exits(0);

    world.run("erase 1 --yes").exits(0).with(json!({ "removed": 2, "receipt": { "complete": true } }));

    world.store.holds_only([OTHER, RANDOM]);
    assert_eq!(world.store.trash().len(), 1);
}

fn an_import_heals_a_file_that_is_surely_the_rows(world: &World) {
    world.trash_two_files();
    let table = [&format!("1,{OLD}") as &str, &format!("2,{OTHER}"), &format!("3,{RANDOM}")];
    world.write("dry.csv", format!("owner,key\n{}\n", table.join("\n")));
    world.run("import dry.csv --dry-run").exits(3).with(json!({ "restored": 2, "imported": 2 }));
    world.store.holds_only([NEW, OTHER]);

    world.import(&table).exits(3).with(json!({ "restored": 2, "imported": 2, "refused": 0 }));

    world.serves("1", OLD);
    world.serves("3", RANDOM);
    world.import(&table).exits(0).with(json!({ "unchanged": 3 }));
}

fn a_name_that_may_be_someone_elses_is_not_healed_and_never_purged(world: &World) {
    world.trash_two_files();
    let table = [&format!("1,{NEW}") as &str, &format!("2,{OTHER}"), &format!("3,{OLD}")];

    world
        .import(&table)
        .exits(3)
        .with(json!({ "restored": 0, "refused": 1 }))
        .says(&format!("blobtend restore {OLD}"));

    world.run("trash empty --yes").exits(3).with(json!({ "purged": 1 }));
    world.run("trash list").with(json!([{ "key": OLD, "purge_at": null }]));
    world.run(format!("restore {OLD}")).exits(0);
    world.import(&table).exits(0);
    world.serves("3", OLD);
}

fn an_outdated_row_heals_nothing(world: &World) {
    world.plant(&[OLD, OTHER]);
    let table = [&format!("1,{OLD}") as &str, &format!("2,{OTHER}")];
    world.import(&table).exits(0);
    world.run("claim --yes").exits(0);
    world.upload("1");
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "trashed": 1 }));

    world.import(&table).exits(0).with(json!({ "restored": 0, "outdated": 1 }));

    world.run("trash empty --yes").exits(0).with(json!({ "purged": 1 }));
}

fn a_run_heals_a_file_that_a_slot_points_at(world: &World) {
    world.trash_two_files();
    world.import(&[&format!("1,{OLD}"), &format!("2,{OTHER}")]).exits(3);
    world.store.remove(OLD);
    world.run("reconcile --dry-run").exits(3).with(json!({ "missing": 1, "restored": 0 }));

    world.run("reconcile").exits(3).with(json!({ "missing": 0, "restored": 1 })).says(OLD);

    world.serves("1", OLD);
    world.run("reconcile").exits(0);
}

fn copies_that_the_database_does_not_know_are_reported_and_kept(world: &World) {
    world.drop_two_files();
    let backup = world.database.copy();
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "trashed": 2 }));
    let restored = world.with_database(backup);
    restored.run("claim --yes --exclusive --key-pattern '.*'").exits(0);

    restored
        .run(format!("reconcile {NO_WINDOW} --allow-unknown 9"))
        .exits(3)
        .with(json!({ "stray_trash": 2 }));

    restored.run("trash empty --yes").with(json!({ "purged": 0 }));
    assert_eq!(world.store.trash().len(), 2);
}

fn a_versioned_bucket_keeps_no_purged_copy(world: &World) {
    world.store.enable_versioning();
    world.trash_two_files();
    let copy = world.store.trash().remove(0);

    world.run("erase 1 --yes").exits(0).with(json!({ "receipt": { "complete": true } }));

    assert_eq!([&copy, OLD].map(|key| world.store.count_versions(key)), [0, 0]);
}

fn a_restore_calls_off_what_a_run_left_in_the_queue(world: &World) {
    world.drop_two_files();
    world.store.s3().deny_delete(OLD);
    let run =
        world.run(format!("sweep {NO_WINDOW}")).exits(3).with(json!({ "trashed": 1 })).json()["id"].take();
    world.store.s3().allow_delete(OLD);

    world.run(format!("restore --run {run}")).exits(0).with(json!({ "restored": 1, "in_place": 1 }));

    world.run("queue list").with(json!([]));
    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "removed": 0 }));
    world.import(&[&format!("1,{OLD}"), &format!("2,{RANDOM}")]).exits(0).with(json!({ "replaced": 2 }));
}

fn a_dry_erase_names_what_would_go_and_changes_nothing(world: &World) {
    world.trash_two_files();
    let (unknown, history) = (world.plant_unknown("1"), world.history("1"));
    world.plant(&["avatars/1/notes.txt"]);
    world.store.s3().reset_counts();

    let preview = world.run("erase 1 --dry-run");

    preview
        .exits(0)
        .with(json!({ "keys": [NEW, unknown], "in_trash": 1, "unsure": [{ "key": "avatars/1/notes.txt" }] }));
    assert_eq!([Op::Put, Op::Delete, Op::BulkDelete].map(|op| world.store.s3().count(op)), [0; 3]);
    assert_eq!(world.history("1"), history);
    world.run("receipt 1").fails(2, "never been erased");
}

fn an_erase_takes_the_copy_of_a_file_that_was_healed_for_its_owner(world: &World) {
    world.trash_two_files();
    let table = [&format!("1,{NEW}") as &str, &format!("2,{OTHER}"), &format!("3,{RANDOM}")];
    world.import(&table).exits(3).with(json!({ "restored": 1 }));

    world.run("erase 3 --yes").exits(0).with(json!({ "removed": 1, "purged": 1 }));

    world.run(format!("restore {RANDOM}")).exits(3);
    assert!(!world.store.keys().iter().any(|key| key.ends_with(RANDOM)));
}

fn an_erase_names_a_thumbnail_in_the_trash(world: &World) {
    world.plant(&["avatars/ann.png", "avatars/ann_96.png", "avatars/bob.png"]);
    world.import(&["1,avatars/ann.png", "2,avatars/bob.png"]).exits(0);
    world.run("claim --yes --exclusive --key-pattern '.*'").exits(0);
    world.run("clear 1").exits(0);
    for _ in 0..2 {
        world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "trashed": 1 }));
    }

    let erase = world.run("erase 1 --yes");

    erase.exits(3).with(json!({ "purged": 1, "unsure": [{ "key": world.store.trash()[0] }] }));
}

fn a_file_that_was_moved_back_by_hand_is_in_place(world: &World) {
    world.trash_two_files();
    world.store.put(OLD, OLD);
    world.store.remove(&world.store.trash()[0]);

    world.run(format!("restore {OLD}")).exits(0).with(json!({ "in_place": 1 }));

    world.run("protect list").with(json!([{ "key": OLD }]));
}

#[test]
fn a_file_that_was_copied_back_by_hand_is_told_by_its_bytes() {
    let world = World::local();
    let run = world.trash_two_files();
    world.store.put(OLD, OLD);
    world.store.put(RANDOM, RANDOM.to_uppercase());

    world
        .run(format!("restore --run {run}"))
        .exits(3)
        .with(json!({ "in_place": 1, "failures": [{ "key": RANDOM }] }));
}

#[test]
fn another_owners_restored_file_of_the_same_name_does_not_hold_up_an_erase() {
    let world = World::local();
    world.plant(&["avatars/ann/me.png", "avatars/bob/me.png"]);
    world.import(&["1,avatars/ann/me.png", "2,avatars/bob/me.png"]).exits(0);
    world.run("claim --yes").exits(0);
    world.run("clear 2").exits(0);
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "trashed": 1 }));
    world.run("restore avatars/bob/me.png").exits(0);

    world.run("erase 1 --yes").exits(0).with(json!({ "removed": 1 }));
}

#[test]
fn bad_input_gets_its_cause_and_the_next_step() {
    let world = World::local();
    let run = world.trash_two_files();
    let idle = world.run("sweep").json()["id"].take();

    world.run(format!("restore --run {idle}")).fails(2, "removed nothing");
    world.run("restore --run 999").fails(2, "not on record");
    world.run("restore").exits(2).says("KEY");
    world.run("restore avatars/typo.png").exits(3).says("has never removed it");
    world.run("trash empty").fails(2, "--yes");
    world.run(format!("trash empty --run {idle} --yes")).fails(2, "removed nothing");
    world.run("config set trash 30min").fails(2, "under a day");
    world.run("config set trash 30").fails(2, "7d");
    world.stranger().upload("7");
    world.run(format!("restore --run {run}")).fails(5, "another database");
    assert_eq!(world.store.trash().len(), 2);
}
