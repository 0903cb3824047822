//! The tools that a team would otherwise use on a bucket. Each is checked against the sorted keys.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;

use blobtend_testkit::{S3, tool};
use tempfile::NamedTempFile;

use crate::{Figure, Store};

const PREFIX: &str = "avatars/";

pub fn rclone(store: &Store, keys: &[String]) -> Figure {
    let flags = "lsf -R --fast-list --use-server-modtime";
    let mut rclone = client("rclone", store);
    rclone
        .args(flags.split(' '))
        .arg("--files-only")
        .arg(format!("{}/{PREFIX}", store.url().replace("s3://", ":s3:")));
    list(&rclone, store, keys).named(format!("`rclone {flags}`"))
}

pub fn s5cmd(store: &Store, keys: &[String]) -> Figure {
    let everything = format!("{}/{PREFIX}*", store.url());
    list(client("s5cmd", store).args(["ls", "--show-fullpath", &everything]), store, keys).named("`s5cmd ls`")
}

/// A listing for each first two characters that a key has, all at once.
pub fn split_s5cmd(store: &Store, keys: &[String]) -> Figure {
    let prefixes: BTreeSet<_> = keys.iter().map(|key| &key[..PREFIX.len() + 2]).collect();
    let script =
        file_of(prefixes.iter().map(|prefix| format!("ls --show-fullpath {}/{prefix}*", store.url())));
    let figure = list(client("s5cmd", store).arg("run").arg(script.path()), store, keys);
    figure.named(format!("`s5cmd run`, {} prefixes", prefixes.len()))
}

/// Moves every image to another folder.
pub fn s5cmd_move(store: &Store, from: &str, to: &str) -> Figure {
    let [from, to] = [from, to].map(|folder| format!("{}/{folder}/", store.url()));
    let mut s5cmd = client("s5cmd", store);
    Figure::of_success(s5cmd.args(["--log", "error", "mv", &format!("{from}*"), &to]), store.s3())
        .0
        .named("`s5cmd mv`")
}

/// Removes the orphans. Dumping the live keys is not counted against it.
pub fn boto3(store: &Store, live: &[String]) -> Figure {
    let (script, dump) = (concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/orphans.py"), file_of(live));
    let mut python = client("python3", store);
    let (figure, _) =
        Figure::of_success(python.args([script, S3::BUCKET, PREFIX]).arg(dump.path()), store.s3());
    assert!(store.images() == live, "boto3 left other keys than the live ones");
    figure.named("A boto3 script")
}

/// The live keys are dumped and sorted beforehand.
pub fn find(folder: &Path, keys: &[String], live: &[String]) -> Figure {
    let pipeline = r#"find avatars -type f | sort | comm -23 - "$0""#;
    let (mut shell, dump) = (Command::new("/bin/sh"), file_of(live));
    shell.args(["-c", pipeline]).arg(dump.path()).current_dir(folder).env("LC_ALL", "C");
    let (figure, said) = Figure::of_success(&shell, None);
    let orphans = keys.iter().filter(|key| live.binary_search(key).is_err());
    assert!(images_in(&said).iter().eq(orphans), "comm found other keys than the orphans");
    figure.named("`find | sort | comm`")
}

/// It has the store's dummy keys, and never asks a cloud's metadata address for others.
fn client(program: &str, store: &Store) -> Command {
    let aws: HashMap<_, _> = store.env().into_iter().collect();
    let mut command = Command::new(tool(program));
    command.envs(&aws).envs([
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_DEFAULT_REGION", &aws["AWS_REGION"]),
        ("RCLONE_CONFIG", "/dev/null"),
        ("RCLONE_S3_PROVIDER", "Minio"),
        ("RCLONE_S3_ENDPOINT", &aws["AWS_ENDPOINT_URL"]),
        ("RCLONE_S3_REGION", &aws["AWS_REGION"]),
        ("RCLONE_S3_ACCESS_KEY_ID", &aws["AWS_ACCESS_KEY_ID"]),
        ("RCLONE_S3_SECRET_ACCESS_KEY", &aws["AWS_SECRET_ACCESS_KEY"]),
    ]);
    if program == "s5cmd" {
        command.args(["--endpoint-url", &aws["AWS_ENDPOINT_URL"]]);
    }
    command
}

fn list(lister: &Command, store: &Store, keys: &[String]) -> Figure {
    let (figure, said) = Figure::of_success(lister, store.s3());
    assert!(images_in(&said) == keys, "{:?} listed other keys than the bucket's", lister.get_program());
    figure
}

/// A line may be a URL, a key, or what follows the prefix.
fn images_in(listing: &str) -> Vec<String> {
    let lines = listing.lines().filter(|line| !line.contains(".blobtend"));
    let key = |line: &str| format!("{PREFIX}{}", line.split_once(PREFIX).map_or(line, |(_, rest)| rest));
    let mut keys: Vec<_> = lines.map(key).collect();
    keys.sort();
    keys
}

fn file_of(lines: impl IntoIterator<Item: AsRef<str>>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    let text = lines.into_iter().fold(String::new(), |text, line| text + line.as_ref() + "\n");
    std::fs::write(&file, text).unwrap();
    file
}
