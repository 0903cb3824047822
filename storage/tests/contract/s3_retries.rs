//! Patience with a busy store, and its bounds.

use blobtend_storage::Removal;
use blobtend_testkit::{Action, Op, S3};

use crate::site::{RemoveKeys, Site, key, listed_names, listing, next_requests};

#[tokio::test]
async fn every_request_outlasts_a_brief_refusal() {
    let (s3, key) = (S3::start(), key("avatars/a"));
    let store = s3.open();
    for fault in [Action::slow_down(0), Action::fail(429, "TooManyRequests"), Action::DisconnectAfter] {
        let mut is_due = false;
        s3.intercept(move |_| {
            is_due = !is_due;
            if is_due { fault.clone() } else { Action::Pass }
        });
        store.put(&key, "image".into(), "image/png").await.unwrap();
        assert_eq!(store.read(&key, 5).await.unwrap().unwrap().1.unwrap(), "image");
        assert_eq!(listed_names(&store).await, [key.as_str()]);
        assert_eq!(store.remove_keys(std::slice::from_ref(&key)).await, Ok(vec![Removal::Removed]));
    }
    assert_eq!([Op::Put, Op::Get, Op::List, Op::BulkDelete].map(|op| s3.count(op)), [6; 4]);
}

#[tokio::test]
async fn a_retry_after_beyond_the_bound_is_not_retried_early() {
    for (status, wait) in [(503, "3600"), (429, "3600"), (503, "Fri, 01 Jan 2100 00:00:00 GMT")] {
        let s3 = S3::start();
        next_requests(&s3, [Action::Fail { status, code: "SlowDown", retry_after: Some(wait.into()) }]);
        assert!(listing(&s3.open()).await.unwrap_err().to_string().contains("SlowDown"));
        assert_eq!(s3.count(Op::List), 1);
    }
}

#[tokio::test]
async fn a_retry_after_that_makes_no_sense_is_ignored() {
    for wait in ["soon", "-1", "NaN", "1e99", "Thu, 01 Jan 1970 00:00:00 GMT"] {
        let s3 = S3::start();
        next_requests(&s3, [Action::Fail { status: 503, code: "SlowDown", retry_after: Some(wait.into()) }]);
        assert_eq!(listing(&s3.open()).await, Ok(Vec::new()), "{wait}");
    }
}

#[tokio::test]
#[ignore = "waits out every back-off, which takes a quarter of a minute"]
async fn a_store_that_stays_busy_gets_ten_attempts() {
    let s3 = S3::start();
    s3.intercept(|_| Action::slow_down(0));
    let error = listing(&s3.open()).await.unwrap_err();
    assert!(error.to_string().contains("SlowDown"), "{error}");
    assert_eq!(s3.count(Op::List), 10);
}

#[tokio::test]
async fn a_read_that_is_refused_or_cut_is_no_absence_and_no_image() {
    let (s3, key) = (S3::start(), key("avatars/a"));
    s3.fill(&[key.as_str()]);
    s3.intercept(|_| Action::fail(403, "AccessDenied"));
    s3.open().head(&key).await.unwrap_err();
    assert_eq!(s3.count(Op::Head), 1);
    s3.intercept(|_| Action::CutBody);
    s3.open().read(&key, u64::MAX).await.unwrap_err();
}
