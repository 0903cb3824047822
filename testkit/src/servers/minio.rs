use std::ops::Deref;

use super::{Remote, curl, require_server};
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
        let (scope, user) = (format!("aws:amz:{REGION}:s3"), format!("{ACCESS_KEY}:{}", Self::SECRET_KEY));
        let signing = ["--aws-sigv4", &scope, "-u", &user, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"];
        curl(&format!("{}/{}{target}", endpoint(), self.bucket()), &[&signing, arguments].concat())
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
