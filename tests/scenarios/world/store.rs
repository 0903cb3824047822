//! A world's store, as another client sees it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use blobtend_testkit::{Action, Azurite, Gate, Gcs, Minio, Op, Order, Quirks, Request, S3};
use chrono::{TimeDelta, Utc};

use super::Call;

#[derive(Clone, Copy)]
pub enum Backend {
    Directory,
    S3,
    /// The least that passes for S3: short pages in no order, no optional API, and often busy.
    Plain,
    Minio,
    Gcs,
    Azurite,
}

pub enum Store {
    Directory(PathBuf),
    Memory(S3),
    Minio(Minio),
    Gcs(Gcs),
    Azurite(Azurite),
}

impl Store {
    pub(super) fn new(backend: Backend, folder: &Path) -> Self {
        match backend {
            Backend::Directory => Self::Directory(folder.join("objects")),
            Backend::S3 => Self::Memory(S3::start()),
            Backend::Plain => Self::Memory(plain()),
            Backend::Minio => Self::Minio(Minio::create()),
            Backend::Gcs => Self::Gcs(Gcs::start()),
            Backend::Azurite => Self::Azurite(Azurite::create()),
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Directory(root) => root.display().to_string(),
            Self::Memory(s3) => s3.url(),
            Self::Minio(minio) => minio.url(),
            Self::Gcs(gcs) => gcs.url(),
            Self::Azurite(azurite) => azurite.url(),
        }
    }

    pub(super) fn env(&self) -> Vec<(String, String)> {
        let (mut env, endpoint) = match self {
            Self::Directory(_) => return Vec::new(),
            Self::Gcs(gcs) => return gcs.env(),
            Self::Azurite(azurite) => return azurite.env(),
            Self::Memory(s3) => (s3.env(), s3.endpoint()),
            Self::Minio(minio) => (minio.env(), minio.endpoint()),
        };
        // A client that wrongly went looking for credentials would still stay on loopback.
        env.push(("AWS_METADATA_ENDPOINT".into(), endpoint));
        env
    }

    /// Every key, marks and seals too, in byte order.
    pub fn keys(&self) -> Vec<String> {
        let mut keys = match self {
            Self::Directory(root) => files_in(root, ""),
            Self::Memory(s3) => s3.keys(),
            Self::Minio(minio) => minio.keys(),
            Self::Gcs(gcs) => gcs.keys(),
            Self::Azurite(azurite) => azurite.keys(),
        };
        keys.sort();
        keys
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        match self {
            Self::Directory(root) => fs::read(root.join(key)).ok(),
            Self::Memory(s3) => s3.get(key),
            Self::Minio(minio) => minio.get(key),
            Self::Gcs(gcs) => gcs.get(key),
            Self::Azurite(azurite) => azurite.get(key),
        }
    }

    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        match self {
            Self::Directory(root) => {
                fs::create_dir_all(root.join(key).parent().unwrap()).unwrap();
                fs::write(root.join(key), bytes).unwrap();
            }
            Self::Memory(s3) => s3.put(key, bytes),
            Self::Minio(minio) => minio.put(key, bytes),
            Self::Gcs(gcs) => gcs.put(key, bytes),
            Self::Azurite(azurite) => azurite.put(key, bytes),
        }
    }

    pub fn remove(&self, key: &str) {
        match self {
            Self::Directory(root) => fs::remove_file(root.join(key)).unwrap(),
            Self::Memory(s3) => s3.remove(key),
            Self::Minio(minio) => minio.remove(key),
            Self::Gcs(gcs) => gcs.remove(key),
            Self::Azurite(azurite) => azurite.remove(key),
        }
    }

    /// Dates an object a year back. MinIO and Azurite cannot, so there it stays new.
    pub fn backdate(&self, key: &str) {
        let then = Utc::now() - TimeDelta::days(365);
        match self {
            Self::Directory(root) => File::open(root.join(key)).unwrap().set_modified(then.into()).unwrap(),
            Self::Memory(s3) => s3.set_modified(key, then),
            Self::Gcs(gcs) => gcs.set_modified(key, then),
            Self::Minio(_) | Self::Azurite(_) => {}
        }
    }

    /// Only on S3 and MinIO.
    pub fn enable_versioning(&self) {
        match self {
            Self::Minio(minio) => minio.enable_versioning(),
            _ => self.s3().enable_versioning(),
        }
    }

    /// Delete markers count too.
    pub fn count_versions(&self, key: &str) -> usize {
        match self {
            Self::Minio(minio) => minio.count_versions(key),
            _ => self.s3().versions(key).len(),
        }
    }

    /// Asserts that, marks and seals aside, exactly these keys are there.
    #[track_caller]
    pub fn holds_only(&self, expected: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut expected: Vec<_> = expected.into_iter().map(|key| key.as_ref().to_owned()).collect();
        expected.sort();
        assert_eq!(self.keys().into_iter().filter(|key| is_image(key)).collect::<Vec<_>>(), expected);
    }

    /// The names of the copies.
    pub fn trash(&self) -> Vec<String> {
        self.keys().into_iter().filter(|key| key.contains(".trash/")).collect()
    }

    #[track_caller]
    pub fn holds_no_images(&self) {
        self.holds_only([""; 0]);
    }
}

