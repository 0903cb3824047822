//! Cleanup on buckets that differ from the usual one in one way each.

use crate::bucket::Owners;
use crate::scan::{dry_run, remove_orphans, repeat};
use crate::{Bench, Bucket, Rig, Setup, Store, Target, listers};

pub async fn measure(bench: Bench<'_>, bucket: Bucket) {
    let (usual, latency) = (bucket.at_most(bench.setup.sized(100_000, 150)), bench.setup.latency_ms);
    for (name, bucket, latency_ms) in [
        ("The usual bucket", usual, latency),
        ("UUIDs", Bucket { owners: Owners::Uuids, ..usual }, latency),
        ("E-mail addresses", Bucket { owners: Owners::Emails, ..usual }, latency),
        ("One owner", Bucket { owners: Owners::One, ..usual }, latency),
        ("A tenth known", Bucket { known: 10, ..usual }, latency),
        ("A tenth known, the rest bunched", Bucket { known: 10, bunched: true, ..usual }, latency),
        ("None known", Bucket { known: 0, ..usual }, latency),
        ("No orphans", Bucket { replaced: 0, ..usual }, latency),
        ("90% orphans", Bucket { replaced: 90, ..usual }, latency),
        ("Few keys", usual.at_most(100), latency),
        ("A near store", usual, latency / 5),
        ("No latency", usual, 0),
    ] {
        let setup = Setup { latency_ms, ..bench.setup.clone() };
        let rig = Rig::filled(Bench { setup: &setup, ..bench }, bucket, Store::simulated()).await;
        rig.start();
        let name = |work| format!("{name}: {work}, {} keys, {latency_ms} ms", bucket.keys);
        let theirs = rig.has_baselines().then(|| listers::rclone(&rig.store, &bucket.sorted_keys()));
        let memory = [Target::Megabytes(200)];
        rig.record(&repeat(&rig, || dry_run(&rig)).named(name("dry run")), theirs.as_ref(), &memory);
        rig.record(&remove_orphans(&rig).named(name("whole job")), None, &memory);
    }
}
