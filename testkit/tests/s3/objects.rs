use blobtend_testkit::{Op, Planted, S3};
use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, stream};
use object_store::path::Path;
use object_store::{Attribute, Attributes, Error, GetOptions, ObjectStore, ObjectStoreExt, PutMode};
use reqwest::Method;

use crate::{client, fetch, send, texts};

#[tokio::test]
async fn an_object_keeps_its_key_bytes_and_type() {
    let s3 = S3::start();
    let store = client(&s3);
    let key = " a/é +%#&<.png ";
    let path = Path::parse(key).unwrap();
    let typed = Attributes::from_iter([(Attribute::ContentType, "image/png")]);
    let put = store.put_opts(&path, "0123456789".into(), typed.clone().into());
    put.await.unwrap();

    assert_eq!(s3.keys(), [key]);
    assert_eq!(s3.header(key, "content-type").unwrap(), "image/png");
    assert_eq!(store.get(&path).await.unwrap().attributes, typed);
    assert_eq!(store.head(&path).await.unwrap().size, 10);
    assert_eq!(store.get_range(&path, 7..20).await.unwrap(), "789");
    store.delete(&path).await.unwrap();
    assert_eq!(s3.get(key), None);
}

#[tokio::test]
async fn conditions_are_checked() {
    let s3 = S3::start();
    let (store, path) = (client(&s3), Path::from("a"));
    s3.plant([Planted::new("a", 3).with_etag("abc-2")], Utc::now());
    let unchanged = || GetOptions::new().with_if_match(Some("\"abc-2\""));
    assert!(store.get_opts(&path, unchanged()).await.is_ok());

    s3.change_etag("a");
    let read = store.get_opts(&path, unchanged()).await;
    assert!(matches!(read, Err(Error::Precondition { .. })));
    let created = store.put_opts(&path, "x".into(), PutMode::Create.into());
    assert!(matches!(created.await, Err(Error::AlreadyExists { .. })));
}

#[tokio::test]
async fn a_denied_key_fails_alone_in_a_bulk_delete() {
    let s3 = S3::start();
    let keys = ["a", "b", "c"];
    s3.plant(keys.map(|key| Planted::new(key, 1)), Utc::now());
    s3.deny_delete("b");
    let paths = stream::iter(keys.map(|key| Ok(Path::from(key)))).boxed();
    let outcomes = client(&s3).delete_stream(paths).map(|r| r.is_ok());

    assert_eq!(outcomes.collect::<Vec<_>>().await, [true, false, true]);
    assert_eq!(s3.keys(), ["b"]);
    assert_eq!(s3.count(Op::BulkDelete), 1);
}

#[tokio::test]
async fn a_bulk_delete_of_too_many_keys_is_refused() {
    let s3 = S3::start();
    s3.put("a", "x");
    let objects = "<Object><Key>a</Key></Object>".repeat(1001);
    let body = format!("<Delete>{objects}</Delete>");
    let response = send(&s3, Method::POST, "/bucket?delete", &body).await;
    assert_eq!(response.status(), 400);
    assert_eq!(s3.keys(), ["a"]);
}

#[tokio::test]
async fn other_buckets_do_not_exist() {
    let xml = fetch(&S3::start(), "/other?list-type=2").await;
    assert_eq!(texts(&xml, "Code"), ["NoSuchBucket"]);
}

#[tokio::test]
async fn the_clock_offset_moves_both_dates() {
    let s3 = S3::start();
    s3.set_clock_offset(TimeDelta::days(-30));
    s3.put("a", "x");
    let response = send(&s3, Method::HEAD, "/bucket/a", "").await;
    for header in ["date", "last-modified"] {
        let date = response.headers()[header].to_str().unwrap();
        let date = DateTime::parse_from_rfc2822(date).unwrap();
        assert_eq!((Utc::now() - date.to_utc()).num_days(), 30);
    }
}
