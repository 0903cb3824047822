//! Fresh databases and buckets on the servers of `.ci/services`, which holds the same ports and
//! credentials.

mod minio;
mod postgres;

use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::Command;

pub use minio::Minio;
pub use postgres::Postgres;

/// The path of a program that `.ci/services install` provides, such as `rclone`, `s5cmd` or `psql`.
pub fn tool(name: &str) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/services");
    let output = Command::new("bash").args([script, "which", name]).output().expect("bash should start");
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

fn require_server(name: &str, port: u16) {
    if let Err(error) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) {
        panic!(
            "{name} does not answer on 127.0.0.1:{port} ({error}); \
             run `.ci/services install` and `.ci/services start`"
        );
    }
}

/// Valid both as a bucket name and as an unquoted SQL identifier.
fn unique_name() -> String {
    format!("test{:016x}", rand::random::<u64>())
}
