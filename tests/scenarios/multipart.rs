//! Multipart uploads that another program abandoned.

use blobtend_testkit::{Action, Minio, Op};
use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::world::{Backend, Engine, NO_WINDOW, Store, World};

on_s3!(
    an_old_upload_is_aborted_and_a_fresh_one_is_left,
    nothing_is_aborted_without_ownership,
    a_missing_permission_is_reported_and_stops_nothing,
);

fn abandon(world: &World, key: &str) {
    world.store.s3().start_multipart(key, Utc::now() - TimeDelta::days(8));
}

fn an_old_upload_is_aborted_and_a_fresh_one_is_left(world: &World) {
    let (s3, live) = (world.store.s3(), world.upload("42"));
    [live.as_str(), "avatars/video.mp4", "avatars2/video.mp4"]
        .into_iter()
        .for_each(|key| abandon(world, key));
    s3.start_multipart("avatars/fresh.mp4", Utc::now() - TimeDelta::days(6));

    world.run("sweep").exits(0);
    world.run("reconcile --dry-run").exits(0).with(json!({ "abandoned_uploads": 2, "aborted_uploads": 0 }));
    assert_eq!(s3.multipart_keys().len(), 4);
    world.run_as_text("reconcile").exits(0).says("2  abandoned multipart uploads; 2 aborted");

    assert_eq!(s3.multipart_keys(), ["avatars/fresh.mp4", "avatars2/video.mp4"]);
    world.serves("42", &live);
}

fn nothing_is_aborted_without_ownership(world: &World) {
    world.upload("42");
    abandon(world, "avatars/video.mp4");
    world.stranger().run("reconcile").exits(5);
    let gate = world.store.hold_answer(|request| request.op == Op::ListUploads);
    let reconcile = world.start("reconcile").until_held_at(&gate);

    world.stranger().upload("7");

    reconcile.release(&gate).exits(5);
    assert_eq!(world.store.s3().multipart_keys(), ["avatars/video.mp4"]);
}

fn a_missing_permission_is_reported_and_stops_nothing(world: &World) {
    abandon(world, "avatars/video.mp4");
    for denied in [Op::ListUploads, Op::AbortUpload] {
        let [_, _] = world.uploads_long_ago(&format!("{denied:?}"));
        world.store.always(move |request| request.op == denied, Action::fail(403, "AccessDenied"));
        let reconcile = world.run("reconcile");
        reconcile
            .exits(0)
            .with(json!({ "removed": 1, "aborted_uploads": 0 }))
            .says("s3:AbortMultipartUpload");
    }
}

#[test]
fn a_store_without_the_api_is_no_problem() {
    let world = World::new(Engine::Sqlite, Backend::Plain);
    world.run("reconcile").exits(0).with(json!({ "needs": [], "abandoned_uploads": 0 }));
}

#[test]
#[ignore = "needs MinIO"]
fn minio_shows_uploads_only_without_a_prefix_and_other_buckets_do_not_count() {
    let (world, other) = (World::new(Engine::Sqlite, Backend::Minio), Minio::create());
    let Store::Minio(minio) = &*world.store else { unreachable!() };
    let keys = ["avatars/42/video.mp4", "avatars/42/video.mp4", "elsewhere/video.mp4"];
    keys.iter().for_each(|key| minio.start_multipart(key));
    other.start_multipart("avatars/43/video.mp4");
    world.run("reconcile").exits(0).with(json!({ "abandoned_uploads": 0 }));

    let aborted = json!({ "abandoned_uploads": 2, "aborted_uploads": 2, "needs": [] });
    world.run(format!("reconcile {NO_WINDOW}")).exits(0).with(aborted);

    assert_eq!(keys.map(|key| minio.count_multiparts(key)), [0, 0, 1]);
    assert_eq!(other.count_multiparts("avatars/43/video.mp4"), 1);
}
