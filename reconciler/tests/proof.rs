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
        removal: Default::default(),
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

#[tokio::test]
async fn a_copy_whose_move_fails_has_not_claimed_the_originals_prefix() {
    let (folder, s3) = (tempfile::tempdir().unwrap(), S3::start());
    let [original, copy] = ["original.db", "copy.db"].map(|name| folder.path().join(name));
    reconciler(&original, &s3, "avatars").await.claim(true).await.unwrap();
    let sql = async |path: &Path, script: &str| {
        let pool = sqlx::SqlitePool::connect(path.to_str().unwrap()).await.unwrap();
        sqlx::raw_sql(script).execute(&pool).await.unwrap();
    };
    sql(&original, &format!("VACUUM INTO '{}'", copy.display())).await;
    sql(&copy, "CREATE TRIGGER fail BEFORE UPDATE ON settings BEGIN SELECT RAISE(ABORT, 'full'); END").await;

    reconciler(&copy, &s3, "staging").await.claim(true).await.unwrap_err();
    let ownership = reconciler(&copy, &s3, "avatars").await.check_ownership().await.unwrap();
    assert!(matches!(ownership, Err(blobtend_reconciler::Unproved::Unclaimed(_))), "{ownership:?}");
}
