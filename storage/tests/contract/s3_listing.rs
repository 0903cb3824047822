//! A listing is whole and exact, or it is an error.

use blobtend_testkit::{Action, Op, S3};
use chrono::DateTime;

use crate::site::{Site, listed_names, listing, next_requests};

const ENTRY: &str = "<Contents><Key>avatars/a</Key><Size>1</Size></Contents>";

#[tokio::test]
async fn names_that_are_no_keys_are_listed_exactly() {
    let s3 = S3::start();
    let names =
        ["avatars/", "avatars/ a ", "avatars/../a", "avatars/./a", "avatars//a", "avatars/a", "avatars/a/"];
    s3.fill(&names);
    assert_eq!(listed_names(&s3.open()).await, names);
}

#[tokio::test]
async fn an_answer_that_may_be_incomplete_is_an_error() {
    let s3 = S3::start();
    let document = |inside: &str| format!("<ListBucketResult>{inside}</ListBucketResult>");
    let whole = document(&format!("<IsTruncated>false</IsTruncated>{ENTRY}"));
    let mut answers = vec![
        "<html><body>Please sign in</body></html>".to_owned(),
        "<Error><Code>InternalError</Code></Error>".to_owned(),
        "<ListBucketResult/>".to_owned(),
        document(ENTRY),
        document(&format!("<IsTruncated>true</IsTruncated>{ENTRY}")),
        document("<IsTruncated>false</IsTruncated><Contents><Size>1</Size></Contents>"),
    ];
    answers.extend((0..whole.len()).map(|length| whole[..length].to_owned()));
    let store = s3.open();
    for answer in answers {
        next_requests(&s3, [Action::Answer(answer.clone())]);
        let error = listing(&store).await.expect_err(&answer);
        assert!(error.to_string().contains("not a whole S3 listing"), "{error}");
    }
    next_requests(&s3, [Action::Answer(whole)]);
    assert_eq!(listed_names(&store).await, ["avatars/a"]);
}

#[tokio::test]
async fn a_page_that_leads_to_itself_ends_the_listing() {
    let s3 = S3::start();
    let page = "<ListBucketResult><NextContinuationToken>t</NextContinuationToken></ListBucketResult>";
    s3.intercept(|_| Action::Answer(page.into()));
    assert!(listing(&s3.open()).await.unwrap_err().to_string().contains("repeats a page"));
}

#[tokio::test]
async fn the_same_page_under_ever_new_tokens_ends_the_listing() {
    let s3 = S3::start();
    s3.intercept(|request| {
        let token = request.query("continuation-token").unwrap_or_default();
        let next = format!("<NextContinuationToken>{token}t</NextContinuationToken>");
        Action::Answer(format!("<ListBucketResult>{ENTRY}{next}</ListBucketResult>"))
    });
    assert!(listing(&s3.open()).await.unwrap_err().to_string().contains("repeats a page"));
}

#[tokio::test]
async fn a_body_that_is_cut_is_asked_for_again_a_few_times() {
    let s3 = S3::start();
    s3.fill(&["avatars/a", "avatars/b"]);
    next_requests(&s3, [Action::CutBody]);
    assert_eq!(listed_names(&s3.open()).await, s3.keys());
    s3.reset_counts();
    s3.intercept(|_| Action::CutBody);
    listing(&s3.open()).await.unwrap_err();
    assert!((2..=16).contains(&s3.count(Op::List)));
}

#[tokio::test]
async fn a_date_of_1970_is_no_date() {
    let s3 = S3::start();
    s3.put_at("avatars/a", "bytes", DateTime::UNIX_EPOCH);
    assert_eq!(listing(&s3.open()).await.unwrap()[0].modified, None);
}
