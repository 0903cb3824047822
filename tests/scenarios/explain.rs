//! `explain`: why a key is kept, or gone.

use blobtend::{Blobtend, Settings, Verdict};
use blobtend_testkit::{Action, png};
use serde_json::{Value, json};

use crate::world::{NO_WINDOW, Reply, World, block_on, unknown_key};

everywhere!(every_verdict_is_the_one_that_a_dry_run_gives, a_url_names_its_key_and_is_not_repeated);
on_s3!(
    a_key_is_followed_through_the_queue_and_back,
    unknown_orphans_are_held_as_a_run_would_hold_them,
    the_log_answers_alone_when_the_store_does_not,
    hidden_versions_are_not_called_removed,
);

#[track_caller]
fn explain(world: &World, key: &str, verdict: &str) -> Reply {
    let reply = world.run(format!("explain '{key}'"));
    reply.exits(0).with(json!({ "key": key, "verdict": verdict }));
    reply
}

fn every_verdict_is_the_one_that_a_dry_run_gives(world: &World) {
    let [orphan, retained] = world.uploads_long_ago("42");
    let [live, missing, changed, rewritten] = ["42", "43", "44", "45"].map(|owner| world.upload(owner));
    world.store.remove(&missing);
    world.store.put(&changed, "other bytes");
    world.store.put(&rewritten, world.store.get(&rewritten).unwrap());
    world.plant_unknown("7");
    world.plant(&["avatars/notes.txt", "avatars/shared.png", "avatars/9.jpg"]);
    world.plant(&[unknown_key(".staging/42").trim_end_matches(".png")]);
    world.store.put(&unknown_key("7"), "just written");
    world.import(&["1,avatars/shared.png", "2,avatars/shared.png"]).exits(0);
    world.run("clear 1").exits(0);
    world.run("legacy set avatars/{owner}.jpg").exits(0);
    let before = (world.store.keys(), world.run("history").json());

    world.run("reconcile --dry-run --report report").exits(3);
    let report = String::from_utf8(world.read("report")).unwrap();
    assert_eq!(report.lines().count(), 10, "{report}");
    for line in report.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        explain(world, line["key"].as_str().unwrap(), line["verdict"].as_str().unwrap()).exits(0);
    }

    explain(world, &live, "live").with(json!({ "owner": "42", "removable_at": null, "stored": true }));
    explain(world, &rewritten, "live").says("points at it");
    explain(world, &orphan, "orphan").says("next sweep");
    explain(world, "avatars/shared.png", "foreign").says("protected");
    explain(world, "avatars/9.jpg", "foreign").says("falls back to it");
    explain(world, &unknown_key("7"), "unknown").with(json!({ "stored": false, "events": [] }));
    explain(world, "invoices/1.pdf", "unknown").with(json!({ "stored": null })).says("outside the prefix");
    explain(world, "avatars/42/", "foreign").says("folder marker");
    let kept = explain(world, &retained, "retained").json();
    let [from, until] = [&kept["events"][3]["time"], &kept["removable_at"]]
        .map(|time| time.as_str().unwrap().parse::<blobtend::Time>().unwrap());
    assert_eq!(until - from, chrono::TimeDelta::days(7));
    assert_eq!((world.store.keys(), world.run("history").json()), before);
}

fn a_url_names_its_key_and_is_not_repeated(world: &World) {
    let (key, library) = (world.upload("Zoë"), world.library());
    let pointer = block_on(library.avatar(&"Zoë".parse().unwrap()).pointer()).unwrap();
    let link = block_on(library.link(&pointer)).unwrap().unwrap().url;
    let (escaped, stranger) = (key.replace('=', "%3D"), unknown_key("7"));

    for (url, key) in [
        (link, &key),
        (format!("{}/{key}", world.store.url()), &key),
        (format!("https://cdn.example/media/{escaped}?X-Amz-Signature=s3cret#top"), &key),
        (format!("{escaped}?sig=s3cret"), &key),
        (format!("https://me:s3cret@cdn.example/media/{stranger}?token=s3cret"), &stranger),
    ] {
        let reply = world.run(format!("explain '{url}'"));
        assert!(!reply.exits(0).with(json!({ "key": key })).stdout.contains("s3cret"));
    }
    for url in ["https://cdn.example/links/s3cret", "/links/s3cret", "s3://elsewhere/avatars/1?sig=s3cret"] {
        let reply = world.run(format!("explain '{url}'"));
        assert!(!format!("{}{}", reply.exits(2).stdout, reply.stderr).contains("s3cret"));
    }
}

