//! The cache hook: what it is told, in which order, and what happens when it fails.

mod erase;
mod secrets;

use std::collections::BTreeSet;
use std::ops::Deref;

use blobtend::Control;
use blobtend_testkit::{Answer, Gate, Receiver, png};
use serde_json::{Value, json};

use crate::world::{World, block_on, eventually};

on_s3!(
    each_revision_after_the_hook_was_set_is_one_message,
    a_failed_message_is_sent_again_before_the_owners_next,
    owners_who_are_always_refused_hold_up_nobody_and_lose_nothing,
    a_large_import_is_delivered_to_many_owners_at_once,
    a_server_retries_by_itself_and_reports_meanwhile,
    a_delivery_that_is_killed_is_made_again_by_another_replica,
    two_replicas_send_each_message_once,
    a_new_url_takes_over_the_backlog_and_unsetting_forgets_it,
);

const IDLE: &str = "--sweep off --reconcile off";

struct Hook {
    receiver: Receiver,
    secret: String,
}

impl Hook {
    /// Every part of its URL that can be a credential is one, and begins with `hush`.
    fn set(world: &World) -> Self {
        let receiver = Receiver::start();
        let url = format!("http://hush1:hush2@{}/hush3?token=hush4", receiver.address());
        let reply = world.run(format!("config set cache-hook {url}"));
        assert!(!reply.exits(0).stdout.contains("hush"));
        Self { receiver, secret: reply.json()["signing_secret"].as_str().unwrap().into() }
    }

    fn fail(&self) {
        self.answer(|_| Answer::Refuse(503));
    }

    fn recover(&self) {
        self.answer(|_| Answer::Accept);
    }

    /// Holds every request about this owner.
    fn hold(&self, owner: &'static str) -> Gate {
        let gate = Gate::new();
        let held = gate.clone();
        self.answer(move |sent| {
            if sent.json["data"]["owner"] == owner { Answer::Hold(held.clone()) } else { Answer::Accept }
        });
        gate
    }

    /// Without repeats, as a receiver that remembers ids sees them.
    fn accepted(&self) -> Vec<Value> {
        let mut ids = BTreeSet::new();
        let accepted = self.requests().into_iter().filter(|sent| sent.is_accepted);
        accepted.filter(|sent| ids.insert(sent.headers["webhook-id"].clone())).map(|sent| sent.json).collect()
    }

    fn revisions(&self, owner: &str) -> Vec<u64> {
        let theirs = self.accepted().into_iter().filter(|message| message["data"]["owner"] == owner);
        theirs.filter_map(|message| message["data"]["revision"].as_u64()).collect()
    }

    #[track_caller]
    fn comes_to_accept(&self, count: usize) {
        eventually("the hook has accepted the messages", || self.accepted().len() == count);
    }
}

impl Deref for Hook {
    type Target = Receiver;

    fn deref(&self) -> &Receiver {
        &self.receiver
    }
}

/// Points `count` owners, `<name>0` and so on, at new objects.
fn import(world: &World, name: &str, count: usize) {
    let row = |number| {
        let key = format!("avatars/old/{name}{number}-{}.png", rand::random::<u32>());
        world.store.put(&key, "image");
        format!("{name}{number},{key}")
    };
    let rows: Vec<_> = (0..count).map(row).collect();
    world.write("table.csv", format!("owner,key\n{}\n", rows.join("\n")));
    world.run(format!("import table.csv --allow-changes {count}")).exits(0);
}

fn each_revision_after_the_hook_was_set_is_one_message(world: &World) {
    let first = world.upload("42");
    let hook = Hook::set(world);
    let second = world.upload("42");
    world.run(format!("upload 42 {} --if-revision 0", world.image())).exits(4);
    world.run("clear 42").exits(0);
    world.run(format!("select 42 {first}")).exits(0);
    let banner = world.run(format!("upload 42 {} --slot banner", world.image())).key();

    world.run("reconcile --dry-run").exits(0).with(json!({ "hook_accepted": 0 }));
    world.run("reconcile").exits(0).with(json!({ "hook_accepted": 4 }));
    world.run("sweep").exits(0).with(json!({ "hook_accepted": 0 }));

    let history = world.history("42");
    let message = |kind, position: usize, slot, revision, key: Option<&str>, previous: Option<&str>| {
        let data = json!({ "owner": "42", "slot": slot, "revision": revision, "key": key,
                           "previous_key": previous, "position": position });
        json!({ "type": kind, "timestamp": history[position - 1]["time"], "data": data })
    };
    let expected = [
        message("avatar.selected", 7, "default", 2, Some(&second), Some(&first)),
        message("avatar.cleared", 10, "default", 3, None, Some(&second)),
        message("avatar.selected", 12, "default", 4, Some(&first), None),
        message("avatar.selected", 15, "banner", 1, Some(&banner), None),
    ];
    assert_eq!(Vec::from_iter(hook.requests().into_iter().map(|sent| sent.json)), expected);
    world.run("status").with(json!({ "hook_backlog": { "events": 0, "oldest_seconds": null }, "needs": [] }));
}

