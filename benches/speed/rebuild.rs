//! Rebuilding the projections, beside the time that it takes to read the log out.

use std::time::{Duration, Instant};

use blobtend_projections::Database;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::{Bucket, Figure, Rig, Target};

pub async fn alone(rig: &Rig<'_>) {
    measure(rig, false).await;
}

/// The writer's uploads are not in the store, so no scan can follow this.
pub async fn beside_a_writer(rig: &Rig<'_>) {
    measure(rig, true).await;
}

async fn measure(rig: &Rig<'_>, has_writer: bool) {
    let blobtend = rig.open().await;
    let (database, mut uploads) = (blobtend.raw_database(), rig.bucket.keys);
    rig.start();
    for (state, is_emptied) in [("sound", false), ("emptied", true)] {
        let (events, totals) = (database.head().await.unwrap().position, database.totals().await.unwrap());
        // An erased slot keeps its row, so there may be more of these than live images.
        let pointers: u64 = rig.scratch.sql("SELECT count(*) FROM pointers").trim().parse().unwrap();
        if is_emptied {
            rig.scratch.sql("DELETE FROM pointers; DELETE FROM objects; DELETE FROM totals");
            rig.settle();
        }
        let expected = match (is_emptied, has_writer) {
            (false, _) => json!({ "corrected": 0 }),
            (true, false) => json!({ "events": events, "pointers": pointers, "totals": 1 }),
            (true, true) => json!({ "totals": 1 }),
        };
        let (name, before) = (format!("`rebuild`, {state}, {events} events"), uploads);
        if has_writer {
            let (stop, slowest) = (CancellationToken::new(), "Its writer's slowest command");
            let writer = tokio::spawn(write(database.clone(), rig.bucket, uploads, stop.clone()));
            rig.record(&rig.run("rebuild", expected).named(format!("{name}, beside a writer")), None, &[]);
            stop.cancel();
            let pause;
            (uploads, pause) = writer.await.unwrap();
            rig.record(&Figure::seconds(pause.as_secs_f64()).named(slowest), None, &[]);
        } else {
            let theirs = rig.read_events_out(events);
            rig.record(&rig.run("rebuild", expected).named(name), theirs.as_ref(), &[Target::Within(15.0)]);
        }
        let after = database.totals().await.unwrap();
        assert_eq!((after.live, after.unselected), (totals.live, totals.unselected + uploads - before));
        assert_eq!(database.inconsistent_keys(1).await.unwrap(), []);
    }
    blobtend.close().await;
    rig.settle();
}

/// Replaces an image every 10 ms. Returns the next upload's number, and the longest that one took.
async fn write(database: Database, bucket: Bucket, mut n: u64, stop: CancellationToken) -> (u64, Duration) {
    let mut longest = Duration::ZERO;
    while !stop.is_cancelled() {
        let (request, started) = (bucket.upload(n).request(), Instant::now());
        assert_eq!(database.execute_one(request).await.unwrap().refusal, None);
        (n, longest) = (n + 1, longest.max(started.elapsed()));
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    (n, longest)
}
