use std::ops::Deref;

use super::{Remote, headers_in, require_server, signed_curl, with_headers};
use crate::aws_env::{REGION, aws_env};

const PORT: u16 = 19000;
const ACCESS_KEY: &str = "dummy-minio-key";

/// A bucket of its own on the MinIO server of `.ci/services`, removed with this value.
#[derive(Debug)]
pub struct Minio(Remote);

impl Minio {
    /// The secret in [`env`](Self::env), for tests that look for leaks.
    pub const SECRET_KEY: &str = "dummy-minio-secret";

    pub fn create() -> Self {
        require_server("MinIO", PORT);
        let settings = [
            ("RCLONE_S3_PROVIDER", "Minio"),
            ("RCLONE_S3_ENDPOINT", &endpoint()),
            ("RCLONE_S3_REGION", REGION),
            ("RCLONE_S3_ACCESS_KEY_ID", ACCESS_KEY),
            ("RCLONE_S3_SECRET_ACCESS_KEY", Self::SECRET_KEY),
        ];
        Self(Remote::create("s3", &settings))
    }

    pub fn endpoint(&self) -> String {
        endpoint()
    }

    pub fn url(&self) -> String {
        format!("s3://{}", self.bucket())
    }

    /// The `AWS_*` variables that point a client at this server.
    pub fn env(&self) -> Vec<(String, String)> {
        aws_env(&endpoint(), ACCESS_KEY, Self::SECRET_KEY)
    }
}

/// What rclone cannot do. Keys here must need no escaping.
impl Minio {
    pub fn enable_versioning(&self) {
        let enabled = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
        self.request("?versioning=", &["-XPUT", "-d", enabled]);
    }

    /// Each header is `name: value`.
    pub fn put_with(&self, key: &str, text: &str, headers: &[&str]) {
        self.request(&format!("/{key}"), &with_headers(&["-XPUT", "--data-raw", text], headers));
    }

    /// The headers that `key` is served with, each as `name: value`.
    pub fn headers(&self, key: &str) -> Vec<String> {
        headers_in(&self.request(&format!("/{key}"), &["-I"]))
    }

    /// How many versions and delete markers `key` has.
    pub fn count_versions(&self, key: &str) -> usize {
        self.count_listed("versions", key)
    }

    pub fn start_multipart(&self, key: &str) {
        self.request(&format!("/{key}?uploads="), &["-XPOST"]);
    }

    /// How many unfinished multipart uploads `key` has.
    pub fn count_multiparts(&self, key: &str) -> usize {
        self.count_listed("uploads", key)
    }

    fn count_listed(&self, what: &str, key: &str) -> usize {
        let listing = self.request(&format!("?prefix={}&{what}=", key.replace('/', "%2F")), &[]);
        listing.matches(&format!("<Key>{key}</Key>")).count()
    }

    fn request(&self, target: &str, arguments: &[&str]) -> String {
        signed_curl(
            &format!("{}/{}{target}", endpoint(), self.bucket()),
            ACCESS_KEY,
            Self::SECRET_KEY,
            arguments,
        )
    }
}

impl Deref for Minio {
    type Target = Remote;

    fn deref(&self) -> &Remote {
        &self.0
    }
}

fn endpoint() -> String {
    format!("http://127.0.0.1:{PORT}")
}
