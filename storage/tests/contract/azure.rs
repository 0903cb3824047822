//! What only Azure must do. Answers that Azurite never gives are played by the in-memory server.

use blobtend_storage::Removal::{Absent, Failed, Hidden, Removed};
use blobtend_storage::Store;
use blobtend_testkit::{Action, Azurite, Op, S3};

use crate::site::{
    RemoveKeys, Site, assert_refused, key, listed_names, listing, next_requests, open_changed,
};

const SIGNATURE: &str = "hunter2";

/// Options for Azure that lead to the in-memory server.
fn options(server: &S3) -> Vec<(String, String)> {
    let options = [
        ("AZURE_STORAGE_ENDPOINT", server.endpoint()),
        ("AZURE_ALLOW_HTTP", "true".into()),
        ("AZURE_STORAGE_ACCOUNT_NAME", "account".into()),
        ("AZURE_STORAGE_SAS_TOKEN", format!("?sv=2023-11-03&sig={SIGNATURE}")),
    ];
    options.map(|(name, value)| (name.into(), value)).into()
}

pub fn played_by(server: &S3) -> Store {
    open_changed("az://bucket", options(server), &[]).unwrap()
}

#[test]
fn wrong_settings_name_what_to_change() {
    let server = S3::start();
    let signed_endpoint = format!("{}?sig=hunter2", server.endpoint());
    let connection = "AZURE_STORAGE_CONNECTION_STRING";
    for (name, value, hint) in [
        ("AZURE_STORAGE_SAS_TOKEN", "", "no credentials"),
        ("AZURE_STORAGE_SAS_TOKEN", "hunter2", "credentials"),
        ("AZURE_STORAGE_ACCOUNT_KEY", "hunter2!", "credentials"),
        ("AZURE_STORAGE_ACCOUNT_NAME", "", "AZURE_STORAGE_ACCOUNT_NAME"),
        ("AZURE_STORAGE_ACCOUNT_NAME", "hunter2/", "AZURE_STORAGE_ACCOUNT_NAME"),
        ("AZURE_STORAGE_TOKEN", "hunter2\n", "AZURE_STORAGE_TOKEN"),
        ("AZURE_ALLOW_HTTP", "", "AZURE_ALLOW_HTTP"),
        ("AZURE_STORAGE_ENDPOINT", &signed_endpoint, "AZURE_STORAGE_SAS_TOKEN"),
        ("AZURE_STORAGE_USE_EMULATOR", "true", connection),
        (connection, "UseDevelopmentStorage=true", "BlobEndpoint"),
        (connection, "hunter2", connection),
    ] {
        assert_refused(open_changed("az://bucket", options(&server), &[(name, value)]), hint);
    }
    // Half of a service principal would fall through to the metadata address.
    let half = [("AZURE_STORAGE_SAS_TOKEN", ""), ("AZURE_CLIENT_ID", "id"), ("AZURE_TENANT_ID", "id")];
    assert_refused(open_changed("az://bucket", options(&server), &half), "no credentials");
}

/// Opening makes no request.
#[test]
fn only_azure_itself_is_listed_in_ranges() {
    assert!(!played_by(&S3::start()).lists_ranges());
    for text in [
        "AccountName=account;AccountKey=a2V5;EndpointSuffix=core.windows.net",
        "BlobEndpoint=https://account.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=x",
    ] {
        let options = [("AZURE_STORAGE_CONNECTION_STRING", text)];
        assert!(open_changed("az://bucket", Vec::new(), &options).unwrap().lists_ranges(), "{text}");
    }
}

#[tokio::test]
async fn no_error_shows_a_sas_token() {
    let (server, key) = (S3::start(), key("avatars/a"));
    let store = played_by(&server);
    for fault in [Action::fail(403, "AuthenticationFailed"), Action::DisconnectBefore] {
        server.intercept(
            move |request| {
                if request.query("sig") == Some(SIGNATURE) { fault.clone() } else { Action::Pass }
            },
        );
        let errors = [
            store.put(&key, "image".into(), "image/png").await.unwrap_err(),
            store.head(&key).await.unwrap_err(),
            listing(&store).await.unwrap_err(),
            store.remove_keys(std::slice::from_ref(&key)).await.unwrap_err(),
        ];
        let shown = format!("{store:?} {errors:?}");
        assert!(!shown.contains(SIGNATURE), "{shown}");
    }
}

