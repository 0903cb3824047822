//! Times the release binary beside the alternatives, and prints a table: `cargo bench --bench speed`.
//!
//! Unless a row says otherwise, the store is the in-memory S3 server, which delays its answers as a
//! remote store might. Every row checks its answer. It needs `.ci/services install` and `start`.
#![allow(clippy::unwrap_used, reason = "a benchmark that cannot run should stop at once")]

mod audit;
mod bucket;
mod commands;
mod figure;
mod flat;
mod growth;
mod http;
mod import;
mod listers;
mod photo;
mod rebuild;
mod rig;
mod scan;
mod service;
mod stock;
mod store;
mod table;
mod trash;
mod varied;

use std::cell::OnceCell;

use bucket::Bucket;
use clap::{Parser, ValueEnum};
use figure::Figure;
use rig::{Bench, Engine, Rig, Setup};
use store::Store;
use table::{Table, Target};

/// An import's rate hardly depends on its size, and a million rows take minutes.
const IMPORTED_IN_ALL: u64 = 200_000;

#[derive(Parser)]
struct Options {
    #[arg(value_enum, default_value_t = Job::All)]
    job: Job,
    #[command(flatten)]
    bucket: Bucket,
    #[command(flatten)]
    setup: Setup,
    /// Use PostgreSQL. Without this or --sqlite, `all` uses both and any other job SQLite
    #[arg(long)]
    postgres: bool,
    /// Use SQLite
    #[arg(long)]
    sqlite: bool,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Job {
    /// Every job but `growth`, with one audit, no rebuild beside a writer, and a smaller import
    All,
    /// Dry runs and the whole job, beside rclone, s5cmd and a boto3 script
    Scan,
    /// The same on other owners, shares of orphans, sizes and latencies, at most 100,000 keys each
    Varied,
    /// The memory of cleanup at --keys beside a tenth of that, and `flat`
    Growth,
    /// Dry runs on MinIO with at most 50,000 keys, beside rclone and s5cmd
    Minio,
    /// Dry runs on a directory of at most 200,000 files, beside find, sort and comm
    Directory,
    /// Commands and console pages that should take no longer at --keys than at 10,000 objects
    Flat,
    /// An import, beside stock postgres-es with one command a row, and a backfill
    Import,
    /// Moving at most 50,000 files to the trash and back, beside s5cmd
    Trash,
    /// Start-up, and a 12-megapixel photo through the library, the CLI and HTTP
    Photo,
    /// Commands from concurrent clients, beside stock postgres-es
    Commands,
    /// Reads and uploads over HTTP, beside pgbench
    Http,
    /// Rebuilds of sound and of emptied projections, beside reading the events out
    Rebuild,
    /// Verifying and exporting the log, beside reading the events out
    Audit,
}

#[tokio::main]
async fn main() {
    let Options { job, bucket, setup, postgres, sqlite, .. } = Options::parse();
    let engines: &[_] = match (postgres, sqlite) {
        (true, false) => &[Engine::Postgres],
        (false, true) => &[Engine::Sqlite],
        (false, false) if job != Job::All => &[Engine::Sqlite],
        _ => &[Engine::Postgres, Engine::Sqlite],
    };
    let (table, baselines) = (Table::new(!setup.quick && !cfg!(debug_assertions)), OnceCell::new());
    for &engine in engines {
        let bench = Bench { setup: &setup, table: &table, engine };
        let filled = || Rig::filled(bench, bucket, Store::simulated());
        match job {
            Job::All => {
                on_one_bucket(&filled().await, &baselines).await;
                import::measure(bench, bucket.at_most(IMPORTED_IN_ALL)).await;
                trash::measure(bench, bucket).await;
                commands::measure(bench).await;
                photo::measure(bench, bucket).await;
                // These measure the store, so one database is enough.
                if engine == engines[0] {
                    varied::measure(bench, bucket).await;
                    scan::on_minio(bench, bucket).await;
                    scan::on_directory(bench, bucket).await;
                }
            }
            Job::Scan => {
                let rig = filled().await;
                scan::dry_runs(&rig, &baselines);
                scan::whole_job(&rig, &baselines);
            }
            Job::Varied => varied::measure(bench, bucket).await,
            Job::Growth => growth::measure(bench, bucket).await,
            Job::Photo => photo::measure(bench, bucket).await,
            Job::Minio => scan::on_minio(bench, bucket).await,
            Job::Directory => scan::on_directory(bench, bucket).await,
            Job::Flat => flat::measure(&filled().await).await,
            Job::Import => import::measure(bench, bucket).await,
            Job::Trash => trash::measure(bench, bucket).await,
            Job::Commands => commands::measure(bench).await,
            Job::Http => {
                let rig = filled().await;
                http::reads(&rig).await;
                http::uploads(&rig).await;
            }
            Job::Rebuild => {
                let rig = filled().await;
                rebuild::alone(&rig).await;
                rebuild::beside_a_writer(&rig).await;
            }
            Job::Audit => audit::measure(&filled().await, setup.sized(3, 1)).await,
        }
    }
    println!("\n{bucket}; {} ms a simulated LIST.\n", setup.latency_ms);
    table.print();
}

/// Filling is slow, so these share it. Those before the whole job leave the images as they found them.
async fn on_one_bucket(rig: &Rig<'_>, baselines: &OnceCell<scan::Baselines>) {
    scan::dry_runs(rig, baselines);
    flat::measure(rig).await;
    audit::measure(rig, 1).await;
    rebuild::alone(rig).await;
    http::reads(rig).await;
    scan::whole_job(rig, baselines);
    http::uploads(rig).await;
}
