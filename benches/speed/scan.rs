//! Dry runs and the whole job.

use std::cell::OnceCell;
use std::thread;

use blobtend_testkit::Minio;
use futures::executor::block_on;
use serde_json::json;

use crate::Target::{Faster, Lists, Megabytes, Within};
use crate::{Bench, Bucket, Figure, Rig, Store, listers};

const RECONCILE: &str = "reconcile --retention=0s --allow-short-retention";

/// They use no database, so both databases' rows share them.
pub struct Baselines {
    rclone: Figure,
    s5cmd: Figure,
    split_s5cmd: Figure,
    boto3: Figure,
}

impl Baselines {
    fn measure(rig: &Rig) -> Self {
        eprintln!("Running rclone, s5cmd and boto3");
        let (keys, live) = (rig.store.images(), rig.live_keys());
        let copies = [(); 3].map(|()| {
            let copy = Store::simulated();
            rig.bucket
                .batches()
                .for_each(|mut batch| block_on(copy.plant(batch.iter_mut().map(|it| &mut it.object))));
            copy.set_latency(rig.setup.latency_ms);
            copy
        });
        // The serial ones spend their minutes waiting, so they can share the cores.
        let [rclone, s5cmd, boto3] = thread::scope(|scope| {
            let rclone = scope.spawn(|| listers::rclone(&copies[0], &keys));
            let s5cmd = scope.spawn(|| listers::s5cmd(&copies[1], &keys));
            let boto3 = scope.spawn(|| listers::boto3(&copies[2], &live));
            [rclone, s5cmd, boto3].map(|thread| thread.join().unwrap())
        });
        drop(copies);
        Self { rclone, s5cmd, boto3, split_s5cmd: listers::split_s5cmd(&rig.store, &keys) }
    }
}

pub fn dry_runs(rig: &Rig, baselines: &OnceCell<Baselines>) {
    rig.start();
    let theirs = rig.has_baselines().then(|| baselines.get_or_init(|| Baselines::measure(rig)));
    let ours = repeat(rig, || dry_run(rig)).named(format!("Dry run, {} keys", rig.bucket.keys));
    rig.record(&ours, theirs.map(|it| &it.rclone), &[Faster(40.0), Lists(1.15), Megabytes(200)]);
    if let Some(theirs) = theirs {
        rig.record(&ours, Some(&theirs.split_s5cmd), &[Faster(5.0), Lists(1.15)]);
        rig.record(&ours, Some(&theirs.s5cmd), &[]);
    }
}

pub fn whole_job(rig: &Rig, baselines: &OnceCell<Baselines>) {
    let ours = remove_orphans(rig).named(format!("The whole job, {} orphans", rig.orphans()));
    rig.record(&ours, baselines.get().map(|it| &it.boto3), &[Faster(25.0), Megabytes(200)]);
}

pub fn remove_orphans(rig: &Rig) -> Figure {
    let (orphans, live) = (rig.orphans(), rig.live_keys());
    rig.store.set_latency(rig.setup.latency_ms);
    let figure = rig.run(&format!("{RECONCILE} --allow-unknown {orphans}"), json!({ "removed": orphans }));
    assert!(rig.store.images() == live, "blobtend left other keys than the live ones");
    figure
}

pub async fn on_minio(bench: Bench<'_>, bucket: Bucket) {
    let bucket = bucket.at_most(bench.setup.sized(50_000, 200));
    let (rig, keys) = (Rig::filled(bench, bucket, Store::Minio(Minio::create())).await, bucket.sorted_keys());
    rig.start();
    let ours = repeat(&rig, || dry_run(&rig)).named(format!("Dry run on MinIO, {} keys", bucket.keys));
    for lister in [listers::rclone, listers::s5cmd] {
        let theirs = rig.has_baselines().then(|| repeat(&rig, || lister(&rig.store, &keys)));
        rig.record(&ours, theirs.as_ref(), &[Within(1.1)]);
        if theirs.is_none() {
            break;
        }
    }
}

pub async fn on_directory(bench: Bench<'_>, bucket: Bucket) {
    let (bucket, folder) = (bucket.at_most(200_000), tempfile::tempdir().unwrap());
    let path = folder.path().to_owned();
    let rig = Rig::filled(bench, bucket, Store::Directory(folder)).await;
    let (keys, live) = (bucket.sorted_keys(), rig.live_keys());
    rig.start();
    let ours = repeat(&rig, || dry_run(&rig)).named(format!("Dry run on a directory, {} files", bucket.keys));
    let theirs = rig.has_baselines().then(|| repeat(&rig, || listers::find(&path, &keys, &live)));
    rig.record(&ours, theirs.as_ref(), &[Faster(1.5)]);
}

pub fn dry_run(rig: &Rig) -> Figure {
    let expected = json!({ "listed": rig.bucket.keys, "live": rig.live, "orphans": rig.orphans() });
    rig.run(&format!("{RECONCILE} --dry-run"), expected)
}

pub fn repeat(rig: &Rig, work: impl FnMut() -> Figure) -> Figure {
    std::iter::repeat_with(work).take(rig.setup.sized(3, 2)).collect()
}
