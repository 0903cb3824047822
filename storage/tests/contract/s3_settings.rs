//! Wrong settings fail before any request, and no error shows a secret.

use blobtend_storage::{Error, Store, StoreLocation};
use blobtend_testkit::{Action, S3};

use crate::site::{RemoveKeys, assert_refused, key, listing, open_changed};

fn open_with(s3: &S3, name: &str, value: &str) -> Result<Store, Error> {
    open_changed(&s3.url(), s3.env(), &[(name, value)])
}

#[test]
fn wrong_settings_name_what_to_change() {
    let s3 = S3::start();
    let with_password = s3.endpoint().replace("//", "//app:hunter2@");
    for (name, value, hint) in [
        ("AWS_ALLOW_HTTP", "", "AWS_ALLOW_HTTP"),
        ("AWS_SECRET_ACCESS_KEY", "", "AWS_SECRET_ACCESS_KEY"),
        ("AWS_SESSION_TOKEN", "hunter2\n", "AWS_SESSION_TOKEN"),
        ("AWS_ENDPOINT_URL", "127.0.0.1", "AWS_ENDPOINT_URL"),
        ("AWS_ENDPOINT_URL", &with_password, "AWS_ENDPOINT_URL"),
        ("AWS_S3_EXPRESS", "true", "not supported"),
    ] {
        assert_refused(open_with(&s3, name, value), hint);
    }
}

#[test]
fn a_location_that_is_not_just_a_bucket_is_refused_without_being_repeated() {
    let logins =
        ["s3://app:hunter2@bucket", "app:hunter2@bucket", "k:hunter2@bucket", "k://a:hunter2@bucket"];
    for text in ["", "s3://", "s3:bucket", "s3://bucket/hunter2", "ftp://hunter2"].into_iter().chain(logins) {
        assert!(!text.parse::<StoreLocation>().expect_err(text).to_string().contains("hunter2"));
    }
    assert_eq!("S3://bucket/".parse(), Ok(StoreLocation::S3("bucket".into())));
}

#[tokio::test]
async fn no_error_shows_a_secret() {
    let (s3, key) = (S3::start(), key("avatars/a"));
    let store = open_with(&s3, "AWS_SESSION_TOKEN", "hunter2").unwrap();
    let quoting = "<Error><CanonicalRequest>x-amz-security-token:hunter2</CanonicalRequest></Error>";
    for fault in [Action::fail(403, "SignatureDoesNotMatch"), Action::Answer(quoting.into())] {
        s3.intercept(move |_| fault.clone());
        let errors = [
            store.put(&key, "image".into(), "image/png").await.unwrap_err(),
            listing(&store).await.unwrap_err(),
            store.remove_keys(std::slice::from_ref(&key)).await.unwrap_err(),
        ];
        let shown = format!("{store:?} {errors:?}");
        assert!(!shown.contains("hunter2") && !shown.contains(S3::SECRET_KEY), "{shown}");
    }
}
