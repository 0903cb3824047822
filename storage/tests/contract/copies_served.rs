//! A file that comes back is served as before, with the ACL that it had.

use blobtend_testkit::{Acls, Action, Azurite, Gcs, Minio, Moto, Op, Quirks, S3};

use crate::copies::{FILE, TRASHED, assert_failed, back, round_trip, to_trash, whole};
use crate::site::{Site, open_changed};

const HEADERS: [&str; 7] = [
    "cache-control: max-age=60",
    "content-disposition: attachment; filename=\"me.jpg\"",
    "content-encoding: gzip",
    "content-language: de",
    "content-type: image/jpeg",
    "x-amz-meta-camera: Box Brownie",
    "x-amz-storage-class: REDUCED_REDUNDANCY",
];
const AMAZON_ONLY: [&str; 4] = [
    "x-amz-server-side-encryption: aws:kms",
    "x-amz-server-side-encryption-aws-kms-key-id: arn:aws:kms:us-east-1:1:key/ours",
    "x-amz-server-side-encryption-bucket-key-enabled: true",
    "x-amz-website-redirect-location: /elsewhere",
];

#[track_caller]
fn assert_has(served: &[String], wanted: &[&str]) {
    for header in wanted {
        assert!(served.iter().any(|it| it == header), "{header} is not in {served:#?}");
    }
}

fn with_acls(s3: &S3, acls: Acls) {
    s3.set_quirks(Quirks { acls, ..Quirks::default() });
    s3.fill(&[FILE]);
}

#[tokio::test]
async fn s3_keeps_every_header_and_a_public_acl() {
    let s3 = S3::start();
    s3.fill(&[FILE]);
    s3.make_public(FILE);
    let headers = || HEADERS.iter().chain(&AMAZON_ONLY).map(|it| it.split_once(": ").unwrap());
    headers().for_each(|(name, value)| s3.set_header(FILE, name, value));
    assert!(round_trip(&s3.open()).await.is_public);
    assert_eq!([s3.is_public(FILE), s3.is_public(TRASHED)], [true, false]);
    headers().for_each(|(name, value)| assert_eq!(s3.header(FILE, name).as_deref(), Some(value)));
}

#[tokio::test]
async fn gcs_keeps_the_class_the_key_and_the_acl_whatever_the_buckets_default() {
    for is_public in [true, false] {
        let gcs = Gcs::start();
        with_acls(&gcs, Acls::PublicByDefault);
        gcs.set_header(FILE, "x-goog-storage-class", "NEARLINE");
        gcs.set_header(FILE, "x-goog-encryption-kms-key-name", "cryptoKeys/ours/cryptoKeyVersions/3");
        if is_public {
            gcs.make_public(FILE);
        }
        assert_eq!(round_trip(&gcs.open()).await.is_public, is_public);
        assert_eq!([gcs.is_public(FILE), gcs.is_public(TRASHED)], [is_public, false]);
        assert_eq!(gcs.header(FILE, "x-goog-storage-class").unwrap(), "NEARLINE");
        assert_eq!(gcs.header(FILE, "x-goog-encryption-kms-key-name").unwrap(), "cryptoKeys/ours");
    }
}

#[tokio::test]
#[ignore = "needs the moto server of .ci/services"]
async fn moto_serves_a_file_as_before_and_its_trashed_copy_to_nobody() {
    for (acl, is_public) in [("public-read", true), ("authenticated-read", false), ("private", false)] {
        let (moto, headers) = (Moto::create(), [&HEADERS[..], &AMAZON_ONLY].concat());
        moto.put_with(FILE, "bytes", &[&headers[..], &[&format!("x-amz-acl: {acl}")]].concat());
        assert_eq!(moto.is_public(FILE), is_public);
        assert_eq!(round_trip(&moto.open()).await.is_public, is_public);
        assert_eq!([moto.is_public(FILE), moto.is_public(TRASHED)], [is_public, false]);
        assert_has(&moto.headers(FILE), &headers);
    }
}

