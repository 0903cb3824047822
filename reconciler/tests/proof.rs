//! Ownership when the store or the database misbehaves.
#![cfg(test)]

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use blobtend_domain::{Check, Command, ImportRow, RowImage, Verification};
use blobtend_projections::{Database, DatabaseLocation, Request};
use blobtend_reconciler::{
    Control, Error, Outcome, ReconcileOptions, Reconciler, Unproved, reconcile, sweep,
};
use blobtend_storage::{Place, Store};
use blobtend_testkit::{Action, Gate, S3};

async fn reconciler(database: &Path, s3: &S3, prefix: &str) -> Reconciler {
    let place = Place { store: s3.url().parse().unwrap(), prefix: prefix.parse().unwrap() };
    Reconciler {
        database: Database::open(&DatabaseLocation::Sqlite(database.into())).await.unwrap(),
        store: Store::open(place, &s3.env().into_iter().collect()).unwrap(),
        actor: Default::default(),
        on_behalf_of: None,
        retention: Default::default(),
        removal: Default::default(),
        delivers_backlog: false,
    }
}

async fn claim(reconciler: &Reconciler) -> Result<(), Error> {
    blobtend_reconciler::claim(reconciler, true, &Default::default()).await
}

#[tokio::test]
async fn a_listing_that_hides_the_marks_proves_nothing() {
    let (folder, s3) = (tempfile::tempdir().unwrap(), S3::start());
    let reconciler = reconciler(&folder.path().join("events.db"), &s3, "avatars").await;
    reconciler.ownership().leave_mark().await.unwrap();
    s3.put("avatars/.blobtend/marks/another", "");
    s3.intercept(|request| match request.prefix() {
        "avatars/.blobtend/" => {
            Action::Answer("<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>".into())
        }
        _ => Action::Pass,
    });
    let stopped = sweep(&reconciler, &Control::default()).await.unwrap_err();
    assert!(stopped.to_string().contains("does not list"), "{stopped}");
}

#[tokio::test]
async fn a_copy_whose_move_fails_has_not_claimed_the_originals_prefix() {
    let (folder, s3) = (tempfile::tempdir().unwrap(), S3::start());
    let [original, copy] = ["original.db", "copy.db"].map(|name| folder.path().join(name));
    claim(&reconciler(&original, &s3, "avatars").await).await.unwrap();
    let sql = async |path: &Path, script: &str| {
        let pool = sqlx::SqlitePool::connect(path.to_str().unwrap()).await.unwrap();
        sqlx::raw_sql(script).execute(&pool).await.unwrap();
    };
    sql(&original, &format!("VACUUM INTO '{}'", copy.display())).await;
    sql(&copy, "CREATE TRIGGER fail BEFORE UPDATE ON settings BEGIN SELECT RAISE(ABORT, 'full'); END").await;

    claim(&reconciler(&copy, &s3, "staging").await).await.unwrap_err();
    let ownership = reconciler(&copy, &s3, "avatars").await.ownership().check().await.unwrap();
    assert!(matches!(ownership, Err(Unproved::Unclaimed(_))), "{ownership:?}");
}

#[tokio::test]
async fn another_store_of_the_same_name_is_refused_until_it_is_claimed() {
    let (folder, right, wrong) = (tempfile::tempdir().unwrap(), S3::start(), S3::start());
    let database = folder.path().join("events.db");
    sweep(&reconciler(&database, &right, "avatars").await, &Control::default()).await.unwrap();

    let astray = reconciler(&database, &wrong, "avatars").await;
    astray.ownership().leave_mark().await.unwrap();
    let stopped = sweep(&astray, &Control::default()).await.unwrap_err();
    assert!(matches!(stopped.cause, Error::Unproved(Unproved::Unsealed(_))), "{stopped}");

    claim(&astray).await.unwrap();
    assert_eq!(sweep(&astray, &Control::default()).await.unwrap().outcome, Outcome::Done);
}

#[tokio::test]
async fn a_process_that_missed_a_move_writes_no_more() {
    let (folder, s3) = (tempfile::tempdir().unwrap(), S3::start());
    let database = folder.path().join("events.db");
    let old = reconciler(&database, &s3, "avatars").await;
    claim(&old).await.unwrap();
    claim(&reconciler(&database, &s3, "moved").await).await.unwrap();
    assert!(matches!(old.ownership().leave_mark().await, Err(Error::Unproved(Unproved::Moved(_)))));
}

#[tokio::test]
async fn a_mark_that_appears_during_the_listing_stops_the_run_before_it_deletes() {
    let (folder, s3, gate) = (tempfile::tempdir().unwrap(), S3::start(), Gate::new());
    let reconciler = reconciler(&folder.path().join("events.db"), &s3, "avatars").await;
    claim(&reconciler).await.unwrap();
    let long_ago = chrono::Utc::now() - chrono::TimeDelta::days(30);
    s3.put_at("avatars/42/0123456789abcdef0123456789abcdef.png", "image", long_ago);
    let held = gate.clone();
    s3.intercept(move |request| match request.prefix() {
        "avatars/" => Action::HoldAfter(held.clone()),
        _ => Action::Pass,
    });

    let intrude = async {
        gate.arrival(std::time::Duration::from_secs(60)).await;
        s3.put("avatars/.blobtend/marks/another", "");
        gate.open();
    };
    let control = Control::default();
    let (run, ()) = tokio::join!(reconcile(&reconciler, ReconcileOptions::default(), &control), intrude);
    assert!(matches!(run.unwrap_err().cause, Error::Unproved(Unproved::UnknownMark { .. })));
    assert_eq!(reconciler.database.head().await.unwrap().position, 0);
}

#[tokio::test]
async fn a_key_that_another_owner_takes_during_the_second_proof_is_no_drift() {
    const KEY: &str = "avatars/bob/0123456789abcdef0123456789abcdef.png";
    let (folder, s3, gate) = (tempfile::tempdir().unwrap(), S3::start(), Gate::new());
    let reconciler = reconciler(&folder.path().join("events.db"), &s3, "avatars").await;
    claim(&reconciler).await.unwrap();
    s3.put_at(KEY, "image", chrono::Utc::now() - chrono::TimeDelta::days(30));
    let (held, proofs) = (gate.clone(), AtomicUsize::new(0));
    s3.intercept(move |request| match request.prefix() {
        "avatars/.blobtend/" if proofs.fetch_add(1, Ordering::Relaxed) == 1 => {
            Action::HoldAfter(held.clone())
        }
        _ => Action::Pass,
    });

    let import = async {
        gate.arrival(std::time::Duration::from_secs(60)).await;
        let key = KEY.parse().unwrap();
        let object = Verification { key, size: 5, etag: None, check: Check::Listing, content: None };
        let rows = vec![ImportRow { slot: Default::default(), image: RowImage::Seen(object) }];
        let (owner, command) =
            ("ann".parse().unwrap(), Command::Import { rows, seen_at: chrono::Utc::now() });
        let request = Request { owner, command, metadata: Default::default(), once: None };
        reconciler.database.execute_one(request).await.unwrap();
        gate.open();
    };
    let control = Control::default();
    let (run, ()) = tokio::join!(reconcile(&reconciler, ReconcileOptions::default(), &control), import);
    let counts = run.unwrap().counts;
    assert_eq!((counts.retained, counts.removed, counts.drifted), (1, 0, 0));
}
