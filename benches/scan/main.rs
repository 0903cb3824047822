//! Times the release binary's scan beside one serial listing: `cargo bench --bench scan -- --help`.
//!
//! The store is the in-memory S3 server, which delays its answers as a remote store might. Every
//! row checks its answer. PostgreSQL needs `.ci/services start`, and memory needs GNU time.
#![allow(clippy::unwrap_used, reason = "a benchmark that cannot run should stop at once")]

mod bucket;

use std::collections::HashMap;
use std::process::Command;
use std::time::{Duration, Instant};

use blobtend::{Place, Prefix, Settings};
use blobtend_storage::Store;
use blobtend_testkit::{Op, Postgres, Quirks, S3};
use bucket::Bucket;
use clap::Parser;
use futures::TryStreamExt;
use serde_json::Value;

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    bucket: Bucket,
    /// The delay of each LIST; a bulk delete takes three times as long
    #[arg(long, default_value_t = 100)]
    latency_ms: u64,
    /// Use PostgreSQL instead of SQLite
    #[arg(long)]
    postgres: bool,
    /// Leave out the serial listing, which takes most of the time
    #[arg(long)]
    no_baseline: bool,
    /// Before measuring, print the environment and wait for Enter, to allow profiling by hand
    #[arg(long)]
    pause: bool,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() {
    let Options { bucket, latency_ms, postgres, no_baseline, pause, .. } = Options::parse();
    let (s3, folder, postgres) = (S3::start(), tempfile::tempdir().unwrap(), postgres.then(Postgres::create));
    let database = postgres
        .as_ref()
        .map_or_else(|| folder.path().join("events.db").display().to_string(), Postgres::url);
    let settings = Settings {
        database: database.parse().unwrap(),
        store: Some(s3.url().parse().unwrap()),
        store_options: Some(s3.env().into_iter().collect()),
        ..Settings::default()
    };
    let started = Instant::now();
    let orphans = bucket.fill(&s3, settings).await;
    println!("{} keys, {orphans} orphans; set up in {:.0?}", bucket.keys, started.elapsed());

    let latency = Duration::from_millis(latency_ms);
    s3.set_quirks(Quirks {
        latency: HashMap::from([(Op::List, latency), (Op::BulkDelete, 3 * latency)]),
        ..Quirks::default()
    });
    let mut env = s3.env();
    env.push(("BLOBTEND_DATABASE".into(), database));
    if pause {
        env.iter().for_each(|(name, value)| println!("export {name}={value}"));
        std::io::stdin().lines().next();
    }

    println!("{:<16} {:>9} {:>7} {:>8}", "", "seconds", "LISTs", "peak MB");
    if !no_baseline {
        row(&s3, "serial listing", list_serially(&s3, bucket.keys)).await;
    }
    for _ in 0..3 {
        let dry_run = || reconcile(&env, &["--dry-run"], &[("listed", bucket.keys), ("orphans", orphans)]);
        row(&s3, "dry run", async { dry_run() }).await;
    }
    let whole_job = || reconcile(&env, &["--allow-unknown", &orphans.to_string()], &[("removed", orphans)]);
    row(&s3, "whole job", async { whole_job() }).await;
    assert_eq!(
        s3.keys().iter().filter(|key| !key.contains(".blobtend")).count() as u64,
        bucket.keys - orphans
    );
}

/// `work` gives its peak memory in kilobytes, if it has one of its own.
async fn row(s3: &S3, name: &str, work: impl Future<Output = Option<u64>>) {
    s3.reset_counts();
    let started = Instant::now();
    let peak = work.await.map_or_else(String::new, |kilobytes| (kilobytes / 1000).to_string());
    println!("{name:<16} {:>9.2} {:>7} {peak:>8}", started.elapsed().as_secs_f64(), s3.count(Op::List));
}

async fn list_serially(s3: &S3, expected: u64) -> Option<u64> {
    let place = Place { store: s3.url().parse().unwrap(), prefix: Prefix::default() };
    let store = Store::open(place, &s3.env().into_iter().collect()).unwrap();
    let count = |listed, page: Vec<_>| async move { Ok(listed + page.len() as u64) };
    assert!(store.list("avatars/").try_fold(0, count).await.unwrap() >= expected);
    None
}

fn reconcile(env: &[(String, String)], args: &[&str], expected: &[(&str, u64)]) -> Option<u64> {
    let output = Command::new("/usr/bin/time")
        .args(["--format=%M", env!("CARGO_BIN_EXE_blobtend"), "reconcile", "--json"])
        .args(["--retention=0s", "--allow-short-retention"])
        .args(args)
        .env_clear()
        .envs(env.iter().cloned())
        .output()
        .unwrap();
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    for (count, value) in expected {
        assert_eq!(run[count], *value, "{count} in {run}");
    }
    String::from_utf8_lossy(&output.stderr).lines().last()?.parse().ok()
}
