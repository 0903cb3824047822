//! Old versions and unfinished multipart uploads.

use blobtend_storage::Removal::{self, Absent, Failed, Removed};
use blobtend_testkit::{Action, Op, Quirks, S3};
use chrono::{TimeDelta, Utc};

use crate::site::{Site, key, next_requests, proof};

/// Each name has two versions under a delete marker.
fn hiding(names: &[&str], quirks: Quirks) -> S3 {
    let s3 = S3::start();
    s3.set_quirks(quirks);
    s3.enable_versioning();
    for name in names {
        s3.fill(&[name, name]);
        s3.remove(name);
    }
    s3
}

async fn remove_versions(s3: &S3, names: &[&str]) -> Vec<Removal> {
    let (store, keys) = (s3.open(), Vec::from_iter(names.iter().map(|name| key(name))));
    store.remove_versions(&proof(), &store.old_versions(&keys).await.unwrap().unwrap()).await.unwrap()
}

#[tokio::test]
async fn only_the_versions_of_exactly_that_key_go() {
    for no_bulk_delete in [false, true] {
        let (doomed, lookalikes) =
            (["avatars/a", "avatars/b ", "avatars/c&+%"], ["avatars/a.png", "avatars/a/", "avatars/b"]);
        let quirks = Quirks { no_bulk_delete, max_page_size: Some(2), ..Quirks::default() };
        let s3 = hiding(&[doomed, lookalikes].concat(), quirks);
        assert_eq!(remove_versions(&s3, &doomed).await, vec![Removed; 3]);
        assert_eq!([doomed, lookalikes].map(|names| names.map(|it| s3.versions(it).len())), [[0; 3], [3; 3]]);
    }
}

#[tokio::test]
async fn a_marker_stays_while_any_version_under_it_does() {
    let s3 = hiding(&["avatars/a"], Quirks { no_bulk_delete: true, ..Quirks::default() });
    let locked = s3.versions("avatars/a")[2].id();
    s3.intercept(move |request| match request.query("versionId") {
        Some(id) if id == locked => Action::fail(403, "AccessDenied"),
        _ => Action::Pass,
    });
    assert!(matches!(remove_versions(&s3, &["avatars/a"]).await[..], [Failed(_)]));
    assert_eq!((s3.versions("avatars/a").len(), s3.get("avatars/a")), (2, None));
}

#[tokio::test]
async fn a_key_that_is_visible_or_not_an_image_keeps_every_version() {
    let names = ["avatars/back", "avatars-old/a", "avatars/.blobtend/marks/m"];
    let s3 = hiding(&names, Quirks::default());
    s3.put(names[0], "again");
    assert!(matches!(remove_versions(&s3, &names).await[..], [Failed(_), Failed(_), Failed(_)]));
    assert_eq!(names.map(|name| s3.versions(name).len()), [4, 3, 3]);
}

#[tokio::test]
async fn a_listing_that_is_cut_or_has_an_entry_without_an_id_is_an_error() {
    let s3 = S3::start();
    let start = "<ListMultipartUploadsResult><Upload><Key>avatars/a</Key>";
    for rest in [
        "<UploadId></UploadId></Upload><IsTruncated>false</IsTruncated></ListMultipartUploadsResult>",
        "<UploadId>1</UploadId></Upload><IsTruncated>true</IsTruncated></ListMultipartUploadsResult>",
        "<UploadId>1</UploadId></Upload>",
    ] {
        next_requests(&s3, [Action::Answer(format!("{start}{rest}"))]);
        s3.open().uploads_begun_by(Utc::now()).await.expect_err(rest);
    }
}

#[tokio::test]
async fn a_store_that_lacks_or_ignores_these_requests_has_neither() {
    let objects =
        Action::Answer("<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>".into());
    for answer in [Action::fail(501, "NotImplemented"), Action::fail(405, "MethodNotAllowed"), objects] {
        let s3 = S3::start();
        s3.intercept(move |_| answer.clone());
        assert!(s3.open().old_versions(&[key("avatars/a")]).await.unwrap().is_none());
        assert_eq!(s3.open().uploads_begun_by(Utc::now()).await, Ok(Vec::new()));
    }
}

#[tokio::test]
async fn old_uploads_under_the_prefix_are_found_across_pages_and_aborted() {
    let (s3, cutoff) = (S3::start(), Utc::now() - TimeDelta::days(1));
    s3.set_quirks(Quirks { max_page_size: Some(1), ..Quirks::default() });
    s3.fill(&["avatars/a"]);
    for name in ["avatars/a", "avatars/a", "avatars/b c", "avatars/x/../a", "avatars2/a"] {
        s3.start_multipart(name, cutoff - TimeDelta::seconds(1));
    }
    s3.start_multipart("avatars/a", Utc::now());
    let old = s3.open().uploads_begun_by(cutoff).await.unwrap();
    assert_eq!(s3.open().abort(&proof(), &old).await, Ok(vec![Removed; 3]));
    assert_eq!(s3.open().abort(&proof(), &old).await, Ok(vec![Absent; 3]));
    assert_eq!(s3.multipart_keys(), ["avatars/a", "avatars/x/../a", "avatars2/a"]);
    assert_eq!((s3.keys(), s3.count(Op::Delete)), (vec!["avatars/a".to_owned()], 0));
}
