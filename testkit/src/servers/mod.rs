//! Fresh databases and buckets on the servers of `.ci/services`, which holds the same ports and
//! credentials.

mod azurite;
mod minio;
mod moto;
mod postgres;
mod remote;

use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::Command;

pub use azurite::Azurite;
pub use minio::Minio;
pub use moto::Moto;
pub use postgres::Postgres;
pub use remote::Remote;

/// The path of a program that `.ci/services install` provides, such as `rclone`, `s5cmd` or `psql`.
pub fn tool(name: &str) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/services");
    let output = Command::new("bash").args([script, "which", name]).output().expect("bash should start");
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// The body of a successful answer.
fn curl(url: &str, arguments: &[&str]) -> String {
    let mut curl = Command::new(tool("curl"));
    let output =
        curl.env_clear().args(["-q", "-sS", "--fail-with-body", url]).args(arguments).output().unwrap();
    let [body, complaint] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{complaint}{body}");
    body.into()
}

fn signed_curl(url: &str, access_key: &str, secret_key: &str, arguments: &[&str]) -> String {
    let (scope, user) =
        (format!("aws:amz:{}:s3", crate::aws_env::REGION), format!("{access_key}:{secret_key}"));
    let signing = ["--aws-sigv4", &scope, "-u", &user, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"];
    curl(url, &[&signing, arguments].concat())
}

fn with_headers<'a>(arguments: &[&'a str], headers: &[&'a str]) -> Vec<&'a str> {
    arguments.iter().copied().chain(headers.iter().flat_map(|header| ["-H", header])).collect()
}

/// Each as `name: value`, with the name in lower case.
fn headers_in(answer: &str) -> Vec<String> {
    let headers = answer.lines().filter_map(|line| line.split_once(": "));
    headers.map(|(name, value)| format!("{}: {value}", name.to_lowercase())).collect()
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
