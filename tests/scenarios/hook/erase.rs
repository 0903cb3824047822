//! On an erase, bytes go only after the hook has answered.

use blobtend::Control;
use blobtend_testkit::{Action, Answer, png};
use serde_json::{Value, json};

use super::{Hook, IDLE, import};
use crate::world::{World, block_on, eventually, lists_images, unknown_key};

everywhere!(the_hook_hears_of_every_key_and_a_failing_one_keeps_them_all);
on_s3!(
    no_other_run_removes_what_the_hook_has_not_answered_for,
    a_failed_removal_that_then_awaits_the_hook_counts_once,
    leftovers_wait_for_their_own_messages,
    an_erase_does_not_wait_behind_the_backlog,
    old_versions_wait_too_and_then_go_by_themselves,
    a_server_removes_the_bytes_when_the_hook_recovers,
    an_upload_that_loses_to_an_erase_waits_until_the_hook_is_unset,
    the_hook_is_told_while_the_store_is_down,
);

fn erased_keys(hook: &Hook) -> Vec<String> {
    let erased = hook.accepted().into_iter().filter(|message| message["type"] == "key.erased");
    erased.map(|message| message["data"]["key"].as_str().unwrap().to_owned()).collect()
}

fn the_hook_hears_of_every_key_and_a_failing_one_keeps_them_all(world: &World) {
    let [orphan, bystander] = world.uploads_long_ago("7");
    let [old, current] = ["42"; 2].map(|owner| world.upload(owner));
    let staged = unknown_key(".staging/42").replace(".png", "");
    world.store.put(&staged, "staged");
    let theirs = [old, current.clone(), world.plant_unknown("42"), staged];
    let hook = Hook::set(world);
    hook.fail();

    let counts = json!({ "removed": 0, "failed": 0, "awaiting_hook": 4, "hook_failed": 1, "error": null });
    world.run("erase 42 --yes").exits(3).with(counts).says("answered 503");
    world.run("show 42").with(json!({ "key": null }));
    world.run("reconcile").exits(3).with(json!({ "removed": 1, "awaiting_hook": 4 }));
    assert_eq!(world.store.get(&orphan), None);
    (0..5).for_each(|_| drop(world.run("sweep").exits(3).json()));

    world.store.holds_only(theirs.iter().chain([&bystander]));
    world.run("queue list").with(Value::from(vec![json!({ "attempts": 0, "parked": false }); 4]));
    world.run_as_text("queue list").says("awaiting the cache hook: http://127.0.0.1:").says("answered 503");
    let queue = json!({ "waiting": 0, "retrying": 0, "parked": 0, "awaiting_hook": 4 });
    world.run("status").with(json!({ "queue": queue })).says("4 erased images are kept");
    let keys = vec![json!({ "state": "awaiting_hook" }); 4];
    world.run("receipt 42").exits(3).with(json!({ "keys": keys })).says("answered 503");
    world
        .run(format!("explain {current}"))
        .with(json!({ "verdict": "deleted" }))
        .says("until the cache hook");

    hook.recover();
    world.run("sweep").exits(0).with(json!({ "removed": 4, "hook_accepted": 5, "awaiting_hook": 0 }));
    world.store.holds_only([bystander]);
    let first = &hook.accepted()[0];
    assert_eq!([&first["type"], &first["data"]["previous_key"]], ["avatar.erased", &current]);
    let told = erased_keys(&hook);
    assert!(told.len() == 4 && theirs.iter().all(|key| told.contains(key)), "{told:?}");
}

fn a_failed_removal_that_then_awaits_the_hook_counts_once(world: &World) {
    let [orphan, _] = world.uploads_long_ago("42");
    world.store.s3().deny_delete(&orphan);
    world.run("sweep").exits(3).with(json!({ "retrying": 1 }));
    let hook = Hook::set(world);
    hook.fail();

    world.run("erase 42 --yes").exits(3).with(json!({ "retrying": 0, "awaiting_hook": 2 }));
}

fn no_other_run_removes_what_the_hook_has_not_answered_for(world: &World) {
    let (key, hook) = (world.upload("42"), Hook::set(world));
    // This run begins before the erase, and reaches the queue after it.
    let listing = world.store.hold(lists_images);
    let early = world.start("reconcile").until_held_at(&listing);
    let gate = hook.hold("42");
    let erase = world.start("erase 42 --yes").until_held_at(&gate);
    hook.fail();

    early.release(&listing).exits(3).with(json!({ "removed": 0, "awaiting_hook": 1 }));
    world.run("sweep").exits(3).with(json!({ "removed": 0, "awaiting_hook": 1 }));
    world.store.holds_only([key]);

    hook.recover();
    erase.release(&gate).exits(0).with(json!({ "removed": 1 }));
    world.store.holds_no_images();
}

