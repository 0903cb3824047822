//! A removal that names an ETag spares an object that has another, where the store honours that.

use blobtend_storage::Removal::{self, Absent, Changed, Failed, Removed};
use blobtend_storage::{Store, Target};
use blobtend_testkit::{Action, Azurite, Conditions, Gcs, Minio, Op, Quirks, S3};
use object_store::memory::InMemory;

use crate::site::{Site, key, listing, next_requests, proof, quirky_s3};

const REWRITTEN: &str = "avatars/b";

async fn as_listed(store: &Store) -> Vec<Target> {
    let listed = listing(store).await.unwrap();
    listed.into_iter().map(|entry| Target { key: key(&entry.name), etag: entry.etag }).collect()
}

/// Removes an object that is as it was listed, one that was written again, one that is gone, and
/// one with no condition.
async fn remove_after_a_rewrite(site: &impl Site, store: &Store) -> Vec<Removal> {
    site.fill(&["avatars/a", REWRITTEN, "avatars/d"]);
    let mut targets = as_listed(store).await;
    targets[2].etag = None;
    targets.insert(2, Target { key: key("avatars/c"), ..targets[0].clone() });
    site.write(REWRITTEN, b"a newer image");
    store.remove(&proof(), &targets).await.unwrap()
}

async fn assert_honours(site: impl Site) {
    assert_eq!(remove_after_a_rewrite(&site, &site.open()).await, [Removed, Changed, Absent, Removed]);
    assert_eq!(site.names(), [REWRITTEN]);
}

async fn assert_ignores(site: impl Site) {
    assert_eq!(remove_after_a_rewrite(&site, &site.open()).await, vec![Removed; 4]);
    assert_eq!(site.names(), [""; 0]);
}

fn s3_with(delete_conditions: Conditions, no_bulk_delete: bool) -> S3 {
    let s3 = S3::start();
    s3.set_quirks(Quirks { delete_conditions, no_bulk_delete, ..Quirks::default() });
    s3
}

#[tokio::test]
async fn a_directory_and_s3_honour_the_condition() {
    assert_honours(tempfile::tempdir().unwrap()).await;
    assert_honours(S3::start()).await;
    assert_honours(quirky_s3()).await;
}

#[tokio::test]
#[ignore = "needs the Azurite server of .ci/services"]
async fn azurite_honours_the_condition() {
    assert_honours(Azurite::create()).await;
}

#[tokio::test]
async fn other_stores_remove_whatever_is_there() {
    assert_ignores(s3_with(Conditions::Ignored, false)).await;
    assert_ignores(Gcs::start()).await;
    assert_ignores(InMemory::new()).await;
}

#[tokio::test]
#[ignore = "needs the MinIO server of .ci/services"]
async fn minio_ignores_the_condition() {
    assert_ignores(Minio::create()).await;
}

#[tokio::test]
async fn a_store_that_rejects_the_condition_gets_none_from_then_on() {
    for (conditions, op, requests) in [
        (Conditions::Rejected, Op::BulkDelete, 1),
        (Conditions::RejectedByKey, Op::BulkDelete, 1),
        (Conditions::Rejected, Op::Delete, 4),
    ] {
        let s3 = s3_with(conditions, op == Op::Delete);
        let store = s3.open();
        for _ in 0..2 {
            s3.reset_counts();
            assert_eq!(remove_after_a_rewrite(&s3, &store).await, vec![Removed; 4]);
        }
        assert_eq!((s3.count(op), s3.keys().len()), (requests, 0));
    }
}

#[tokio::test]
async fn a_refusal_that_is_not_about_the_condition_does_not_end_conditions() {
    let (denied, invalid) = (Action::fail(403, "AccessDenied"), Action::fail(400, "InvalidArgument"));
    // The second name cannot go in bulk.
    for name in ["avatars/a", "avatars/a "] {
        for refusals in [vec![denied.clone()], vec![invalid.clone(); 2]] {
            let s3 = S3::start();
            s3.fill(&[name]);
            let (store, stale) = (s3.open(), [Target { key: key(name), etag: Some("stale".into()) }]);
            next_requests(&s3, refusals);
            let refused = store.remove(&proof(), &stale).await;
            assert!(matches!(refused.as_deref(), Err(_) | Ok([Failed(_)])), "{refused:?}");
            assert_eq!(store.remove(&proof(), &stale).await, Ok(vec![Changed]));
        }
    }
}

#[tokio::test]
async fn a_failed_condition_is_a_change_only_if_a_look_shows_one() {
    let s3 = quirky_s3();
    s3.fill(&["avatars/gone", "avatars/same"]);
    let targets = as_listed(&s3.open()).await;
    s3.remove("avatars/gone");
    s3.intercept(
        |it| if it.op == Op::Delete { Action::fail(412, "PreconditionFailed") } else { Action::Pass },
    );
    let answers = s3.open().remove(&proof(), &targets).await.unwrap();
    assert!(matches!(answers[..], [Absent, Failed(_)]), "{answers:?}");
}

#[tokio::test]
async fn an_etag_that_no_request_can_name_is_no_condition() {
    for etag in ["", "W/\"weak", "é", "a\nb"] {
        let s3 = quirky_s3();
        s3.fill(&["avatars/a"]);
        let target = Target { key: key("avatars/a"), etag: Some(etag.into()) };
        assert_eq!(s3.open().remove(&proof(), &[target]).await, Ok(vec![Removed]), "{etag}");
    }
}
