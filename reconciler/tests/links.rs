//! A link gives a file a second name, which the log does not know.
#![cfg(test)]
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;

use blobtend_domain::{Check, Command, Expected, Verification};
use blobtend_projections::{Database, DatabaseLocation, Request};
use blobtend_reconciler::{Control, Counts, ReconcileOptions, Reconciler, claim, reconcile};
use blobtend_storage::{Place, Store, StoreLocation};

const SELECTED: &str = "avatars/ann/0123456789abcdef0123456789abcdef.png";

/// Moves `from` to `to`, leaves a link in its place, and reconciles.
async fn reconcile_after_moving(from: &str, to: &str) -> Counts {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let place = Place { store: StoreLocation::Directory(root.into()), prefix: Default::default() };
    let reconciler = Reconciler {
        database: Database::open(&DatabaseLocation::Sqlite(root.join("events.db"))).await.unwrap(),
        store: Store::open(place, &Default::default()).unwrap(),
        actor: Default::default(),
        on_behalf_of: None,
        retention: "0s".parse().unwrap(),
        removal: Default::default(),
        delivers_backlog: false,
    };
    claim(&reconciler, true, &Default::default()).await.unwrap();
    let key = SELECTED.parse().unwrap();
    reconciler.store.put(&key, "image".into(), "image/png").await.unwrap();
    let object = Verification { key, size: 5, etag: None, check: Check::Head, content: None };
    let command = Command::Upload { object, slot: Default::default(), expected: Expected::Any, erasures: 0 };
    let request =
        Request { owner: "ann".parse().unwrap(), command, metadata: Default::default(), once: None };
    reconciler.database.execute_one(request).await.unwrap();
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(3_600);
    fs::File::open(root.join(SELECTED)).unwrap().set_modified(long_ago).unwrap();

    fs::rename(root.join(from), root.join(to)).unwrap();
    symlink(root.join(to), root.join(from)).unwrap();
    let options = ReconcileOptions { allow_unknown: Some(9), ..ReconcileOptions::default() };
    let run = reconcile(&reconciler, options, &Control::default()).await.unwrap();
    assert_eq!(fs::read(root.join(SELECTED)).unwrap(), b"image");
    run.counts
}

#[tokio::test]
async fn a_file_that_a_pointer_reaches_through_a_link_is_kept() {
    // Its name is the same in another folder.
    assert_eq!(reconcile_after_moving("avatars/ann", "avatars/anna").await.derived, 1);
    assert_eq!(reconcile_after_moving(SELECTED, &SELECTED.replace("0123", "ffff")).await.held, 1);
}
