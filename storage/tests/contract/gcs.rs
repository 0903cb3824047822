//! What only Google Cloud Storage must do, on a mock of its XML API.

use blobtend_storage::Removal::{Absent, Failed, Removed};
use blobtend_testkit::{Action, Gcs, Op, Quirks};

use crate::site::{RemoveKeys, Site, assert_refused, key, listed_names, listing, open_changed};

const NO_TOKEN: (&str, &str) = ("GOOGLE_BEARER_TOKEN", "");

#[test]
fn wrong_settings_name_what_to_change() {
    let gcs = Gcs::start();
    let endpoint = gcs.endpoint();
    let cases: [(&[_], _); 7] = [
        (&[NO_TOKEN], "no credentials"),
        (&[NO_TOKEN, ("GOOGLE_BASE_URL", ""), ("STORAGE_EMULATOR_HOST", &endpoint)], "no credentials"),
        (&[NO_TOKEN, ("GOOGLE_SERVICE_ACCOUNT_KEY", "\"hunter2\"")], "not the expected JSON"),
        (&[NO_TOKEN, ("GOOGLE_APPLICATION_CREDENTIALS", "/no/such/hunter2")], "credentials"),
        (&[("GOOGLE_BEARER_TOKEN", "hunter2\n")], "GOOGLE_BEARER_TOKEN"),
        (&[("GOOGLE_ALLOW_HTTP", "")], "GOOGLE_ALLOW_HTTP"),
        (&[("GOOGLE_BASE_URL", "127.0.0.1")], "GOOGLE_BASE_URL"),
    ];
    for (changes, hint) in cases {
        assert_refused(open_changed(&gcs.url(), gcs.env(), changes), hint);
    }
}

/// Opening makes no request; the refusal shows which endpoint was chosen.
#[test]
fn an_emulator_named_in_a_key_is_the_endpoint() {
    let key = format!(r#"{{"gcs_base_url": "{}"}}"#, Gcs::start().endpoint());
    assert_refused(
        open_changed("gs://bucket", Vec::new(), &[("GOOGLE_SERVICE_ACCOUNT_KEY", &key)]),
        "plain HTTP",
    );
}

#[tokio::test]
async fn a_refused_token_is_the_stores_error_and_is_not_shown() {
    let gcs = Gcs::start();
    gcs.fill(&["avatars/a"]);
    for bulk in ["", "true"] {
        let changes = [("GOOGLE_BEARER_TOKEN", "hunter2"), ("GOOGLE_DISABLE_BULK_DELETE", bulk)];
        let store = open_changed(&gcs.url(), gcs.env(), &changes).unwrap();
        let errors =
            [listing(&store).await.unwrap_err(), store.remove_keys(&[key("avatars/a")]).await.unwrap_err()];
        assert!(
            errors.iter().map(ToString::to_string).all(|it| it.contains("401") && !it.contains("hunter2"))
        );
    }
    assert_eq!(gcs.keys(), ["avatars/a"]);
}

#[tokio::test]
async fn without_bulk_delete_each_key_has_its_own_outcome() {
    let gcs = Gcs::start();
    gcs.fill(&["avatars/a", "avatars/b"]);
    gcs.deny_delete("avatars/b");
    gcs.intercept(
        |it| if it.op == Op::BulkDelete { Action::fail(400, "NotImplemented") } else { Action::Pass },
    );
    let store = gcs.open();
    let answers = store.remove_keys(&["avatars/a", "avatars/b", "avatars/c"].map(key)).await.unwrap();
    assert!(store.tells_absence());
    assert!(matches!(answers[..], [Removed, Failed(_), Absent]), "{answers:?}");
}

#[tokio::test]
async fn names_that_are_no_keys_are_listed_as_they_are() {
    let gcs = Gcs::start();
    gcs.set_quirks(Quirks { max_page_size: Some(2), ..Quirks::default() });
    let names = ["avatars/", "avatars/a", "avatars/a/", "avatars/a/../b", "avatars/a//b", "avatars/z"];
    gcs.fill(&names);
    assert_eq!(listed_names(&gcs.open()).await, names);
    assert!(gcs.open().lists_ranges());
}

#[tokio::test]
async fn nothing_is_asked_about_versions_or_uploads() {
    let gcs = Gcs::start();
    assert!(gcs.open().old_versions(&[key("avatars/a")]).await.unwrap().is_none());
    assert_eq!(gcs.open().uploads_begun_by(chrono::Utc::now()).await, Ok(Vec::new()));
    assert_eq!(gcs.count(Op::ListVersions) + gcs.count(Op::ListUploads), 0);
}