#[tokio::test]
#[ignore = "needs the MinIO server of .ci/services"]
async fn minio_serves_a_file_as_before() {
    let minio = Minio::create();
    minio.put_with(FILE, "bytes", &[&HEADERS[..], &["x-amz-tagging: team=web"]].concat());
    round_trip(&minio.open()).await;
    assert_has(&minio.headers(FILE), &[&HEADERS[..], &["x-amz-tagging-count: 1"]].concat());
}

#[tokio::test]
#[ignore = "needs the Azurite server of .ci/services"]
async fn azurite_serves_a_file_as_before_with_a_key_or_a_token() {
    let kept = ["x-ms-meta-camera: Box Brownie", "x-ms-access-tier: Cool"];
    // Azurite fetches a source that has a token, and fails on one that only claims to be compressed.
    let served = [&HEADERS[..2], &["content-encoding: identity"], &HEADERS[3..5]].concat();
    let properties = served.iter().map(|header| format!("x-ms-blob-{header}")).collect::<Vec<_>>();
    let token = [("AZURE_STORAGE_ACCOUNT_KEY", ""), ("AZURE_STORAGE_SAS_TOKEN", Azurite::SAS_TOKEN)];
    for changes in [&[][..], &token] {
        let azurite = Azurite::create();
        azurite.put_raw(FILE, &Vec::from_iter(properties.iter().map(String::as_str).chain(kept)));
        round_trip(&open_changed(&azurite.url(), azurite.env(), changes).unwrap()).await;
        assert_has(&azurite.headers(FILE), &[&served[..], &kept].concat());
    }
}

#[tokio::test]
async fn a_store_without_acls_is_not_asked_for_each_key() {
    let (plain, enforced, minio, uniform) = (S3::start(), S3::start(), S3::start(), Gcs::start());
    minio.intercept(|_| Action::AddHeader("server", "MinIO"));
    for (server, store, acls, asked) in [
        (&plain, plain.open(), Acls::Unimplemented, [1, 1]),
        (&enforced, enforced.open(), Acls::Disabled, [1, 0]),
        (&minio, minio.open(), Acls::Kept, [1, 0]),
        (&*uniform, uniform.open(), Acls::Disabled, [0, 1]),
    ] {
        with_acls(server, acls);
        for _ in 0..3 {
            assert!(!whole(to_trash(&store).await).is_public);
        }
        assert_eq!([Op::GetOwnership, Op::GetAcl].map(|op| server.count(op)), asked);
        assert_eq!([Op::Head, Op::Copy, Op::List].map(|op| server.count(op)), [6, 3, 0]);
    }
}

#[tokio::test]
async fn a_file_comes_back_to_a_bucket_that_has_since_turned_acls_off() {
    let (s3, gcs) = (S3::start(), Gcs::start());
    for (server, store, is_public) in [(&s3, s3.open(), true), (&*gcs, gcs.open(), false)] {
        server.set_quirks(Quirks { acls: Acls::Disabled, ..Quirks::default() });
        server.fill(&[TRASHED]);
        whole(back(&store, is_public).await);
    }
}

#[tokio::test]
async fn a_file_whose_acl_cannot_be_read_is_not_copied() {
    let s3 = S3::start();
    s3.fill(&[FILE]);
    s3.make_public(FILE);
    let store = s3.open();
    for (answer, hint) in [
        (Action::fail(403, "AccessDenied"), "allow s3:GetObjectAcl"),
        (Action::Answer("<html>Welcome</html>".into()), "not an ACL"),
        (Action::Answer("<AccessControlPolicy><AccessControlList>".into()), "not an ACL"),
    ] {
        s3.intercept(move |it| match it.op {
            Op::GetAcl | Op::GetOwnership => answer.clone(),
            _ => Action::Pass,
        });
        assert_failed(to_trash(&store).await, hint);
    }
    assert_eq!(s3.keys(), [FILE]);
    s3.stop_intercepting();
    assert!(whole(to_trash(&store).await).is_public);
}
