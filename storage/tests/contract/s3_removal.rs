//! Each key's outcome is what the store said of that key.

use blobtend_storage::Removal::{Absent, Failed, Hidden, Removed, Throttled};
use blobtend_testkit::{Action, Minio, Op, S3};

use crate::site::{RemoveKeys, Site, key, listed_names, next_requests, proof, quirky_s3};

const NAMES: [&str; 3] = ["avatars/a", "avatars/b", "avatars/c"];

fn result(lines: &str) -> Action {
    Action::Answer(format!("<DeleteResult>{lines}</DeleteResult>"))
}

fn error_line(name: &str, code: &str) -> String {
    format!("<Error><Key>{name}</Key><Code>{code}</Code></Error>")
}

#[tokio::test]
async fn a_refused_key_fails_alone() {
    for s3 in [S3::start(), quirky_s3()] {
        s3.fill(&NAMES);
        s3.deny_delete(NAMES[1]);
        let answers = s3.open().remove_keys(&NAMES.map(key)).await.unwrap();
        assert!(matches!(&answers[..], [Removed, Failed(why), Removed] if why.contains("AccessDenied")));
        assert_eq!(s3.keys(), [NAMES[1]]);
    }
}

#[tokio::test]
async fn answers_are_matched_by_key_and_not_by_order() {
    let s3 = S3::start();
    let lines = [
        error_line(NAMES[2], "SlowDown"),
        error_line("avatars/never-asked", "AccessDenied"),
        format!("<Deleted><Key>{}</Key></Deleted>", NAMES[1]),
        error_line(NAMES[0], "NoSuchKey"),
    ];
    next_requests(&s3, [result(&lines.concat())]);
    assert_eq!(s3.open().remove_keys(&NAMES.map(key)).await, Ok(vec![Absent, Removed, Throttled]));
}

#[tokio::test]
async fn a_key_left_out_of_the_answer_is_asked_about_again() {
    let s3 = S3::start();
    s3.fill(&NAMES[1..]);
    s3.deny_delete(NAMES[2]);
    next_requests(&s3, [result("<Deleted><Key>avatars/a</Key></Deleted>")]);
    let answers = s3.open().remove_keys(&NAMES.map(key)).await.unwrap();
    assert!(matches!(answers[..], [Removed, Removed, Failed(_)]), "{answers:?}");
    assert_eq!((s3.count(Op::Delete), s3.keys()), (2, vec![NAMES[2].to_owned()]));
}

#[tokio::test]
async fn a_delete_marker_hides_and_frees_nothing() {
    for s3 in [S3::start(), quirky_s3()] {
        s3.enable_versioning();
        s3.fill(&NAMES);
        assert_eq!(s3.open().remove_keys(&NAMES.map(key)).await, Ok(vec![Hidden; 3]));
    }
}

#[tokio::test]
async fn a_bulk_answer_that_is_cut_or_foreign_confirms_nothing() {
    let s3 = S3::start();
    for answer in [
        "",
        "<html><body>OK</body></html>",
        "<Error><Code>InternalError</Code></Error>",
        "<DeleteResult><Deleted><Key>avatars/a</Key></Deleted>",
    ] {
        next_requests(&s3, [Action::Answer(answer.into())]);
        s3.open().remove_keys(&[key(NAMES[0])]).await.expect_err(answer);
    }
}

#[tokio::test]
async fn a_missing_bucket_is_the_stores_error_and_no_keys_absence() {
    for first in [Action::fail(404, "NoSuchBucket"), Action::fail(501, "NotImplemented")] {
        let s3 = S3::start();
        next_requests(&s3, [first, Action::fail(404, "NoSuchBucket")]);
        let error = s3.open().remove_keys(&[key(NAMES[0])]).await.unwrap_err();
        assert!(error.to_string().contains("NoSuchBucket"), "{error}");
    }
}

#[tokio::test]
async fn more_keys_than_a_request_takes_go_in_several() {
    let s3 = S3::start();
    let keys: Vec<_> = (0..1_001).map(|n| key(&format!("avatars/{n}"))).collect();
    keys.iter().for_each(|key| s3.put(key.as_str(), "bytes"));
    assert_eq!(s3.open().remove_keys(&keys).await, Ok(vec![Removed; 1_001]));
    assert_eq!((s3.count(Op::BulkDelete), s3.count(Op::Delete), s3.keys().len()), (2, 0, 0));
}

#[tokio::test]
async fn a_page_in_answer_to_a_single_delete_confirms_nothing() {
    let s3 = S3::start();
    for answer in ["<html><body>Please sign in</body></html>", "<Error><Code>InternalError</Code></Error>"] {
        next_requests(&s3, [Action::fail(501, "NotImplemented"), Action::Answer(answer.into())]);
        s3.open().remove_keys(&[key(NAMES[0])]).await.expect_err(answer);
    }
}

#[tokio::test]
async fn single_deletes_stop_once_the_store_throttles() {
    let s3 = quirky_s3();
    let keys: Vec<_> = (0..300).map(|n| key(&format!("avatars/{n:03}"))).collect();
    keys.iter().for_each(|key| s3.put(key.as_str(), "bytes"));
    next_requests(&s3, [Action::Pass, Action::slow_down(0)]);
    assert_eq!(s3.open().remove_keys(&keys).await, Ok([vec![Removed; 100], vec![Throttled; 200]].concat()));
    assert_eq!(s3.keys().len(), 200);
}

#[tokio::test]
async fn a_key_that_xml_cannot_carry_is_removed_singly() {
    let (s3, names) = (S3::start(), ["avatars/a", "avatars/a\u{fffe}", "avatars/a\u{ffff}"]);
    s3.fill(&names);
    s3.fill(&["avatars/a\u{fffd}"]);
    assert_eq!(s3.open().remove_keys(&names.map(key)).await, Ok(vec![Removed; 3]));
    assert_eq!((s3.count(Op::BulkDelete), s3.count(Op::Delete)), (1, 2));
    assert_eq!(s3.keys(), ["avatars/a\u{fffd}"]);
}

#[tokio::test]
#[ignore = "needs the MinIO server of .ci/services"]
async fn minio_misspells_such_a_key_and_still_removes_it_with_its_versions() {
    let minio = Minio::create();
    minio.enable_versioning();
    let (store, doomed, lookalike) = (minio.open(), [key("avatars/a\u{ffff}")], key("avatars/a\u{fffd}"));
    for key in [&doomed[0], &lookalike] {
        store.put(key, "image".into(), "image/png").await.unwrap();
    }
    assert_eq!(listed_names(&store).await, [lookalike.as_str(); 2]);
    assert_eq!(store.remove_keys(&doomed).await, Ok(vec![Hidden]));

    let old = store.old_versions(&doomed).await.unwrap().unwrap();
    assert_eq!(old[0].count(), 2);
    assert_eq!(store.remove_versions(&proof(), &old).await, Ok(vec![Removed]));
    assert_eq!(store.old_versions(&doomed).await.unwrap().unwrap()[0].count(), 0);
    assert_eq!(store.head(&doomed[0]).await, Ok(None));
    assert!(store.head(&lookalike).await.unwrap().is_some());
}
