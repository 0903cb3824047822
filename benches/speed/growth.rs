//! What changes when the bucket grows tenfold.

use crate::scan::{dry_run, remove_orphans};
use crate::{Bench, Bucket, Rig, Store, Target, flat};

pub async fn measure(bench: Bench<'_>, bucket: Bucket) {
    let small = Rig::filled(bench, bucket.at_most(bucket.keys / 10), Store::simulated()).await;
    small.start();
    let name = format!("The same, {} keys", small.bucket.keys);
    let before = [dry_run(&small), remove_orphans(&small)].map(|figure| figure.named(&name));
    drop(small);

    let large = Rig::filled(bench, bucket, Store::simulated()).await;
    large.start();
    let target = [Target::Memory(1.25)];
    bench.record(&dry_run(&large).named(format!("Dry run, {bucket}")), Some(&before[0]), &target);
    flat::measure(&large).await;
    bench.record(
        &remove_orphans(&large).named(format!("The whole job, {bucket}")),
        Some(&before[1]),
        &target,
    );
}
