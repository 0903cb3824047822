use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use super::{require_server, tool, unique_name};
use crate::aws_env::{REGION, aws_env};

const PORT: u16 = 19000;
const ACCESS_KEY: &str = "dummy-minio-key";

static RCLONE: LazyLock<PathBuf> = LazyLock::new(|| tool("rclone"));

/// A bucket of its own on the MinIO server of `.ci/services`, removed with this value.
///
/// It is read and written through rclone, which shares no code with blobtend and so cannot
/// share a mistake in the spelling of keys.
#[derive(Debug)]
pub struct Minio {
    bucket: String,
}

impl Minio {
    /// The secret in [`env`](Self::env), for tests that look for leaks.
    pub const SECRET_KEY: &str = "dummy-minio-secret";

    pub fn create() -> Self {
        require_server("MinIO", PORT);
        let minio = Self { bucket: unique_name() };
        minio.rclone(&["mkdir"], "", &[]).unwrap();
        minio
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{PORT}")
    }

    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    pub fn url(&self) -> String {
        format!("s3://{}", self.bucket)
    }

    /// The `AWS_*` variables that point a client at this server.
    pub fn env(&self) -> Vec<(String, String)> {
        aws_env(&self.endpoint(), ACCESS_KEY, Self::SECRET_KEY)
    }

    /// Every key, in byte order.
    pub fn keys(&self) -> Vec<String> {
        let command = ["lsf", "--recursive", "--files-only", "--fast-list"];
        let listing = String::from_utf8(self.rclone(&command, "", &[]).unwrap()).unwrap();
        let mut keys: Vec<_> = listing.lines().map(str::to_owned).collect();
        keys.sort();
        keys
    }

    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        self.rclone(&["rcat"], key, bytes.as_ref()).unwrap();
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        // rclone takes a missing key for a folder, and prints what lies below it.
        let exists = self.keys().iter().any(|listed| listed == key);
        exists.then(|| self.rclone(&["cat"], key, &[]).unwrap())
    }

    pub fn remove(&self, key: &str) {
        self.rclone(&["deletefile"], key, &[]).unwrap();
    }

    fn rclone(&self, command: &[&str], key: &str, input: &[u8]) -> Result<Vec<u8>, String> {
        let mut child = Command::new(&*RCLONE)
            .env_clear()
            .env("RCLONE_CONFIG", "/dev/null")
            .env("RCLONE_S3_PROVIDER", "Minio")
            .env("RCLONE_S3_ENDPOINT", self.endpoint())
            .env("RCLONE_S3_REGION", REGION)
            .env("RCLONE_S3_ACCESS_KEY_ID", ACCESS_KEY)
            .env("RCLONE_S3_SECRET_ACCESS_KEY", Self::SECRET_KEY)
            .args(command)
            .arg(format!(":s3:{}/{key}", self.bucket))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("rclone should start");
        let written = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        if written.is_ok() && output.status.success() {
            Ok(output.stdout)
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into_owned())
        }
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        if let Err(error) = self.rclone(&["purge"], "", &[]) {
            eprintln!("bucket {} was left behind: {error}", self.bucket);
        }
    }
}
