//! Writers against writers, runs against runs, and each against the other.

use blobtend::Error;
use blobtend_testkit::{Op, png};
use serde_json::json;

use crate::world::{NO_WINDOW, Process, World, block_on, is_image, lists_images, removes_images};

everywhere!(
    one_of_fifty_first_uploads_wins_and_the_losers_are_cleaned_up,
    runs_at_once_all_succeed_and_count_each_removal_once,
    a_writer_that_stalls_past_the_window_cannot_commit,
);
on_s3!(
    an_upload_expects_the_revision_it_began_at_unless_the_last_wins,
    a_key_selected_after_the_plan_survives,
    a_key_cannot_be_selected_once_it_is_deleted,
    a_select_that_saw_the_object_before_its_removal_fails,
    an_upload_during_the_listing_is_not_missing,
);

fn one_of_fifty_first_uploads_wins_and_the_losers_are_cleaned_up(world: &World) {
    let upload = |_| world.start(format!("upload 42 {} --if-revision 0", world.image()));
    let writers: Vec<_> = (0..50).map(upload).collect();

    let (winners, losers): (Vec<_>, Vec<_>) =
        writers.into_iter().map(Process::finish).partition(|reply| reply.code == Some(0));

    assert_eq!(winners.len(), 1);
    for loser in losers {
        loser.fails(4, "revision conflict");
    }
    world.run("reconcile").exits(0).with(json!({ "live": 1, "retained": 49, "removed": 0 }));
    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "held": 0, "removed": 49 }));
    world.store.holds_only([winners[0].key()]);
    world.serves("42", &winners[0].key());
}

fn runs_at_once_all_succeed_and_count_each_removal_once(world: &World) {
    let current = world.days_ago(365, || {
        let blobtend = world.library();
        ["a", "b", "c", "d"].map(|owner| {
            let avatar = blobtend.avatar(&owner.parse().unwrap());
            let [.., last] = [1, 2, 3, 4, 5, 6].map(|seed| block_on(avatar.upload(png(seed))).unwrap());
            last.key.unwrap().to_string()
        })
    });

    let runs = ["reconcile", "sweep"].repeat(3).into_iter().map(|job| world.start(job)).collect::<Vec<_>>();
    let removed = runs.into_iter().map(|run| run.finish().exits(0).json()["removed"].as_u64().unwrap());

    assert_eq!(removed.sum::<u64>(), 20);
    assert_eq!(world.deleted("a").len(), 5);
    world.store.holds_only(current);
    world.run("queue list").exits(0).with(json!([]));
}

fn a_writer_that_stalls_past_the_window_cannot_commit(world: &World) {
    let current = world.upload("42");
    let stalled = world.stalled_upload("42");
    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(json!({ "removed": 1 }));

    let result = block_on(stalled.commit());

    assert!(matches!(result, Err(Error::Overtaken(_))), "{result:?}");
    world.run("show 42").exits(0).with(json!({ "key": current, "revision": 1 }));
    world.store.holds_only([current]);
}

fn an_upload_expects_the_revision_it_began_at_unless_the_last_wins(world: &World) {
    let overtaken = |flags: &str| {
        let gate = world.store.hold(|request| request.op == Op::Put && is_image(request.key()));
        let slow = world.start(format!("upload 42 {} {flags}", world.image())).until_held_at(&gate);
        (world.upload("42"), slow.release(&gate))
    };

    let (quick, slow) = overtaken("");
    slow.fails(4, "revision conflict");
    world.serves("42", &quick);

    let (_, slow) = overtaken("--last-wins");
    world.serves("42", &slow.key());
}

fn a_key_selected_after_the_plan_survives(world: &World) {
    let [old, current] = world.uploads_long_ago("42");
    // A new ETag makes the run ask about an object, after its plan and before its decisions.
    let bystander = world.upload("43");
    world.store.s3().change_etag(&bystander);
    let gate = world.store.hold(|request| request.op == Op::Head && is_image(request.key()));
    let run = world.start("reconcile").until_held_at(&gate);

    world.run(format!("select 42 {old}")).exits(0);

    run.release(&gate).exits(0).with(json!({ "orphans": 0, "removed": 0, "drifted": 0 }));
    world.store.holds_only([&old, &current, &bystander]);
    world.serves("42", &old);
}

fn a_key_cannot_be_selected_once_it_is_deleted(world: &World) {
    let [old, current] = world.uploads_long_ago("42");
    let gate = world.store.hold(removes_images);
    let run = world.start("reconcile").until_held_at(&gate);

    world.run(format!("select 42 {old}")).fails(2, "deleted for good");

    run.release(&gate).exits(0).with(json!({ "removed": 1 }));
    world.serves("42", &current);
}

fn a_select_that_saw_the_object_before_its_removal_fails(world: &World) {
    let [old, current] = world.uploads_long_ago("42");
    let gate = world.store.hold_answer(|request| request.op == Op::Head && is_image(request.key()));
    let select = world.start(format!("select 42 {old}")).until_held_at(&gate);

    world.run("reconcile").exits(0).with(json!({ "removed": 1 }));

    select.release(&gate).fails(2, "deleted for good");
    world.serves("42", &current);
}

fn an_upload_during_the_listing_is_not_missing(world: &World) {
    let earlier = world.upload("42");
    let gate = world.store.hold_answer(lists_images);
    let run = world.start(format!("reconcile {NO_WINDOW}")).until_held_at(&gate);

    let unlisted = world.upload("42");

    run.release(&gate).exits(0).with(json!({ "missing": 0, "removed": 0 }));
    world.store.holds_only([earlier, unlisted]);
}