fn a_failed_message_is_sent_again_before_the_owners_next(world: &World) {
    let hook = Hook::set(world);
    let _ = ["42"; 3].map(|owner| world.upload(owner));
    hook.answer(|sent| if sent.json["data"]["revision"] == 2 { Answer::Refuse(500) } else { Answer::Accept });

    world.run("sweep").exits(3).with(json!({ "hook_accepted": 1, "hook_failed": 1 })).says("answered 500");
    world.upload("42");
    world.run("sweep").exits(3).with(json!({ "hook_accepted": 0 }));
    hook.recover();
    world.run("sweep").exits(0).with(json!({ "hook_accepted": 3 }));

    let sent = hook.requests();
    assert_eq!(Vec::from_iter(sent.iter().map(|sent| &sent.json["data"]["revision"])), [1, 2, 2, 2, 3, 4]);
    assert_eq!(
        (&sent[1].headers["webhook-id"], &sent[1].body),
        (&sent[3].headers["webhook-id"], &sent[3].body)
    );
    world.run("status").with(json!({ "hook_backlog": { "owners_behind": 0, "failures": 2 }, "needs": [] }));
}

fn owners_who_are_always_refused_hold_up_nobody_and_lose_nothing(world: &World) {
    world.upload("first");
    let (hook, library) = (Hook::set(world), world.library());
    let deliver = || block_on(library.deliver_to_cache_hook(&Control::default())).unwrap().unwrap();
    let is_bad = |owner: &Value| owner.as_str().unwrap().starts_with("bad");
    hook.answer(
        move |sent| if is_bad(&sent.json["data"]["owner"]) { Answer::Refuse(400) } else { Answer::Accept },
    );
    import(world, "bad", 100);
    import(world, "good", 5);

    let first = deliver();
    assert!(first.gave_up && first.failed < 100, "so many failures look like an outage: {first:?}");
    (0..6).for_each(|_| drop(deliver()));

    assert_eq!(hook.accepted().len(), 5);
    let status = world.run("status");
    status.exits(3).with(json!({ "ok": false }));
    status.with(json!({ "hook_backlog": { "events": 0, "owners_behind": 100 } })).says("answered 400");
    hook.recover();
    assert_eq!(deliver().accepted, 100);
}

fn a_large_import_is_delivered_to_many_owners_at_once(world: &World) {
    world.upload("first");
    let (hook, gate) = (Hook::set(world), Gate::new());
    // Three events each and then four, so that the second page ends inside a replacement.
    import(world, "user", 499);
    import(world, "user", 499);
    let held = gate.clone();
    hook.answer(move |_| Answer::Hold(held.clone()));

    let sweep = world.start("sweep");
    eventually("many requests are open", || gate.arrivals() == 32);
    sweep.release(&gate).with(json!({ "hook_accepted": 998, "hook_failed": 0 }));

    let mut current = std::collections::BTreeMap::new();
    for data in hook.accepted().iter().map(|message| &message["data"]) {
        let previous = current.insert(data["owner"].to_string(), data["key"].clone());
        assert_eq!(data["previous_key"], previous.unwrap_or_default());
    }
    assert_eq!((current.len(), hook.requests().len()), (499, 998));
}

