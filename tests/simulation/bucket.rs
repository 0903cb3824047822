//! What the store really holds, and has held.

use std::collections::BTreeMap;

use blobtend::Time;
use blobtend::object_store::ObjectMeta;
use blobtend_domain::Digest;
use bytes::Bytes;

pub const PREFIX: &str = "avatars/";

/// Marks and the like, in the prefix or in any other folder.
pub fn is_bookkeeping(key: &str) -> bool {
    key.contains(".blobtend/")
}

pub fn is_trash(key: &str) -> bool {
    key.contains("/.trash/")
}

#[derive(Clone)]
pub struct Object {
    pub bytes: Bytes,
    pub sha256: Digest,
    pub modified: Time,
    /// The change that wrote it.
    version: usize,
}

#[derive(Default)]
pub struct Bucket {
    pub objects: BTreeMap<String, Object>,
    /// Every put and removal, in order.
    changes: Vec<(String, Option<Object>)>,
}

impl Object {
    pub fn etag(&self) -> String {
        format!("v{}", self.version)
    }

    pub fn meta(&self, key: &str) -> ObjectMeta {
        let (size, e_tag) = (self.bytes.len() as u64, Some(self.etag()));
        ObjectMeta { location: key.into(), last_modified: self.modified, size, e_tag, version: None }
    }
}

impl Bucket {
    pub fn put(&mut self, key: &str, bytes: Bytes, modified: Time) {
        let object = Object { sha256: Digest::of(&bytes), bytes, modified, version: self.changes.len() };
        self.objects.insert(key.to_owned(), object.clone());
        self.changes.push((key.to_owned(), Some(object)));
    }

    /// Whether it was there.
    pub fn remove(&mut self, key: &str) -> bool {
        self.changes.push((key.to_owned(), None));
        self.objects.remove(key).is_some()
    }

    /// A folder as it was so many changes ago.
    pub fn list(&self, folder: &str, changes_ago: usize) -> Vec<ObjectMeta> {
        let changes = &self.changes[..self.changes.len().saturating_sub(changes_ago)];
        let mut latest = BTreeMap::new();
        for (key, object) in changes.iter().filter(|(key, _)| key.starts_with(folder)) {
            latest.insert(key, object);
        }
        latest.into_iter().filter_map(|(key, object)| Some(object.as_ref()?.meta(key))).collect()
    }

    pub fn first_written(&self, key: &str) -> Option<Time> {
        self.changes
            .iter()
            .find_map(|(name, object)| object.as_ref().filter(|_| name == key))
            .map(|it| it.modified)
    }

    /// Everything that a name has held, oldest first.
    pub fn versions(&self, key: &str) -> impl Iterator<Item = &Object> {
        self.changes.iter().filter(move |(name, _)| name == key).filter_map(|(_, object)| object.as_ref())
    }

    pub fn has_held(&self, key: &str, sha256: Digest) -> bool {
        self.versions(key).any(|object| object.sha256 == sha256)
    }

    pub fn was_written_again(&self, key: &str, sha256: Digest) -> bool {
        self.versions(key).filter(|object| object.sha256 == sha256).count() > 1
    }

    pub fn was_ever_removed(&self, key: &str) -> bool {
        self.changes.iter().any(|(name, object)| name == key && object.is_none())
    }

    /// The names that a reconcile must account for.
    pub fn images(&self) -> impl Iterator<Item = &String> {
        self.objects.keys().filter(|key| key.starts_with(PREFIX) && !is_bookkeeping(key) && !is_trash(key))
    }

    pub fn has_a_mark(&self) -> bool {
        self.objects.keys().any(|key| key.starts_with(PREFIX) && key.contains(".blobtend/marks/"))
    }
}
