use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use super::{tool, unique_name};

static RCLONE: LazyLock<PathBuf> = LazyLock::new(|| tool("rclone"));

/// A bucket or a container of its own, removed with this value.
///
/// It is read and written through rclone, which shares no code with blobtend and so cannot
/// share a mistake in the spelling of keys.
#[derive(Debug)]
pub struct Remote {
    /// rclone's name for the kind of store.
    kind: &'static str,
    settings: Vec<(&'static str, String)>,
    bucket: String,
}

impl Remote {
    pub(super) fn create(kind: &'static str, settings: &[(&'static str, &str)]) -> Self {
        let settings = settings.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        let remote = Self { kind, settings, bucket: unique_name() };
        remote.rclone(&["mkdir"], "", &[]).unwrap();
        remote
    }

    pub fn bucket(&self) -> &str {
        &self.bucket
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
            .envs(self.settings.clone())
            .args(command)
            .arg(format!(":{}:{}/{key}", self.kind, self.bucket))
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

impl Drop for Remote {
    fn drop(&mut self) {
        if let Err(error) = self.rclone(&["purge"], "", &[]) {
            eprintln!("bucket {} was left behind: {error}", self.bucket);
        }
    }
}
