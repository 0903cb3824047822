//! An empty store, and another client's view of it.

use std::fs;
use std::path::Path;

use blobtend_domain::ObjectKey;
use blobtend_storage::{Error, Listed, Place, Store, StoreOptions};
use blobtend_testkit::{Action, Minio, Order, Quirks, S3};
use futures::TryStreamExt;
use tempfile::TempDir;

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
    let place = Place { store: location.parse().unwrap(), prefix: "avatars".parse().unwrap() };
    Store::open(place, &StoreOptions::from_iter(options))
}

pub fn key(name: &str) -> ObjectKey {
    name.parse().unwrap()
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

impl Site for S3 {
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

impl Site for Minio {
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
