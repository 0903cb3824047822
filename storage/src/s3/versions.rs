//! What a versioned bucket still stores of keys that were removed.

use blobtend_domain::ObjectKey;
use futures::{StreamExt, TryStreamExt};

use super::S3;
use super::delete::Deletion;
use super::unlisted::{Entry, VERSIONS};
use crate::error::Result;
use crate::rest::xml;
use crate::{Proof, Removal, Store};

const LISTINGS_AT_ONCE: usize = 16;

/// The versions and delete markers of exactly one key.
#[derive(Debug)]
pub struct OldVersions {
    key: ObjectKey,
    entries: Vec<Entry>,
}

impl OldVersions {
    /// Whose versions they are.
    pub fn key(&self) -> &ObjectKey {
        &self.key
    }

    /// Their total size.
    pub fn bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.size).fold(0, u64::saturating_add)
    }

    /// How many removals it takes.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    fn targets(&self, markers: bool) -> impl Iterator<Item = Deletion<'_>> {
        let entries = self.entries.iter().filter(move |entry| entry.is_marker == markers);
        entries.map(|entry| Deletion { key: self.key.as_str(), version: Some(&entry.id), etag: None })
    }
}

impl Store {
    /// Looks up each key, in order. `None` if the store has no API for versions.
    pub async fn old_versions(&self, keys: &[ObjectKey]) -> Result<Option<Vec<OldVersions>>> {
        let Some(s3) = self.backend.as_s3() else { return Ok(None) };
        let listings: Vec<_> = keys.iter().map(|key| s3.old_versions(key)).collect();
        let found: Vec<_> = futures::stream::iter(listings).buffered(LISTINGS_AT_ONCE).try_collect().await?;
        Ok(found.into_iter().collect())
    }

    /// Removes versions for good, and answers for each key in order: `Removed` if nothing of it is
    /// left. Only the queue may call this.
    pub async fn remove_versions(&self, proof: &Proof, keys: &[OldVersions]) -> Result<Vec<Removal>> {
        let check = |old: &OldVersions| {
            if !proof.covers(self.prefix(), &old.key) {
                self.not_ours()
            } else if old.entries.iter().any(|entry| entry.is_latest && !entry.is_marker) {
                Removal::Failed("it is in the store again; `blobtend reconcile` removes it first".into())
            } else {
                Removal::Removed
            }
        };
        let mut answers: Vec<_> = keys.iter().map(check).collect();
        let Some(s3) = self.backend.as_s3() else { return Ok(answers) };
        // A marker that went before the versions under it would bring the image back.
        for markers in [false, true] {
            let going_well =
                keys.iter().zip(&answers).enumerate().filter(|(_, (_, answer))| answer.is_gone());
            let (places, targets): (Vec<_>, Vec<_>) = going_well
                .flat_map(|(place, (old, _))| old.targets(markers).map(move |target| (place, target)))
                .unzip();
            for (place, answer) in places.into_iter().zip(s3.delete(&targets, proof.deadline()).await?) {
                if let Some(of_key) = answers.get_mut(place).filter(|_| !answer.is_gone()) {
                    *of_key = answer;
                }
            }
        }
        Ok(answers)
    }
}

impl S3 {
    async fn old_versions(&self, key: &ObjectKey) -> Result<Option<OldVersions>> {
        // MinIO lists U+FFFD for a character that XML cannot carry. A key that really has U+FFFD
        // there does not start with this one, and so is not in the listing.
        let misspelt = key.as_str().replace(xml::cannot_carry, "\u{fffd}");
        // The listing also holds every longer key that starts with this one.
        let is_exact = |entry: &Entry| entry.key == key.as_str() || entry.key == misspelt;
        let entries = VERSIONS.list(&self.client, key.as_str(), is_exact, usize::MAX).await?;
        Ok(entries.map(|entries| OldVersions { key: key.clone(), entries }))
    }
}