#[tokio::test]
async fn each_key_has_its_own_outcome() {
    let server = S3::start();
    server.intercept(|request| match request.key() {
        "avatars/absent" => Action::fail(404, "BlobNotFound"),
        "avatars/leased" => Action::fail(412, "LeaseIdMissing"),
        "avatars/soft" => Action::AddHeader("x-ms-delete-type-permanent", "false"),
        _ => Action::AddHeader("x-ms-delete-type-permanent", "true"),
    });
    let keys = ["avatars/absent", "avatars/leased", "avatars/soft", "avatars/hard"].map(key);
    let answers = played_by(&server).remove_keys(&keys).await.unwrap();
    assert!(matches!(answers[..], [Absent, Failed(_), Hidden, Removed]), "{answers:?}");
}

#[tokio::test]
async fn a_name_that_azure_could_rewrite_is_never_sent() {
    let server = S3::start();
    let keys = ["avatars/a.png.", "avatars/a./b", "avatars/a\\b"].map(key);
    let answers = played_by(&server).remove_keys(&keys).await.unwrap();
    assert!(matches!(answers[..], [Failed(_), Failed(_), Failed(_)]), "{answers:?}");
    assert_eq!(server.count(Op::Delete), 0);
}

#[tokio::test]
async fn a_busy_account_is_waited_for_and_noticed() {
    let server = S3::start();
    let store = played_by(&server);
    next_requests(&server, [Action::fail(503, "ServerBusy")]);
    assert_eq!(
        (store.remove_keys(&[key("avatars/a")]).await, store.times_throttled()),
        (Ok(vec![Removed]), 1)
    );
}

#[tokio::test]
#[ignore = "needs the Azurite server of .ci/services"]
async fn a_sas_token_and_a_connection_string_work_like_a_key() {
    let azurite = Azurite::create();
    let connection = format!(
        "AccountName={};AccountKey={};BlobEndpoint={};",
        Azurite::ACCOUNT,
        Azurite::SECRET_KEY,
        azurite.endpoint()
    );
    for credentials in [
        ("AZURE_STORAGE_SAS_TOKEN", Azurite::SAS_TOKEN),
        ("AZURE_STORAGE_KEY", Azurite::SECRET_KEY),
        ("AZURE_STORAGE_CONNECTION_STRING", &connection),
    ] {
        let changes = [("AZURE_STORAGE_ACCOUNT_KEY", ""), credentials];
        let (store, key) =
            (open_changed(&azurite.url(), azurite.env(), &changes).unwrap(), key("avatars/a b"));
        store.put(&key, "image".into(), "image/png").await.unwrap();
        assert_eq!(listed_names(&store).await, [key.as_str()]);
        assert_eq!(
            store.remove_keys(&[key.clone(), key]).await.unwrap().iter().filter(|it| **it == Removed).count(),
            1
        );
    }
}

#[tokio::test]
#[ignore = "needs the Azurite server of .ci/services"]
async fn a_wrong_key_or_container_is_the_stores_error() {
    let azurite = Azurite::create();
    azurite.fill(&["avatars/a"]);
    for store in [
        open_changed(&azurite.url(), azurite.env(), &[("AZURE_STORAGE_ACCOUNT_KEY", "d3Jvbmc=")]).unwrap(),
        open_changed("az://no-such-container", azurite.env(), &[]).unwrap(),
    ] {
        listing(&store).await.unwrap_err();
        store.remove_keys(&[key("avatars/a")]).await.unwrap_err();
    }
    assert_eq!(azurite.keys(), ["avatars/a"]);
}

#[tokio::test]
#[ignore = "needs the Azurite server of .ci/services"]
async fn folders_and_names_that_are_no_keys_are_listed_as_they_are() {
    let azurite = Azurite::create();
    azurite.put_raw("avatars/a/", &[]);
    azurite.put_raw("avatars/b//c", &[]);
    azurite.put_raw("avatars/d", &["x-ms-meta-hdi_isfolder: true"]);
    azurite.put_raw("avatars/e", &["x-ms-meta-ResourceType: directory"]);
    let listed = listing(&azurite.open()).await.unwrap();
    assert_eq!(
        Vec::from_iter(listed.iter().map(|entry| (entry.name.as_str(), entry.is_regular))),
        [("avatars/a/", true), ("avatars/b//c", true), ("avatars/d", false), ("avatars/e", true)]
    );
}

#[tokio::test]
async fn a_listing_follows_its_markers_past_an_empty_page() {
    let server = S3::start();
    server.intercept(|request| {
        let blob = |name| {
            format!(
                "<Blob><Name>{name}</Name><Properties><Content-Length>1</Content-Length></Properties></Blob>"
            )
        };
        let (blobs, next) = match request.query("marker") {
            None => (blob("avatars/a"), "2!+="),
            Some("2!+=") => (String::new(), "3"),
            Some(_) => (blob("avatars/b"), ""),
        };
        Action::Answer(format!(
            "<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker>{next}</NextMarker></EnumerationResults>"
        ))
    });
    assert_eq!(listed_names(&played_by(&server)).await, ["avatars/a", "avatars/b"]);
}
