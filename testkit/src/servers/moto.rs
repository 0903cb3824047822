use std::ops::Deref;

use super::{Remote, curl, headers_in, require_server, signed_curl, with_headers};
use crate::aws_env::{REGION, aws_env};

const PORT: u16 = 19100;
const ACCESS_KEY: &str = "dummy-moto-key";
const SECRET_KEY: &str = "dummy-moto-secret";

/// A bucket of its own on the moto server of `.ci/services`, removed with this value. Unlike MinIO,
/// moto has ACLs.
#[derive(Debug)]
pub struct Moto(Remote);

impl Moto {
    pub fn create() -> Self {
        require_server("moto", PORT);
        let settings = [
            ("RCLONE_S3_PROVIDER", "Other"),
            ("RCLONE_S3_ENDPOINT", &endpoint()),
            ("RCLONE_S3_REGION", REGION),
            ("RCLONE_S3_ACCESS_KEY_ID", ACCESS_KEY),
            ("RCLONE_S3_SECRET_ACCESS_KEY", SECRET_KEY),
        ];
        Self(Remote::create("s3", &settings))
    }

    pub fn url(&self) -> String {
        format!("s3://{}", self.bucket())
    }

    /// The `AWS_*` variables that point a client at this server.
    pub fn env(&self) -> Vec<(String, String)> {
        aws_env(&endpoint(), ACCESS_KEY, SECRET_KEY)
    }
}

/// What rclone cannot do. Keys here must need no escaping.
impl Moto {
    /// Each header is `name: value`, such as `x-amz-acl: public-read`.
    pub fn put_with(&self, key: &str, text: &str, headers: &[&str]) {
        self.request(key, &with_headers(&["-XPUT", "--data-raw", text], headers));
    }

    /// The headers that `key` is served with, each as `name: value`.
    pub fn headers(&self, key: &str) -> Vec<String> {
        headers_in(&self.request(key, &["-I"]))
    }

    /// Whether a request without credentials can read `key`.
    pub fn is_public(&self, key: &str) -> bool {
        curl(&self.object_url(key), &["--no-fail-with-body", "-o/dev/null", "-w%{http_code}"]) == "200"
    }

    fn request(&self, key: &str, arguments: &[&str]) -> String {
        signed_curl(&self.object_url(key), ACCESS_KEY, SECRET_KEY, arguments)
    }

    fn object_url(&self, key: &str) -> String {
        format!("{}/{}/{key}", endpoint(), self.bucket())
    }
}

impl Deref for Moto {
    type Target = Remote;

    fn deref(&self) -> &Remote {
        &self.0
    }
}

fn endpoint() -> String {
    format!("http://127.0.0.1:{PORT}")
}
