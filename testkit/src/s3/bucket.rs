//! What the bucket holds, and how writes change it. Knows nothing of HTTP.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::object::{Object, Timestamp, Version, VersionId, VersionState};

#[derive(Default)]
pub struct Bucket {
    /// The latest version of each key, unless that is a delete marker.
    visible: BTreeMap<Box<str>, Object>,
    /// Every version of each key, newest first. Absent until versioning is enabled.
    history: Option<BTreeMap<Box<str>, Vec<Version>>>,
    last_id: u64,
    /// When each multipart upload began, by key and upload id.
    pub uploads: BTreeMap<(String, String), Arc<Timestamp>>,
    pub undeletable: HashSet<String>,
    pub clock_offset: TimeDelta,
}

impl Bucket {
    pub fn now(&self) -> DateTime<Utc> {
        Utc::now() + self.clock_offset
    }

    pub fn get(&self, key: &str) -> Option<&Object> {
        self.visible.get(key)
    }

    pub fn objects_from<'a>(&'a self, first: &str) -> impl Iterator<Item = (&'a str, &'a Object)> + use<'a> {
        let range = self.visible.range::<str, _>((Included(first), Unbounded));
        range.map(|(key, object)| (&**key, object))
    }

    /// Newest first.
    pub fn versions(&self, key: &str) -> Vec<Version> {
        match &self.history {
            Some(history) => history.get(key).cloned().unwrap_or_default(),
            None => self.get(key).map(Version::null).into_iter().collect(),
        }
    }

    /// Includes the keys that a delete marker hides.
    pub fn all_keys_from(&self, first: &str) -> Box<dyn Iterator<Item = &str> + '_> {
        match &self.history {
            Some(history) => {
                let range = history.range::<str, _>((Included(first), Unbounded));
                Box::new(range.map(|(key, _)| &**key))
            }
            None => Box::new(self.objects_from(first).map(|(key, _)| key)),
        }
    }

    pub fn is_versioned(&self) -> bool {
        self.history.is_some()
    }

    pub fn enable_versioning(&mut self) {
        let objects = self.visible.iter();
        let nulls = objects.map(|(key, object)| (key.clone(), vec![Version::null(object)]));
        self.history.get_or_insert_with(|| nulls.collect());
    }

    /// Returns the id of the new version, if the bucket keeps versions.
    pub fn put(&mut self, key: Box<str>, object: Object) -> Option<VersionId> {
        let id = self.add_version(&key, || VersionState::Stored(object.clone()));
        self.visible.insert(key, object);
        id
    }

    /// Changes an object in place, as no S3 request can.
    pub fn edit(&mut self, key: &str, change: impl FnOnce(&mut Object)) {
        let Some(object) = self.visible.get_mut(key) else {
            panic!("the bucket has no object {key:?}");
        };
        change(object);
        if let Some(history) = &mut self.history {
            history.get_mut(key).unwrap()[0].state = VersionState::Stored(object.clone());
        }
    }

    /// Returns the id of the delete marker that this added or removed, if any.
    pub fn delete(&mut self, key: &str, version: Option<VersionId>) -> Option<VersionId> {
        if let Some(id) = version {
            let removed = self.remove_version(key, id)?;
            return removed.is_delete_marker().then_some(id);
        }
        self.visible.remove(key);
        let now = self.now();
        // As on S3, even a key that never existed gets a marker.
        self.add_version(key, || VersionState::DeleteMarker(Timestamp::new(now)))
    }

    pub fn start_upload(&mut self, key: &str, initiated: DateTime<Utc>) -> String {
        self.last_id += 1;
        let id = format!("upload-{:010}", self.last_id);
        let initiated = Timestamp::new(initiated);
        self.uploads.insert((key.into(), id.clone()), initiated);
        id
    }

    fn add_version(&mut self, key: &str, state: impl FnOnce() -> VersionState) -> Option<VersionId> {
        let versions = self.history.as_mut()?.entry(key.into()).or_default();
        self.last_id += 1;
        let id = VersionId(self.last_id);
        versions.insert(0, Version { id, state: state() });
        Some(id)
    }

    fn remove_version(&mut self, key: &str, id: VersionId) -> Option<Version> {
        let mut versions = self.versions(key);
        let removed = versions.remove(versions.iter().position(|version| version.id == id)?);
        match versions.first().and_then(Version::object) {
            Some(uncovered) => self.visible.insert(key.into(), uncovered.clone()),
            None => self.visible.remove(key),
        };
        if let Some(history) = &mut self.history {
            history.remove(key);
            if !versions.is_empty() {
                history.insert(key.into(), versions);
            }
        }
        Some(removed)
    }
}
