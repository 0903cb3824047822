//! Nothing is removed that a proof does not cover, or once it has expired.

use std::time::Duration;

use blobtend_storage::Proof;
use blobtend_storage::Removal::{Failed, Removed, Unsent};
use blobtend_testkit::{Action, Gate, Op, S3};
use chrono::Utc;
use tokio::time::{self, Instant};

use crate::site::{Site, key, next_requests, proof, quirky_s3, targets};

const MINUTE: Duration = Duration::from_secs(60);

on_every_store!(
    a_proof_covers_the_prefix_and_its_template_and_no_bookkeeping,
    an_expired_proof_removes_nothing
);

async fn let_a_minute_pass() {
    time::pause();
    time::advance(MINUTE).await;
    time::resume();
}

/// Runs out a proof, but not the time limit of a request that is under way.
async fn expire_at(gate: &Gate) {
    gate.arrival(MINUTE).await;
    time::pause();
    time::advance(MINUTE / 3).await;
    time::resume();
    gate.open();
}

fn ageing_proof() -> Proof {
    Proof::new(Instant::now() - MINUTE * 2 / 3, None)
}

async fn a_proof_covers_the_prefix_and_its_template_and_no_bookkeeping(site: impl Site) {
    let kept = [
        "avatars-old/a",
        "avatars/.blobtend/marks/m",
        "avatars/teams/.blobtend/marks/m",
        "users/.blobtend/avatar.png",
        "users/1/cover.png",
    ];
    let (image, legacy) = ("avatars/a/1", "users/1/avatar.png");
    let names = [&kept[..], &[image, legacy]].concat();
    site.fill(&names);
    let (store, all) = (site.open(), targets(&Vec::from_iter(names.iter().map(|name| key(name)))));
    let answers = store.remove(&proof(), &all).await.unwrap();
    assert!(matches!(answers[5..], [Removed, Failed(_)]), "{answers:?}");

    let with_template = Proof::new(Instant::now(), Some("users/{owner}/avatar.png".parse().unwrap()));
    let answers = store.remove(&with_template, &all).await.unwrap();
    assert!(answers[..5].iter().all(|answer| matches!(answer, Failed(_))), "{answers:?}");
    assert_eq!(site.names(), kept);
}

async fn an_expired_proof_removes_nothing(site: impl Site) {
    let (names, proof) = (["avatars/a", "avatars/b "], proof());
    site.fill(&names);
    assert!(!proof.has_expired());
    let_a_minute_pass().await;
    assert!(proof.has_expired());
    assert_eq!(site.open().remove(&proof, &targets(&names.map(key))).await, Ok(vec![Unsent; 2]));
    assert_eq!(site.names(), names);
}

#[tokio::test]
async fn an_expired_proof_removes_no_version_and_aborts_no_upload() {
    let (s3, proof) = (S3::start(), proof());
    s3.enable_versioning();
    s3.fill(&["avatars/a"]);
    s3.remove("avatars/a");
    s3.start_multipart("avatars/a", Utc::now());
    let_a_minute_pass().await;
    let store = s3.open();
    let versions = store.old_versions(&[key("avatars/a")]).await.unwrap().unwrap();
    let uploads = store.uploads_begun_by(Utc::now()).await.unwrap();
    assert_eq!(store.remove_versions(&proof, &versions).await, Ok(vec![Unsent]));
    assert_eq!(store.abort(&proof, &uploads).await, Ok(vec![Unsent]));
    assert_eq!((s3.versions("avatars/a").len(), s3.multipart_keys().len()), (2, 1));
}

#[tokio::test]
async fn an_upload_that_the_proof_does_not_cover_is_not_aborted() {
    let s3 = S3::start();
    s3.start_multipart("users/a", Utc::now());
    let uploads = s3.open().at("users".parse().unwrap()).uploads_begun_by(Utc::now()).await.unwrap();
    assert!(matches!(s3.open().abort(&proof(), &uploads).await.unwrap()[..], [Failed(_)]));
    assert_eq!(s3.multipart_keys(), ["users/a"]);
}

#[tokio::test]
async fn a_proof_that_expires_on_the_way_keeps_the_answers_so_far() {
    for (s3, op) in [(S3::start(), Op::BulkDelete), (quirky_s3(), Op::Delete)] {
        let keys: Vec<_> = (0..1_001).map(|n| key(&format!("avatars/{n:04}"))).collect();
        keys.iter().for_each(|key| s3.put(key.as_str(), "bytes"));
        let (gate, store, targets, proof) = (Gate::new(), s3.open(), targets(&keys), ageing_proof());
        let hold = Action::HoldAfter(gate.clone());
        s3.intercept(move |request| if request.op == op { hold.clone() } else { Action::Pass });
        let (answers, ()) = tokio::join!(store.remove(&proof, &targets), expire_at(&gate));
        let removed = keys.len() - s3.keys().len();
        assert!((1..keys.len()).contains(&removed), "{removed}");
        assert_eq!(answers, Ok([vec![Removed; removed], vec![Unsent; keys.len() - removed]].concat()));
    }
}

#[tokio::test]
async fn a_request_is_not_repeated_after_the_proof_has_expired() {
    // The second name cannot go in bulk.
    for (name, op) in [("avatars/a", Op::BulkDelete), ("avatars/a ", Op::Delete)] {
        let s3 = S3::start();
        s3.fill(&[name]);
        next_requests(&s3, [Action::slow_down(25)]);
        let (store, targets, proof) = (s3.open(), targets(&[key(name)]), ageing_proof());
        let skip_the_wait = async {
            while store.times_throttled() == 0 {
                time::sleep(Duration::from_millis(1)).await;
            }
            let_a_minute_pass().await;
        };
        let (answers, ()) = tokio::join!(store.remove(&proof, &targets), skip_the_wait);
        assert_eq!((answers, s3.count(op), s3.keys().len()), (Ok(vec![Unsent]), 1, 1));
    }
}
