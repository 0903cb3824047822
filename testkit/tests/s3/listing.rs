use blobtend_testkit::{Op, Order, Planted, Quirks, S3};
use chrono::Utc;
use futures::TryStreamExt;
use object_store::ObjectStore;

use crate::{client, fetch, texts};

fn bucket_of(count: usize, quirks: Quirks) -> S3 {
    let s3 = S3::start();
    let objects = (0..count).map(|n| Planted::new(format!("a/{n:04}"), 1));
    s3.plant(objects, Utc::now());
    s3.set_quirks(quirks);
    s3
}

async fn keys_after(s3: &S3, offset: &str) -> Vec<String> {
    let listing = client(s3).list_with_offset(Some(&"a".into()), &offset.into());
    let keys = listing.map_ok(|object| object.location.to_string());
    keys.try_collect().await.unwrap()
}

#[tokio::test]
async fn pages_hold_a_thousand_keys_between_the_offset_and_the_end_of_the_prefix() {
    let s3 = bucket_of(2010, Quirks::default());
    s3.put("a2/neighbour", "x");
    assert_eq!(keys_after(&s3, "a/0009").await, s3.keys()[10..2010]);
    assert_eq!(s3.count(Op::List), 2);
}

#[tokio::test]
async fn a_shuffled_listing_with_empty_pages_shows_each_key_once() {
    let quirks = Quirks {
        order: Order::Shuffled,
        max_page_size: Some(10),
        empty_page_every: Some(1),
        ..Quirks::default()
    };
    let s3 = bucket_of(100, quirks);
    let mut keys = keys_after(&s3, "a/0009").await;
    assert!(!keys.is_sorted());
    keys.sort();
    assert_eq!(keys, s3.keys()[10..]);
    assert_eq!(s3.count(Op::List), 18);
}

#[tokio::test]
async fn start_after_can_be_ignored() {
    let quirks = Quirks { ignores_start_after: true, max_page_size: Some(2), ..Quirks::default() };
    let s3 = bucket_of(5, quirks);
    assert_eq!(keys_after(&s3, "a/0003").await, s3.keys());
}

#[tokio::test]
async fn a_folder_is_listed_once_across_pages() {
    let quirks = Quirks { max_page_size: Some(1), ..Quirks::default() };
    let s3 = bucket_of(3, quirks);
    s3.put("a0", "x");
    s3.put("b/c/d", "x");
    let listing = client(&s3).list_with_delimiter(None).await.unwrap();
    assert_eq!(listing.common_prefixes, ["a".into(), "b".into()]);
    assert_eq!(listing.objects.len(), 1);
    assert_eq!(s3.count(Op::List), 3);
}

#[tokio::test]
async fn awkward_keys_are_listed_as_they_are() {
    let s3 = S3::start();
    for key in ["a/\u{1} +&", "a/./b", "a//b", "a/b/"] {
        s3.put(key, "");
    }
    let plain = fetch(&s3, "/bucket?list-type=2").await;
    let expected = ["a/&#x1; +&amp;", "a/./b", "a//b", "a/b/"];
    assert_eq!(texts(&plain, "Key"), expected);
    let encoded = fetch(&s3, "/bucket?list-type=2&encoding-type=url").await;
    let expected = ["a/%01+%2B%26", "a/./b", "a//b", "a/b/"];
    assert_eq!(texts(&encoded, "Key"), expected);
}