/// Only for the in-memory server.
impl Store {
    pub fn s3(&self) -> &S3 {
        let Self::Memory(s3) = self else { panic!("this scenario needs the in-memory S3 server") };
        s3
    }

    /// Undoes a removal from a versioned bucket, as its owner would.
    pub fn remove_delete_marker(&self, key: &str) {
        let (s3, marker) = (self.s3(), self.s3().versions(key).remove(0));
        assert!(marker.is_delete_marker(), "{key} has not been removed");
        let bucket = s3.url().replace("s3://", "");
        let url = format!("{}/{bucket}/{key}?versionId={}", s3.endpoint(), marker.id());
        Call::to("DELETE", &url).send().is(204);
    }

    /// Does `action` to the first request that `matches`.
    pub fn once(&self, mut matches: impl FnMut(&Request) -> bool + Send + 'static, action: Action) {
        let mut action = Some(action);
        self.s3().intercept(move |request| action.take_if(|_| matches(request)).unwrap_or(Action::Pass));
    }

    /// Does `action` to every request that `matches`.
    pub fn always(&self, matches: impl Fn(&Request) -> bool + Send + 'static, action: Action) {
        self.s3().intercept(move |request| if matches(request) { action.clone() } else { Action::Pass });
    }

    /// Holds the first request that `matches`, before the store acts on it.
    pub fn hold(&self, matches: impl FnMut(&Request) -> bool + Send + 'static) -> Gate {
        let gate = Gate::new();
        self.once(matches, Action::HoldBefore(gate.clone()));
        gate
    }

    /// Lets the store act on the first request that `matches`, and holds its answer.
    pub fn hold_answer(&self, matches: impl FnMut(&Request) -> bool + Send + 'static) -> Gate {
        let gate = Gate::new();
        self.once(matches, Action::HoldAfter(gate.clone()));
        gate
    }
}

/// Anything but a mark, a seal, a stamp or a copy in the trash.
pub fn is_image(key: &str) -> bool {
    !key.contains(".blobtend/") && !key.contains(".trash/")
}

pub fn lists_images(request: &Request) -> bool {
    request.op == Op::List && is_image(request.prefix())
}

pub fn removes_images(request: &Request) -> bool {
    matches!(request.op, Op::Delete | Op::BulkDelete) && is_image(request.key())
}

/// A key in blobtend's shape that no log knows.
pub fn unknown_key(owner: &str) -> String {
    format!("avatars/{owner}/{:032x}.png", rand::random::<u128>())
}

fn plain() -> S3 {
    let s3 = S3::start();
    s3.set_quirks(Quirks {
        order: Order::Shuffled,
        max_page_size: Some(3),
        no_bulk_delete: true,
        no_versions_api: true,
        no_multipart_api: true,
        ..Quirks::default()
    });
    let mut requests = 0;
    s3.intercept(move |_| {
        requests += 1;
        let retry_after = (requests % 2 == 0).then(|| "0".to_owned());
        match requests % 7 {
            0 => Action::Fail { status: 429, code: "TooManyRequests", retry_after },
            _ => Action::Pass,
        }
    });
    s3
}

/// Links are listed, not followed.
fn files_in(folder: &Path, prefix: &str) -> Vec<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type().unwrap().is_dir() {
            files.extend(files_in(&entry.path(), &format!("{name}/")));
        } else {
            files.push(name);
        }
    }
    files
}
