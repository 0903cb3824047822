//! Importing an application's pointer table, beside stock postgres-es with one command a row,
//! and backfilling its legacy objects.

use std::fmt::Write;
use std::time::Instant;

use blobtend_domain::{Check, Command, ImportRow, RowImage, Verification};
use blobtend_testkit::png;
use futures::StreamExt;
use serde_json::json;

use crate::bucket::Upload;
use crate::stock::Stock;
use crate::{Bench, Bucket, Figure, Rig, Store, Target};

pub async fn measure(bench: Bench<'_>, bucket: Bucket) {
    let rig = Rig::empty(bench, bucket, Store::simulated());
    let (rows, mut table) = (bucket.slots(), "owner,slot,key\n".to_owned());
    for mut batch in bucket.batches() {
        rig.store.plant(batch.iter_mut().map(|it| &mut it.object)).await;
        for Upload { owner, slot, object, .. } in batch.iter().filter(|it| it.n < rows) {
            writeln!(table, "{owner},{slot},{}", object.key).unwrap();
        }
    }
    std::fs::write(rig.scratch.file("table.csv"), table).unwrap();
    let mut stocks = Vec::new();
    if rig.has_postgres_baselines() {
        for &clients in rig.setup.sized(&[4, 16, 64][..], &[4]) {
            stocks.push(stock(&rig, clients).await);
        }
    }
    let best = stocks.iter().max_by(|one, other| one.median().total_cmp(&other.median()));
    rig.start();
    let import = |name: &str, flags: &str, count: &str| {
        rig.run(&format!("import table.csv{flags}"), json!({ count: rows }))
            .per(rows)
            .named(format!("{name}, {rows} rows"))
    };
    rig.record(&import("`import --dry-run`", " --dry-run", "imported"), None, &[]);
    rig.record(&import("`import`", "", "imported"), best, &[Target::Faster(10.0)]);
    rig.record(&import("The same import again", "", "unchanged"), None, &[]);
    let dry_run = rig.run("reconcile --dry-run", json!({ "live": rows }));
    rig.record(&dry_run.named(format!("First dry run after it, {} keys", bucket.keys)), None, &[]);
    backfill(bench, bucket);
}

fn backfill(bench: Bench<'_>, bucket: Bucket) {
    let (rig, owners) = (Rig::empty(bench, bucket, Store::simulated()), bench.setup.sized(10_000, 20));
    (0..owners).for_each(|n| rig.store.s3().unwrap().put(&format!("users/{n}/avatar.png"), png(n)));
    rig.run("legacy set users/{owner}/avatar.png", json!({ "legacy_slots": owners }));
    rig.start();
    let figure = rig.run(&format!("legacy backfill --limit {owners}"), json!({ "copied": owners }));
    rig.record(
        &figure.per(owners.into()).named(format!("`legacy backfill`, {owners} small images")),
        None,
        &[],
    );
}

/// It does not even list the store, and has few enough rows that its tables stay in memory.
async fn stock(rig: &Rig<'_>, clients: u32) -> Figure {
    let (stock, rows) = (Stock::new(clients).await, rig.bucket.slots().min(rig.setup.sized(20_000, 100)));
    let import = |n| {
        let (framework, Upload { owner, slot, object, .. }) = (stock.framework.clone(), rig.bucket.upload(n));
        let image = RowImage::Seen(Verification { check: Check::Listing, content: None, ..object });
        let command = Command::Import { rows: vec![ImportRow { slot, image }], seen_at: chrono::Utc::now() };
        tokio::spawn(async move { framework.execute(owner.as_str(), command).await.unwrap() })
    };
    let started = Instant::now();
    let imports = futures::stream::iter(0..rows).map(import).buffer_unordered(clients as usize);
    imports.for_each(|done| async { done.unwrap() }).await;
    let figure = Figure::since(started).per(rows);
    assert_eq!(stock.count("pointers").await, rows);
    stock.pool.close().await;
    figure.named(format!("Stock postgres-es at its best, {clients} clients"))
}
