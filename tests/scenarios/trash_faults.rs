//! A crash, a lost answer or a second run at any step leaves a whole copy, and none that is unknown.

use blobtend_testkit::{Action, Op, Request};
use serde_json::json;

use crate::trash::OLD;
use crate::world::{NO_WINDOW, World, removes_images};

on_s3!(
    a_run_that_is_killed_at_any_step_is_finished_by_the_next,
    a_file_that_cannot_be_copied_stays_with_the_reason,
    a_copy_that_is_lost_before_a_later_attempt_is_made_again,
    a_file_that_is_written_again_after_its_copy_is_kept,
    an_erase_during_a_move_leaves_no_copy,
    a_receipt_is_not_complete_while_a_copy_stays,
    a_restore_that_is_killed_keeps_its_copy_and_can_be_repeated,
    a_purge_that_has_begun_lets_no_restore_in,
    a_removal_that_is_called_off_too_late_is_taken_back,
    the_copy_of_a_restored_file_that_is_gone_again_is_not_purged,
    a_restore_that_an_erase_overtakes_is_taken_back,
);

fn copies_old(request: &Request) -> bool {
    request.op == Op::Copy && request.key().ends_with(OLD)
}

fn sweep() -> String {
    format!("sweep {NO_WINDOW}")
}

fn a_run_that_is_killed_at_any_step_is_finished_by_the_next(world: &World) {
    world.drop_two_files();
    let steps: [fn(&Request) -> bool; 2] = [copies_old, removes_images];
    for step in steps {
        for has_acted in [false, true] {
            let gate = if has_acted { world.store.hold_answer(step) } else { world.store.hold(step) };
            world.start(sweep()).until_held_at(&gate).kill();
            assert!(
                world.store.get(OLD).is_some() || world.store.trash().iter().any(|copy| copy.ends_with(OLD))
            );
        }
    }

    world.run(sweep()).exits(0).with(json!({ "removed": 2, "trashed": 2 }));

    assert_eq!(world.store.trash().len(), 2);
    world.run("reconcile").exits(0).with(json!({ "stray_trash": 0 }));
    world.run(format!("restore {OLD}")).exits(0).with(json!({ "restored": 1 }));
}

fn a_file_that_cannot_be_copied_stays_with_the_reason(world: &World) {
    world.drop_two_files();
    world.store.always(copies_old, Action::fail(403, "AccessDenied"));

    world.run(sweep()).exits(3).with(json!({ "trashed": 1, "failed": 1 }));

    assert!(world.store.get(OLD).is_some());
    world.run("queue list").says("cannot be copied to the trash").says("s3:");
}

fn a_copy_that_is_lost_before_a_later_attempt_is_made_again(world: &World) {
    world.drop_two_files();
    world.store.s3().deny_delete(OLD);
    world.run(sweep()).exits(3);
    let copy = world.store.trash().remove(0);
    world.store.put(&copy, "cut");
    world.store.s3().allow_delete(OLD);
    world.run("queue retry").exits(0);

    world.run(sweep()).exits(0).with(json!({ "trashed": 1 }));

    assert_eq!(world.store.get(&copy).unwrap(), OLD.as_bytes());
}

fn a_file_that_is_written_again_after_its_copy_is_kept(world: &World) {
    world.drop_two_files();
    let gate = world.store.hold_answer(copies_old);
    let run = world.start(sweep()).until_held_at(&gate);

    world.store.put(OLD, "a newer image");

    run.release(&gate).exits(3).with(json!({ "rewritten": 1, "removed": 1 }));
    assert_eq!(world.store.get(OLD).unwrap(), b"a newer image");
}

fn an_erase_during_a_move_leaves_no_copy(world: &World) {
    world.drop_two_files();
    let gate = world.store.hold_answer(copies_old);
    let run = world.start(sweep()).until_held_at(&gate);

    world.run("erase 1 --yes").exits(0).with(json!({ "receipt": { "complete": true } }));

    assert!(!world.store.keys().iter().any(|key| key.contains("avatars/1/")));
    run.release(&gate).exits(0);
    assert!(!world.store.keys().iter().any(|key| key.contains("avatars/1/")));
    world.run("receipt 1").exits(0);
}

fn a_receipt_is_not_complete_while_a_copy_stays(world: &World) {
    world.trash_two_files();
    let copy = world.store.trash().remove(0);
    world.store.s3().deny_delete(&copy);

    world
        .run("erase 1 --yes")
        .exits(3)
        .with(json!({ "unpurged": 1, "receipt": { "pending": 1 } }))
        .says("in_trash");

    world.run(format!("restore {OLD}")).exits(3).says("erased");
    world.store.s3().allow_delete(&copy);
    world.run("sweep").exits(0).with(json!({ "purged": 1 }));
    world.run("receipt 1").exits(0);
}

fn a_restore_that_is_killed_keeps_its_copy_and_can_be_repeated(world: &World) {
    world.trash_two_files();
    let gate = world.store.hold_answer(copies_old);
    world.start(format!("restore {OLD}")).until_held_at(&gate).kill();

    world.run("trash empty --yes").exits(3).with(json!({ "purged": 1 }));

    world.run(format!("restore {OLD}")).exits(0).with(json!({ "in_place": 1 }));
    world.run("trash empty --yes").exits(0).with(json!({ "purged": 1 }));
    assert!(world.store.get(OLD).is_some());
}

fn a_removal_that_is_called_off_too_late_is_taken_back(world: &World) {
    world.drop_two_files();
    let gate = world.store.hold(removes_images);
    let run = world.start(sweep()).until_held_at(&gate);
    world.run(format!("restore {OLD}")).exits(0).with(json!({ "in_place": 1 }));
    world.run("trash empty --yes").exits(3).with(json!({ "purged": 0 }));

    run.release(&gate).exits(0).with(json!({ "removed": 1 }));

    assert_eq!(world.store.get(OLD).unwrap(), OLD.as_bytes());
}

fn the_copy_of_a_restored_file_that_is_gone_again_is_not_purged(world: &World) {
    world.trash_two_files();
    world.run(format!("restore {OLD}")).exits(0);
    world.store.remove(OLD);

    world.run("trash empty --yes").exits(3).with(json!({ "purged": 1 })).says("gone again");

    world.run(format!("restore {OLD}")).exits(0).with(json!({ "restored": 1 }));
}

fn a_purge_that_has_begun_lets_no_restore_in(world: &World) {
    world.trash_two_files();
    let gate = world.store.hold(|request| request.op == Op::BulkDelete && request.key().contains(".trash/"));
    let purge = world.start("trash empty --yes").until_held_at(&gate);

    world.run(format!("restore {OLD}")).exits(3).says("purged");

    purge.release(&gate).exits(0).with(json!({ "purged": 2 }));
}

fn a_restore_that_an_erase_overtakes_is_taken_back(world: &World) {
    world.trash_two_files();
    let gate = world.store.hold(copies_old);
    let restore = world.start(format!("restore {OLD}")).until_held_at(&gate);
    let copy = world.store.trash().remove(0);
    world.store.s3().deny_delete(&copy);
    world.run("erase 1 --yes").exits(3);
    world.store.s3().allow_delete(&copy);

    restore.release(&gate).exits(3).says("erased");

    world.run("receipt 1").exits(3);
    world.run("sweep").exits(0);
    assert!(!world.store.keys().iter().any(|key| key.contains("avatars/1/")));
}
