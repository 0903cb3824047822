//! Ownership when the store or the database misbehaves.
#![cfg(test)]

use std::path::Path;

use blobtend_projections::{Database, DatabaseLocation};
use blobtend_reconciler::{Control, Reconciler};
use blobtend_storage::{Place, Store};
use blobtend_testkit::{Action, S3};

async fn reconciler(database: &Path, s3: &S3, prefix: &str) -> Reconciler {
    let place = Place { store: s3.url().parse().unwrap(), prefix: prefix.parse().unwrap() };
    Reconciler {
        database: Database::open(&DatabaseLocation::Sqlite(database.into())).await.unwrap(),
        store: Store::open(place, &s3.env().into_iter().collect()).unwrap(),
        actor: Default::default(),
        retention: Default::default(),
    }
}

#[tokio::test]
async fn a_listing_that_hides_the_marks_proves_nothing() {
    let (folder, s3) = (tempfile::tempdir().unwrap(), S3::start());
    let reconciler = reconciler(&folder.path().join("events.db"), &s3, "avatars").await;
    reconciler.claim(true).await.unwrap();
    s3.put("avatars/.blobtend/marks/another", "");
    s3.intercept(|request| match request.prefix() {
        "avatars/.blobtend/" => {
            Action::Answer("<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>".into())
        }
        _ => Action::Pass,
    });
    let stopped = reconciler.sweep(&Control::default()).await.unwrap_err();
    assert!(stopped.to_string().contains("does not list"), "{stopped}");
}