fn a_server_retries_by_itself_and_reports_meanwhile(world: &World) {
    let (server, hook) = (world.serve(IDLE), Hook::set(world));
    world.upload("42");
    hook.comes_to_accept(1);

    hook.fail();
    world.days_ago(2, || world.upload("42"));
    server.comes_to_report("hook_owners_behind", 1);
    world.upload("42");
    server.comes_to_log("the cache hook is failing");
    eventually("it is tried again", || server.metric("hook_failures_total") >= Some(2));
    assert_eq!(server.metric("hook_oldest_undelivered_age_seconds").unwrap() / 86_400, 2);

    hook.recover();
    for series in ["hook_owners_behind", "hook_backlog_events", "hook_oldest_undelivered_age_seconds"] {
        server.comes_to_report(series, 0);
    }
    assert_eq!(hook.revisions("42"), [1, 2, 3]);
    server.stop();
}

fn a_delivery_that_is_killed_is_made_again_by_another_replica(world: &World) {
    let hook = Hook::set(world);
    let gate = hook.hold("42");
    let _ = ["42"; 2].map(|owner| world.upload(owner));
    let doomed = world.serve(format!("{IDLE} --lease 2s"));
    eventually("the first message is on its way", || gate.arrivals() > 0);

    assert_eq!(doomed.signal("KILL").finish().code, None);
    hook.recover();
    let heir = world.serve(IDLE);

    hook.comes_to_accept(2);
    let ids: Vec<_> = hook.requests().into_iter().map(|sent| sent.headers["webhook-id"].clone()).collect();
    assert!(ids.len() == 3 && ids[0] == ids[1], "{ids:?}");
    assert_eq!(hook.revisions("42"), [1, 2]);
    heir.stop();
}

fn two_replicas_send_each_message_once(world: &World) {
    let (hook, library) = (Hook::set(world), world.library());
    let [one, other] = [(); 2].map(|()| world.serve("--sweep 1s --reconcile off"));
    let change = |seeds: std::ops::Range<u64>| {
        for seed in seeds {
            let owner = (seed % 3).to_string().parse().unwrap();
            block_on(library.avatar(&owner).upload(png(seed as _))).unwrap();
        }
    };

    change(0..15);
    hook.comes_to_accept(15);
    one.comes_to_report("hook_backlog_events", 0);
    assert_eq!(block_on(library.deliver_to_cache_hook(&Control::default())).unwrap(), None);
    one.stop();
    change(15..30);
    hook.comes_to_accept(30);
    other.stop();

    assert_eq!(hook.requests().len(), 30);
    assert_eq!(["0", "1", "2"].map(|owner| hook.revisions(owner)), [(); 3].map(|()| Vec::from_iter(1..=10)));
}

fn a_new_url_takes_over_the_backlog_and_unsetting_forgets_it(world: &World) {
    let (old, server) = (Hook::set(world), world.serve(IDLE));
    old.fail();
    world.upload("42");
    server.comes_to_report("hook_owners_behind", 1);

    let new = Hook::set(world);
    new.comes_to_accept(1);
    assert_eq!(new.secret, old.secret);
    server.stop();

    world.upload("42");
    world.run("config unset cache-hook").exits(0).with(json!({ "cache_hook": null }));
    let last = Hook::set(world);
    world.upload("42");
    world.run("sweep").exits(0);
    assert_eq!(last.revisions("42"), [3]);
    assert_ne!(last.secret, old.secret);
}

#[test]
fn a_redirect_is_a_failure_and_an_endless_answer_is_cut_off() {
    let world = World::local();
    let hook = Hook::set(&world);
    world.upload("42");

    hook.answer(|_| Answer::Redirect);
    world.run("sweep").exits(3).says("no redirect is followed");
    hook.answer(|_| Answer::Endless);
    world.run("sweep").exits(0).with(json!({ "hook_accepted": 1 }));

    assert_eq!(Vec::from_iter(hook.requests().iter().map(|sent| &sent.path)), ["/hush3?token=hush4"; 2]);
}

#[test]
fn a_hook_on_loopback_is_not_sent_through_the_proxy() {
    let (world, proxy) = (World::local(), Receiver::start());
    let hook = Hook::set(&world);
    world.upload("42");

    world.shell(&format!(r#"HTTP_PROXY=http://{} "$0" sweep"#, proxy.address())).exits(0);

    assert_eq!((hook.requests().len(), proxy.requests().len()), (1, 0));
}

#[test]
fn a_backlog_that_nothing_delivers_is_a_need() {
    let world = World::local();
    let _hook = Hook::set(&world);
    world.days_ago(1, || world.upload("42"));

    world.run_as_text("status").says("3 events and 0 owners behind").says("! the cache hook is far behind");
}
