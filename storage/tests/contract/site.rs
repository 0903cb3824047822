//! An empty store, and another client's view of it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use blobtend_domain::ObjectKey;
use blobtend_storage::{Error, Listed, Place, Proof, Removal, Store, StoreOptions, Target};
use blobtend_testkit::{Action, Azurite, Gcs, Minio, Moto, Order, Quirks, S3};
use futures::{FutureExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt};
use tempfile::TempDir;
use tokio::time::Instant;

pub trait Site {
    /// The store's location, and the options that reach it.
    fn address(&self) -> (String, Vec<(String, String)>);

    /// Writes without the code under test.
    fn write(&self, name: &str, bytes: &[u8]);

    /// Every name, in byte order, found without the code under test.
    fn names(&self) -> Vec<String>;

    /// With the prefix `avatars`.
    fn open(&self) -> Store {
        let (location, options) = self.address();
        open(&location, options).unwrap()
    }

    fn fill(&self, names: &[&str]) {
        names.iter().for_each(|name| self.write(name, b"bytes"));
    }
}

pub fn open(location: &str, options: Vec<(String, String)>) -> Result<Store, Error> {
    Store::open(place(location), &StoreOptions::from_iter(options))
}

/// An empty value takes the option away.
pub fn open_changed(
    location: &str,
    mut options: Vec<(String, String)>,
    changes: &[(&str, &str)],
) -> Result<Store, Error> {
    options.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    options.extend(changes.iter().map(|&(name, value)| (name.into(), value.into())));
    open(location, options)
}

pub fn open_custom(objects: Arc<dyn ObjectStore>) -> Store {
    Store::open(place("custom://ours"), &StoreOptions::default().with_object_store("ours", objects)).unwrap()
}

fn place(location: &str) -> Place {
    Place { store: location.parse().unwrap(), prefix: "avatars".parse().unwrap() }
}

/// Asserts a mistake in the settings that gives this hint, and not the secret `hunter2`.
#[track_caller]
pub fn assert_refused(opened: Result<Store, Error>, hint: &str) {
    let error = opened.expect_err(hint);
    assert!(
        matches!(&error, Error::Settings(why) if why.contains(hint) && !why.contains("hunter2")),
        "{error}"
    );
}

pub fn key(name: &str) -> ObjectKey {
    name.parse().unwrap()
}

pub fn proof() -> Proof {
    Proof::new(Instant::now(), None)
}

pub fn targets(keys: &[ObjectKey]) -> Vec<Target> {
    keys.iter().cloned().map(Target::from).collect()
}

pub trait RemoveKeys {
    /// With a fresh proof, and on no condition.
    async fn remove_keys(&self, keys: &[ObjectKey]) -> Result<Vec<Removal>, Error>;
}

impl RemoveKeys for Store {
    async fn remove_keys(&self, keys: &[ObjectKey]) -> Result<Vec<Removal>, Error> {
        self.remove(&proof(), &targets(keys)).await
    }
}

/// Everything under the prefix, in byte order.
pub async fn listing(store: &Store) -> Result<Vec<Listed>, Error> {
    let mut listed = store.list(store.prefix().as_str()).try_concat().await?;
    listed.sort();
    Ok(listed)
}

pub async fn listed_names(store: &Store) -> Vec<String> {
    listing(store).await.unwrap().into_iter().map(|entry| entry.name).collect()
}

/// Does this to the next requests, one each, and lets the later ones pass.
pub fn next_requests(s3: &S3, actions: impl IntoIterator<Item = Action>) {
    let mut actions = Vec::from_iter(actions).into_iter();
    s3.intercept(move |_| actions.next().unwrap_or(Action::Pass));
}

pub fn quirky_s3() -> S3 {
    let s3 = S3::start();
    s3.set_quirks(Quirks {
        order: Order::Shuffled,
        max_page_size: Some(2),
        empty_page_every: Some(2),
        no_bulk_delete: true,
        ..Quirks::default()
    });
    s3
}

impl Site for TempDir {
    fn address(&self) -> (String, Vec<(String, String)>) {
        (self.path().display().to_string(), Vec::new())
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn names(&self) -> Vec<String> {
        let mut names = files_in(self.path(), "");
        names.sort();
        names
    }
}

fn files_in(folder: &Path, stem: &str) -> Vec<String> {
    let files = |entry: fs::DirEntry| {
        let name = format!("{stem}{}", entry.file_name().display());
        if entry.file_type().unwrap().is_dir() { files_in(&entry.path(), &(name + "/")) } else { vec![name] }
    };
    folder.read_dir().unwrap().map(Result::unwrap).flat_map(files).collect()
}

/// The testkit's servers all have the same methods.
macro_rules! servers {
    ($($server:ty),+) => {$(
        impl Site for $server {
            fn address(&self) -> (String, Vec<(String, String)>) {
                (self.url(), self.env())
            }

            fn write(&self, name: &str, bytes: &[u8]) {
                self.put(name, bytes);
            }

            fn names(&self) -> Vec<String> {
                self.keys()
            }
        }
    )+};
}

servers!(S3, Gcs, Minio, Moto, Azurite);

/// It never has to wait, and its clones share their objects.
impl Site for InMemory {
    fn address(&self) -> (String, Vec<(String, String)>) {
        ("custom://ours".into(), Vec::new())
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let path = object_store::path::Path::parse(name).unwrap();
        self.put(&path, bytes.to_vec().into()).now_or_never().unwrap().unwrap();
    }

    fn names(&self) -> Vec<String> {
        self.list(None).map_ok(|meta| meta.location.into()).try_collect().now_or_never().unwrap().unwrap()
    }

    fn open(&self) -> Store {
        open_custom(Arc::new(self.clone()))
    }
}
