use blobtend_testkit::{Quirks, S3};
use chrono::Utc;
use reqwest::Method;

use crate::{fetch, send, texts};

#[tokio::test]
async fn a_delete_only_hides_a_versioned_object() {
    let s3 = S3::start();
    s3.put("a", "old");
    s3.enable_versioning();
    let deleted = send(&s3, Method::DELETE, "/bucket/a", "").await;
    assert_eq!(deleted.headers()["x-amz-delete-marker"], "true");
    assert_eq!(s3.get("a"), None);

    let marker = format!("/bucket/a?versionId={}", s3.versions("a")[0].id());
    send(&s3, Method::DELETE, &marker, "").await;
    assert_eq!(s3.get("a").unwrap(), b"old");

    let body = "<Delete><Object><Key>a</Key><VersionId>null</VersionId></Object></Delete>";
    send(&s3, Method::POST, "/bucket?delete", body).await;
    assert!(s3.versions("a").is_empty());
}

#[tokio::test]
async fn a_version_listing_resumes_after_a_version_that_is_gone() {
    let s3 = S3::start();
    s3.enable_versioning();
    for key in ["a", "a", "b"] {
        s3.put(key, "x");
    }
    let first = fetch(&s3, "/bucket?versions&max-keys=1").await;
    let id = texts(&first, "NextVersionIdMarker")[0];
    send(&s3, Method::DELETE, &format!("/bucket/a?versionId={id}"), "").await;
    let rest = format!("/bucket?versions&key-marker=a&version-id-marker={id}");
    assert_eq!(texts(&fetch(&s3, &rest).await, "Key"), ["a", "b"]);
}

#[tokio::test]
async fn uploads_are_paged_and_aborted() {
    let s3 = S3::start();
    let [first, second] = ["a", "a"].map(|key| s3.start_multipart(key, Utc::now()));
    let rest = format!("/bucket?uploads&key-marker=a&upload-id-marker={first}");
    assert_eq!(texts(&fetch(&s3, &rest).await, "UploadId"), [&second]);

    let upload = format!("/bucket/a?uploadId={first}");
    assert_eq!(send(&s3, Method::DELETE, &upload, "").await.status(), 204);
    assert_eq!(send(&s3, Method::DELETE, &upload, "").await.status(), 404);
    assert_eq!(s3.multipart_keys(), ["a"]);
}

#[tokio::test]
async fn a_missing_api_is_not_implemented() {
    let s3 = S3::start();
    s3.set_quirks(Quirks { no_versions_api: true, ..Quirks::default() });
    let response = send(&s3, Method::GET, "/bucket?versions", "").await;
    assert_eq!(response.status(), 501);
}
