//! Moving files to the trash and back, beside `s5cmd mv`, which checks and records nothing.

use std::time::Duration;

use blobtend_testkit::{Acls, Op, Quirks};
use serde_json::json;

use crate::Target::{Faster, Megabytes};
use crate::{Bench, Bucket, Figure, Rig, Store, listers};

const REQUESTS: [Op; 8] =
    [Op::List, Op::Head, Op::Put, Op::Copy, Op::GetAcl, Op::GetOwnership, Op::Delete, Op::BulkDelete];

pub async fn measure(bench: Bench<'_>, bucket: Bucket) {
    let bucket = Bucket { known: 0, ..bucket.at_most(bench.setup.sized(50_000, 100)) };
    let (files, keys) = (bucket.keys, bucket.sorted_keys());
    let theirs = match bench.has_baselines() {
        true => Some(there_and_back_with_s5cmd(bench, bucket).await),
        false => None,
    };
    for (acls, kind) in [(Acls::Disabled, "without ACLs"), (Acls::Kept, "with ACLs")] {
        let rig = Rig::filled(bench, bucket, Store::simulated()).await;
        slow_down(bench, &rig.store, acls);

        let trash = rig.run(&format!("reconcile --allow-unknown {files}"), json!({ "trashed": files }));
        assert!(rig.store.images().is_empty(), "blobtend left files in their places");
        let run = rig.scratch.sql("SELECT max(id) FROM runs");
        let restore = rig.run(&format!("restore --run {}", run.trim()), json!({ "restored": files }));
        assert!(rig.store.images() == keys, "blobtend restored other files than it had moved");

        for (n, (figure, work)) in [(trash, "To the trash"), (restore, "Back")].into_iter().enumerate() {
            let ours = figure.named(format!("{work}, {files} files {kind}"));
            rig.record(&ours, theirs.as_ref().map(|both| &both[n]), &[Faster(1.0), Megabytes(200)]);
        }
    }
}

async fn there_and_back_with_s5cmd(bench: Bench<'_>, bucket: Bucket) -> [Figure; 2] {
    let store = Store::simulated();
    for mut batch in bucket.batches() {
        store.plant(batch.iter_mut().map(|it| &mut it.object)).await;
    }
    slow_down(bench, &store, Acls::Disabled);
    let there = listers::s5cmd_move(&store, "avatars", ".trash");
    assert!(store.images().is_empty(), "s5cmd left files in their places");
    let back = listers::s5cmd_move(&store, ".trash", "avatars");
    assert!(store.images() == bucket.sorted_keys(), "s5cmd moved other files back");
    [there, back]
}

fn slow_down(bench: Bench<'_>, store: &Store, acls: Acls) {
    let latency = REQUESTS.map(|request| (request, Duration::from_millis(bench.setup.sized(30, 1)))).into();
    store.s3().unwrap().set_quirks(Quirks { latency, acls, ..Quirks::default() });
}