fn a_key_is_followed_through_the_queue_and_back(world: &World) {
    let [key, _] = world.uploads_long_ago("42");
    world.store.s3().deny_delete(&key);
    world.run("sweep").exits(3);
    explain(world, &key, "deleted").says("AccessDenied").says("tried again");

    world.store.s3().allow_delete(&key);
    world.run("queue retry").exits(0);
    let run = world.run("sweep").exits(0).json()["id"].take();
    let removals = json!([{ "removed_by": run, "answer": "removed" }]);
    explain(world, &key, "removed").with(json!({ "removals": removals, "removable_at": null }));
    world.run_as_text(&format!("explain {key}")).says("Superseded").says(&format!("run {run} removed it"));

    world.store.put(&key, png(1));
    explain(world, &key, "held").says("in the store again");
}

fn unknown_orphans_are_held_as_a_run_would_hold_them(world: &World) {
    let [orphan, _] = world.uploads_long_ago("42");
    let [unknown, ..] = ["7"; 11].map(|owner| world.plant_unknown(owner));
    explain(world, &unknown, "orphan").says("holds it instead");
    world.run("reconcile --dry-run").exits(3);
    // It lists another folder, so it has no word on the prefix.
    world.run("legacy set users/{owner}.jpg").exits(0);
    world.run("legacy retire --dry-run").exits(0).with(json!({ "kind": "dry_retire" }));
    explain(world, &unknown, "held").says("--allow-unknown 11");

    world.run("claim --yes").exits(0);
    explain(world, &unknown, "held").says("not exclusive");
    world.stranger().upload("1");
    explain(world, &orphan, "orphan").says("until ownership is proved");
}

fn the_log_answers_alone_when_the_store_does_not(world: &World) {
    let [orphan, live] = world.uploads_long_ago("42");
    world.store.always(|_| true, Action::fail(403, "AccessDenied"));

    explain(world, &live, "live").with(json!({ "stored": null })).says("the log's word alone");
    explain(world, &orphan, "orphan").says("the log's word alone");
    explain(world, &unknown_key("7"), "unknown").says("only the store could say more");

    // Half a pair of keys: the store cannot even be opened, so nothing is sent anywhere.
    let loopback = ("AWS_METADATA_ENDPOINT".to_owned(), world.store.s3().endpoint());
    let options =
        world.store.s3().env().into_iter().filter(|(name, _)| !name.contains("SECRET")).chain([loopback]);
    let settings = Settings { store_options: Some(options.collect()), ..world.settings() };
    let found = block_on(async { Blobtend::open(settings).await?.explain(&live).await }).unwrap();
    assert_eq!((found.verdict, found.stored), (Verdict::Live, None));
    assert!(found.notes[0].contains("cannot use the store"), "{found:?}");
}

fn hidden_versions_are_not_called_removed(world: &World) {
    world.store.enable_versioning();
    let [key, _] = world.uploads_long_ago("42");
    world.run("sweep").exits(0);
    explain(world, &key, "hidden").says("old versions");

    world.run("sweep --remove-versions").exits(0);
    explain(world, &key, "removed").says("versions_removed");
}

#[test]
fn a_link_is_foreign_whatever_its_name() {
    let world = World::local();
    let (live, link) = (world.upload("42"), unknown_key("42"));
    std::os::unix::fs::symlink(world.path("objects").join(live), world.path("objects").join(&link)).unwrap();
    world.run(format!("explain {link} {NO_WINDOW}")).with(json!({ "verdict": "foreign" })).says("a link");
}
