use std::fmt::Write;
use std::sync::Arc;

use blobtend_domain::{Avatar, Check, Command, Event, Facts, ImportRow, ObjectKey, RowImage, Verification};
use blobtend_testkit::Postgres;
use cqrs_es::{EventEnvelope, View, persist::GenericQuery};
use futures::StreamExt;
use postgres_es::{PostgresViewRepository, postgres_cqrs};
use serde::{Deserialize, Serialize};
use sqlx::{Executor, postgres::PgPoolOptions};

use crate::{Bucket, Rig};

/// Few enough that its tables stay in memory, which favours the baseline.
const STOCK_ROWS: u64 = 20_000;

const STOCK_TABLES: &str = "
    CREATE TABLE events (
        aggregate_type text, aggregate_id text, sequence bigint, event_type text, event_version text,
        payload json, metadata json, PRIMARY KEY (aggregate_type, aggregate_id, sequence));
    CREATE TABLE pointers (view_id text PRIMARY KEY, version bigint, payload json)";

pub async fn measure(rig: &Rig, bucket: &Bucket) {
    let (rows, mut table) = (bucket.slots(), "owner,slot,key\n".to_owned());
    for (n, (owner, slot, object)) in bucket.plant(&rig.s3).flatten() {
        if n < rows {
            writeln!(table, "{owner},{slot},{}", object.key).unwrap();
        }
    }
    std::fs::write(rig.folder.path().join("table.csv"), table).unwrap();
    println!("{} keys, {rows} rows", bucket.keys);
    rig.start();
    rig.time("import --dry-run", rows, rig.run("import table.csv --dry-run", &[("imported", rows)])).await;
    rig.time("import", rows, rig.run("import table.csv", &[("imported", rows)])).await;
    rig.time("import again", rows, rig.run("import table.csv", &[("unchanged", rows)])).await;
    rig.time("first dry run", bucket.keys, rig.run("reconcile --dry-run", &[("live", rows)])).await;
    for clients in [4, 16, 64].into_iter().filter(|_| !rig.setup.no_baseline) {
        stock(rig, bucket, clients).await;
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Pointer(Option<ObjectKey>);

impl View<Avatar> for Pointer {
    fn update(&mut self, envelope: &EventEnvelope<Avatar>) {
        if let Event::Selected { key, .. } = &envelope.payload {
            self.0 = Some(key.clone());
        }
    }
}

/// The same aggregate and events, with one view. It does not even list the store.
async fn stock(rig: &Rig, bucket: &Bucket, clients: u32) {
    let (postgres, rows) = (Postgres::create(), STOCK_ROWS.min(bucket.slots()));
    let pool =
        PgPoolOptions::new().min_connections(clients).max_connections(clients).test_before_acquire(false);
    let pool = pool.connect(&postgres.url()).await.unwrap();
    pool.execute(STOCK_TABLES).await.unwrap();
    let view =
        GenericQuery::new(Arc::new(PostgresViewRepository::<Pointer, Avatar>::new("pointers", pool.clone())));
    let framework = Arc::new(postgres_cqrs(pool.clone(), vec![Box::new(view)], Facts::default()));

    let import = |n| {
        let (framework, (owner, slot, object)) = (framework.clone(), bucket.upload(n));
        let image = RowImage::Seen(Verification { check: Check::Listing, content: None, ..object });
        let command = Command::Import { rows: vec![ImportRow { slot, image }] };
        tokio::spawn(async move { framework.execute(owner.as_str(), command).await.unwrap() })
    };
    let work = async {
        let imports = futures::stream::iter(0..rows).map(import).buffer_unordered(clients as usize);
        imports.for_each(|done| async { done.unwrap() }).await;
        None
    };
    rig.time(&format!("stock, {clients} clients"), rows, work).await;
    let pointers: i64 = sqlx::query_scalar("SELECT count(*) FROM pointers").fetch_one(&pool).await.unwrap();
    assert_eq!(pointers as u64, rows);
    pool.close().await;
}
