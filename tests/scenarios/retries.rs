//! Failed removals are tried again after later commands, and those commands never notice.

use blobtend::Control;
use blobtend_testkit::png;
use serde_json::json;

use crate::world::{World, block_on, eventually, removes_images};

on_s3!(
    a_command_leaves_a_due_removal_running_behind_it,
    the_library_retries_in_the_background,
    a_retry_needs_the_proof_and_is_made_once_a_minute,
    a_removal_that_is_backing_off_is_left_alone,
);

/// Returns the key whose removal failed so many days ago, and would succeed now.
fn fail_a_removal(world: &World, days_ago: i64) -> String {
    let [denied, _] = world.uploads_long_ago("42");
    world.store.s3().deny_delete(&denied);
    world.days_ago(days_ago, || world.run("sweep")).exits(3).with(json!({ "failed": 1 }));
    world.store.s3().allow_delete(&denied);
    denied
}

fn a_command_leaves_a_due_removal_running_behind_it(world: &World) {
    let denied = fail_a_removal(world, 1);
    let gate = world.store.hold(removes_images);

    // A look at the queue that is slow is given up, and left to the next command.
    eventually("a command sets the removal off", || {
        let reply =
            world.shell(r#"url=$BLOBTEND_DATABASE; unset BLOBTEND_DATABASE; "$0" clear 7 --database "$url""#);
        assert_eq!((&*reply.exits(0).stdout, &*reply.stderr), ("7 [default] revision 0: no image\n", ""));
        gate.arrivals() > 0
    });
    assert!(world.store.get(&denied).is_some());

    gate.open();
    eventually("the retry is done", || world.outcomes("retry") == ["done"]);
    assert_eq!(world.store.get(&denied), None);
}

fn the_library_retries_in_the_background(world: &World) {
    let denied = fail_a_removal(world, 1);
    let (library, gate) = (world.library(), world.store.hold(removes_images));
    let upload = |seed| block_on(library.avatar(&"7".parse().unwrap()).upload(png(seed))).unwrap();

    upload(1);
    eventually("the removal is held", || gate.arrivals() > 0);
    assert_eq!(upload(2).revision.0, 2);

    gate.open();
    eventually("the retry is done", || world.outcomes("retry") == ["done"]);
    assert_eq!(world.store.get(&denied), None);
}

fn a_retry_needs_the_proof_and_is_made_once_a_minute(world: &World) {
    let denied = fail_a_removal(world, 1);
    world.stranger().upload("7");
    let retry = || block_on(world.library().retry_overdue_removals(&Control::default()));

    assert_eq!(retry().unwrap_err().kind(), blobtend::ErrorKind::Unproved);
    assert_eq!(retry().unwrap(), None);

    assert_eq!(world.outcomes("retry"), ["refused"]);
    assert!(world.store.get(&denied).is_some());
}

fn a_removal_that_is_backing_off_is_left_alone(world: &World) {
    let denied = fail_a_removal(world, -1);

    assert_eq!(block_on(world.library().retry_overdue_removals(&Control::default())).unwrap(), None);
    assert!(world.store.get(&denied).is_some());
}
