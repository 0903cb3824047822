//! Protections have reasons, and end.

use serde_json::json;

use crate::trash::OLD;
use crate::world::{NO_WINDOW, World};

on_s3!(
    a_glob_keeps_files_from_cleanup_and_erases_until_it_is_lifted,
    a_glob_means_only_its_stars_and_question_marks,
    a_protection_calls_off_a_removal,
    a_corrected_import_lifts_what_a_wrong_one_protected,
    a_file_that_a_row_no_longer_names_stays_protected_for_a_window,
    a_table_without_the_row_settles_nothing,
    the_end_of_a_protection_does_not_undo_an_erase,
    a_receipt_names_a_file_that_only_a_refused_row_ties_to_the_owner,
);

fn a_glob_keeps_files_from_cleanup_and_erases_until_it_is_lifted(world: &World) {
    world.upload("7");
    world.run("protect add 'avatars/42/*' --why 'a court case'").exits(0);
    let [old, current] = world.uploads_long_ago("42");

    world.run("reconcile").exits(0).with(json!({ "removed": 0 }));
    world.run(format!("explain {old}")).with(json!({ "protections": [{ "why": "a court case" }] }));
    world.run("erase 42 --yes").exits(3).with(json!({ "removed": 0 }));
    world.run(format!("protect remove {current}")).fails(2, "by the glob avatars/42/*");

    world.run("protect remove 'avatars/42/*'").exits(0).with(json!({ "lifted": 1 }));
    world.run("erase 42 --yes").exits(0).with(json!({ "removed": 2 }));
}

fn a_glob_means_only_its_stars_and_question_marks(world: &World) {
    world.upload("7");
    world.run("protect add 'avatars/a_[b]%?.*'").exits(0);
    for (name, count) in
        [("a_[b]%1.x/y", 1), ("A_[b]%1.x", 0), ("ax[b]%1.x", 0), ("a_b%1.x", 0), ("a_[b]xx1.x", 0)]
    {
        let explanation = world.run(format!("explain 'avatars/{name}'")).json();
        assert_eq!(explanation["protections"].as_array().unwrap().len(), count, "{name}");
    }
}

fn a_protection_calls_off_a_removal(world: &World) {
    world.drop_two_files();
    world.store.s3().deny_delete(OLD);
    world.run(format!("sweep {NO_WINDOW}")).exits(3);
    world.store.s3().allow_delete(OLD);

    world.run("protect add 'avatars/1/*'").exits(0).with(json!({ "called_off": 1 }));

    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "removed": 0 }));
    assert!(world.store.get(OLD).is_some());
}

fn a_corrected_import_lifts_what_a_wrong_one_protected(world: &World) {
    world.plant(&["avatars/1/a.png", "avatars/2/a.png"]);
    world.write("relative.csv", "owner,key\n1,1/a.png\n2,2/a.png\n");
    world.run("import relative.csv --relative").exits(0);
    world.run("claim --yes").exits(0);
    world.run("import relative.csv").exits(3).with(json!({ "protected": 2 }));

    world.run("import relative.csv --relative").exits(0).with(json!({ "unprotected": 2 }));

    world.run("erase 1 --yes").exits(0).with(json!({ "removed": 1 }));
}

const SHARED: [&str; 2] = ["1,avatars/team.png", "2,avatars/team.png"];

fn a_file_that_a_row_no_longer_names_stays_protected_for_a_window(world: &World) {
    world.plant(&["avatars/team.png", "avatars/own.png"]);
    let apart = [SHARED[0], "2,avatars/own.png"];
    world.days_ago(10, || world.import(&SHARED)).with(json!({ "protected": 1 }));

    world.days_ago(5, || world.import(&apart)).exits(0).with(json!({ "unprotected": 0 }));

    world.import(&apart).exits(0).with(json!({ "unprotected": 1 }));
}

fn a_table_without_the_row_settles_nothing(world: &World) {
    world.plant(&["avatars/team.png", "avatars/logo.png"]);
    world
        .days_ago(30, || world.import(&[SHARED[0], SHARED[1], ",avatars/logo.png"]))
        .with(json!({ "protected": 2 }));

    world.import(&SHARED[..1]).exits(0).with(json!({ "complete": true, "unprotected": 0 }));

    world.run("protect remove 'avatars/*.png'").fails(2, "--matching");
    world.run("protect remove 'avatars/*.png' --matching").exits(0).with(json!({ "lifted": 2 }));
}

fn a_receipt_names_a_file_that_only_a_refused_row_ties_to_the_owner(world: &World) {
    world.plant(&["avatars/me.png", "avatars/b.png"]);
    world.import(&["1,me.png", "2,avatars/b.png"]).exits(3);
    world.run("claim --yes").exits(0);

    let keys = json!([{ "key": "avatars/me.png", "state": "protected" }]);
    world.run("erase 1 --yes").exits(3).with(json!({ "receipt": { "keys": keys } }));
}

fn the_end_of_a_protection_does_not_undo_an_erase(world: &World) {
    world.plant(&[OLD]);
    world.import(&[&format!("1,{OLD}")]).exits(0);
    world.run("claim --yes").exits(0);
    world.run(format!("protect add {OLD}")).exits(0);
    world.run("erase 1 --yes").exits(3);

    world.run(format!("protect remove {OLD}")).exits(0);

    world.run("receipt 1").exits(3).with(json!({ "pending": 1 }));
    world.run(format!("select 1 {OLD}")).fails(2, "deleted");
    world.run(format!("sweep {NO_WINDOW}")).exits(0).with(json!({ "removed": 1, "trashed": 0 }));
    world.run("receipt 1").exits(0).with(json!({ "removed": 1 }));
}

#[test]
fn a_protection_that_could_keep_nothing_is_refused() {
    let world = World::local();
    world.upload("7");
    world.run("protect add 42/a.png").fails(2, "starts with avatars/");
    world.run("protect add avatars/42/").fails(2, "/*");
    world.run("protect remove avatars/a.png").fails(2, "is not protected");
    world.run("protect list").exits(0).with(json!([]));
}