fn leftovers_wait_for_their_own_messages(world: &World) {
    let bystander = world.upload("7");
    let (leftover, hook) = (world.plant_unknown("42"), Hook::set(world));
    hook.answer(|_| Answer::Refuse(429));

    let run = block_on(world.library().erase(&"42".parse().unwrap(), &Control::default())).unwrap();

    assert_eq!((run.counts.removed, run.counts.awaiting_hook), (0, 1));
    world.store.holds_only([&bystander, &leftover]);
    hook.recover();
    world.run("erase 42 --yes").exits(0).with(json!({ "removed": 1, "hook_accepted": 1 }));
    assert_eq!(erased_keys(&hook), [leftover]);
}

fn an_erase_does_not_wait_behind_the_backlog(world: &World) {
    world.upload("first");
    let hook = Hook::set(world);
    import(world, "user", 400);
    let key = world.upload("42");
    let (gate, server) = (hook.hold("user0"), world.serve(IDLE));
    eventually("the server is stuck on the first page", || gate.arrivals() > 0);

    world.run("erase 42 --yes").exits(0).with(json!({ "removed": 1, "hook_accepted": 3 }));

    assert_eq!((world.store.get(&key), hook.revisions("42")), (None, vec![1, 2]));
    gate.open();
    server.comes_to_report("hook_backlog_events", 0);
    assert_eq!((hook.accepted().len(), hook.requests().len()), (403, 403));
}

fn old_versions_wait_too_and_then_go_by_themselves(world: &World) {
    world.store.enable_versioning();
    let ([hidden, current], [others, _]) = (world.uploads_long_ago("42"), world.uploads_long_ago("7"));
    world.run("sweep").exits(0).with(json!({ "removed": 2 }));
    let versions = |keys: [&String; 2]| keys.map(|key| world.store.count_versions(key));
    let hook = Hook::set(world);
    hook.fail();

    world.run("erase 42 --yes").exits(3).with(json!({ "versions_removed": 0 }));
    assert_eq!(versions([&hidden, &current]), [2, 1]);
    let [later, _] = world.uploads_long_ago("42");

    hook.recover();
    world.run("sweep").exits(0).with(json!({ "removed": 2, "versions_removed": 2 }));
    assert_eq!(versions([&hidden, &current]), [0, 0]);
    assert_eq!(versions([&later, &others]), [2, 2], "no erase covers these");
}

fn a_server_removes_the_bytes_when_the_hook_recovers(world: &World) {
    let (key, hook) = (world.upload("42"), Hook::set(world));
    hook.fail();
    let server = world.serve("--sweep 1s --reconcile off");
    world.run("erase 42 --yes").exits(3);
    server.comes_to_report("removals_awaiting_hook", 1);
    server.comes_to_log("a person is needed");
    world.store.holds_only([&key]);

    hook.recover();

    eventually("the bytes are gone", || world.store.get(&key).is_none());
    assert_eq!(erased_keys(&hook), [key]);
    server.stop();
}

fn an_upload_that_loses_to_an_erase_waits_until_the_hook_is_unset(world: &World) {
    let hook = Hook::set(world);
    let upload = block_on(world.library().avatar(&"42".parse().unwrap()).begin_upload()).unwrap();
    world.run("erase 42 --yes").exits(0);
    assert!(block_on(async { upload.store(png(1)).await?.commit().await }).is_err());
    hook.fail();

    world.run("sweep").exits(3).with(json!({ "removed": 0, "awaiting_hook": 1 }));
    world.run("config unset cache-hook").exits(0);
    world.run("sweep").exits(0).with(json!({ "removed": 1 }));
}

fn the_hook_is_told_while_the_store_is_down(world: &World) {
    let (key, hook) = (world.upload("42"), Hook::set(world));
    world.upload("7");
    world.store.always(|_| true, Action::fail(403, "AccessDenied"));

    world.run("erase 42 --yes").exits(3).with(json!({ "removed": 0, "hook_accepted": 2 }));
    world.run("sweep").exits(1).with(json!({ "hook_accepted": 1 }));

    assert_eq!((erased_keys(&hook), hook.revisions("7")), (vec![key], vec![1]));
}

#[test]
fn a_hook_that_never_answers_costs_an_erase_one_timeout() {
    let world = World::local();
    let (key, hook) = (world.upload("42"), Hook::set(&world));
    let gate = hook.hold("42");

    world.run("erase 42 --yes").exits(3).says("gave no answer in 10 seconds");

    assert_eq!(gate.arrivals(), 1);
    world.store.holds_only([key]);
}
