//! Signed URLs. MinIO and Azurite check them for real; GCS's are checked against Google's format.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use blobtend_domain::{Digest, Retention, Term};
use blobtend_storage::{Access, SignedUrl, Store};
use blobtend_testkit::{Azurite, Gcs, Minio, S3};
use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::json;

use crate::site::{Site, key, open_changed};

const AWKWARD: [&str; 7] =
    ["a.png", "50% a+b.png", "a%20b", "a#b?c&d=e", "é/日本.png", "=40/~*'(),;:@", "a|[b]"];

fn minutes_ago(minutes: i64) -> Term {
    Term::starting(Utc::now() - TimeDelta::minutes(minutes), Retention::LINK_LIFETIME)
}

async fn sign(store: &Store, access: Access, name: &str, term: Term) -> Option<SignedUrl> {
    store.sign(access, &key(name), term).await.unwrap()
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn send(method: Method, signed: &SignedUrl, body: &str) -> (u16, String) {
    let mut request = client().request(method, &signed.url);
    for (name, value) in &signed.headers {
        request = request.header(name, value);
    }
    if !body.is_empty() {
        request = request.body(body.to_owned());
    }
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn a_url_allows_one_thing_to_one_object_for_its_term(site: impl Site) {
    let (store, term) = (site.open(), minutes_ago(7));
    let mut names = AWKWARD.map(|name| format!("avatars/{name}"));
    for name in &names {
        let write = sign(&store, Access::Write, name, term).await.unwrap();
        assert!(matches!(send(Method::PUT, &write, name).await, (200 | 201, _)), "{name}");
        let read = sign(&store, Access::Read, name, term).await.unwrap();
        assert_eq!(send(Method::GET, &read, "").await, (200, name.clone()));
        assert_eq!(sign(&site.open(), Access::Read, name, term).await.unwrap().url, read.url);
    }
    names.sort();
    assert_eq!(site.names(), names);

    let url = async |access, term| sign(&store, access, "avatars/a.png", term).await.unwrap();
    let (read, write) = (url(Access::Read, term).await, url(Access::Write, term).await);
    let moved = SignedUrl::from(read.url.replace("a.png", "a%2520b"));
    let read_as_write = SignedUrl { url: read.url, headers: write.headers.clone() };
    for (method, refused, body) in [
        (Method::GET, &moved, ""),
        (Method::PUT, &read_as_write, "other"),
        (Method::GET, &write, ""),
        (Method::DELETE, &write, ""),
        (Method::GET, &url(Access::Read, minutes_ago(16)).await, ""),
        (Method::PUT, &url(Access::Write, minutes_ago(16)).await, "other"),
    ] {
        assert_eq!(send(method, refused, body).await.0, 403);
    }
    assert_eq!(store.read(&key("avatars/a.png"), 99).await.unwrap().unwrap().1.unwrap(), "avatars/a.png");
}

#[tokio::test]
#[ignore = "needs the MinIO server of .ci/services"]
async fn minio_honours_a_url_for_one_thing_and_its_term() {
    a_url_allows_one_thing_to_one_object_for_its_term(Minio::create()).await;
}

#[tokio::test]
#[ignore = "needs the MinIO server of .ci/services"]
async fn minio_lets_any_page_send_an_upload_by_default() {
    let (minio, origin) = (Minio::create(), "https://app.example.com");
    let put = sign(&minio.open(), Access::Write, "avatars/a", minutes_ago(0)).await.unwrap();
    let preflight = client().request(Method::OPTIONS, put.url).header("origin", origin);
    let answer = preflight.header("access-control-request-method", "PUT").send().await.unwrap();
    assert_eq!(answer.headers()["access-control-allow-origin"], origin);
}

#[tokio::test]
#[ignore = "needs the Azurite server of .ci/services"]
async fn azurite_honours_a_url_for_one_thing_and_its_term() {
    a_url_allows_one_thing_to_one_object_for_its_term(Azurite::create()).await;
}

#[tokio::test]
async fn a_service_accounts_key_signs_googles_canonical_request_without_asking_anyone() {
    let (gcs, pair) = (Gcs::start(), KeyPair::generate(KeySize::Rsa2048).unwrap());
    let der = BASE64_STANDARD.encode(pair.as_der().unwrap().as_ref());
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n");
    let account = json!({ "private_key": pem, "private_key_id": "1", "client_email": "me@example.com" });
    let changes = [("GOOGLE_BEARER_TOKEN", ""), ("GOOGLE_SERVICE_ACCOUNT_KEY", &account.to_string())];
    let store = open_changed(&gcs.url(), gcs.env(), &changes).unwrap();
    let term = Term::starting("2027-01-02T03:04:05Z".parse().unwrap(), Retention::LINK_LIFETIME);

    let url = sign(&store, Access::Read, "avatars/é 5%+#.png", term).await.unwrap().url;

    let path = "/bucket/avatars/%C3%A9%205%25%2B%23.png";
    let query = "X-Goog-Algorithm=GOOG4-RSA-SHA256\
                 &X-Goog-Credential=me%40example.com%2F20270102%2Fauto%2Fstorage%2Fgoog4_request\
                 &X-Goog-Date=20270102T030405Z&X-Goog-Expires=900&X-Goog-SignedHeaders=host";
    let (unsigned, signature) = url.split_once("&X-Goog-Signature=").unwrap();
    assert_eq!(unsigned, format!("{}{path}?{query}", gcs.endpoint()));
    let host = gcs.endpoint().replace("http://", "");
    let request = Digest::of(format!("GET\n{path}\n{query}\nhost:{host}\n\nhost\nUNSIGNED-PAYLOAD"));
    let signed =
        format!("GOOG4-RSA-SHA256\n20270102T030405Z\n20270102/auto/storage/goog4_request\n{request}");
    let public_key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, pair.public_key());
    public_key.verify(signed.as_bytes(), &hex::decode(signature).unwrap()).unwrap();
}

#[tokio::test]
async fn credentials_that_cannot_sign_give_no_url() {
    let (s3, gcs, folder) = (S3::start(), Gcs::start(), tempfile::tempdir().unwrap());
    let on_s3 = |changes| open_changed(&s3.url(), s3.env(), changes).unwrap();
    let on_azure = [
        ("AZURE_STORAGE_ENDPOINT", &*s3.endpoint()),
        ("AZURE_ALLOW_HTTP", "true"),
        ("AZURE_STORAGE_ACCOUNT_NAME", Azurite::ACCOUNT),
        ("AZURE_STORAGE_SAS_TOKEN", Azurite::SAS_TOKEN),
    ];
    let customer_key = BASE64_STANDARD.encode([7; 32]);
    let sse_c = [("AWS_SERVER_SIDE_ENCRYPTION", "sse-c"), ("AWS_SSE_CUSTOMER_KEY_BASE64", &customer_key)];
    let stores = [
        folder.open(),
        object_store::memory::InMemory::new().open(),
        gcs.open(),
        open_changed("az://container", Vec::new(), &on_azure).unwrap(),
        on_s3(&[("AWS_SKIP_SIGNATURE", "true")]),
        on_s3(&sse_c),
    ];
    for store in stores {
        assert!(sign(&store, Access::Read, "avatars/a", minutes_ago(0)).await.is_none(), "{store:?}");
    }

    let encrypting = on_s3(&[("AWS_SERVER_SIDE_ENCRYPTION", "aws:kms")]);
    assert!(sign(&encrypting, Access::Read, "avatars/a", minutes_ago(0)).await.is_some());
    assert!(sign(&encrypting, Access::Write, "avatars/a", minutes_ago(0)).await.is_none());
}
