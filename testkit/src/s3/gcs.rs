use std::ops::Deref;

use super::{S3, Shared};
use crate::aws_env::variables;

/// A mock of Google Cloud Storage's XML API: the in-memory [`S3`] server in Google's dialect, and
/// filled, read and broken in the same way. It accepts one bearer token.
pub struct Gcs(S3);

impl Gcs {
    /// The secret in [`env`](Self::env), for tests that look for leaks.
    pub const TOKEN: &str = "dummy-gcs-token";

    pub fn start() -> Self {
        Self(S3::start_with(Shared { speaks_gcs: true, ..Shared::default() }))
    }

    pub fn url(&self) -> String {
        format!("gs://{}", S3::BUCKET)
    }

    /// The `GOOGLE_*` variables that point a client at this server.
    pub fn env(&self) -> Vec<(String, String)> {
        variables([
            ("GOOGLE_BASE_URL", &self.endpoint()),
            ("GOOGLE_ALLOW_HTTP", "true"),
            ("GOOGLE_BEARER_TOKEN", Self::TOKEN),
        ])
    }
}

impl Deref for Gcs {
    type Target = S3;

    fn deref(&self) -> &S3 {
        &self.0
    }
}
