//! The promises that must hold after every step, and what a second database or a restore does to
//! them.

use std::collections::{BTreeMap, BTreeSet};

use crate::bucket::Bucket;
use crate::ledger::Ledger;
use crate::old_application::Application;
use crate::process::Role;

#[derive(Default)]
pub struct Oracle {
    /// The original database's log.
    pub ledger: Ledger,
    /// How often the store has confirmed each key's removal.
    pub confirmed: BTreeMap<String, u64>,
    /// The owners for whom an erase has been asked.
    pub erased: BTreeSet<String>,
    /// What the rival has stored, which only a claim gives up.
    pub rivals_objects: BTreeSet<String>,
    /// A run has cleaned on the word of the log up to here, so a seal must vouch for that much.
    sealed_up_to: u64,
    /// The database lacks sealed events, and has not been claimed since.
    pub is_behind: bool,
    pub was_restored: bool,
    /// Deleted before the restore. The promises end where a database loses what it committed, so
    /// these may be gone although the backup points at them.
    forfeit: BTreeSet<String>,
    /// Names that may lack their bytes through no fault of blobtend's: a fault removed one or cut its
    /// restore short, or a request that the store cannot make conditional arrived late.
    pub damaged: BTreeSet<String>,
}

impl Oracle {
    /// Each pointer names the bytes that were verified, unless the application has written over them.
    pub fn check_pointers(&self, bucket: &Bucket, application: &Application) {
        for (name, key) in self.ledger.selected().filter(|(name, _)| !self.damaged.contains(*name)) {
            let verified = key.verified.as_ref().unwrap_or_else(|| panic!("{name} was never verified"));
            let Some(object) = bucket.objects.get(name) else {
                assert!(self.forfeit.contains(name), "a pointer names {name}, which is not in the store");
                continue;
            };
            let is_same = match verified.sha256() {
                Some(sha256) => sha256 == object.sha256,
                // A restore gives the same bytes another ETag.
                None => bucket
                    .versions(name)
                    .any(|it| verified.etag == Some(it.etag()) && it.sha256 == object.sha256),
            };
            let is_intact = is_same && verified.size == object.bytes.len() as u64;
            assert!(is_intact || application.has_overwritten(name), "{name} is not what was verified");
        }
    }

    /// A process has asked the store to remove an image.
    pub fn check_removal(&mut self, by: Role, key: &str, is_overtaken: bool) {
        assert_ne!(by, Role::Rival, "a database without a claim removes {key}");
        assert!(!self.rivals_objects.contains(key), "another database's upload {key} is removed");
        if is_overtaken && self.ledger.keys.get(key).is_some_and(|key| key.goes_on_from_another_life()) {
            self.damaged.insert(key.to_owned());
            return;
        }
        if self.forfeit.contains(key) {
            return;
        }
        assert!(!self.is_behind, "a backup from before the last run removes {key}");
        let deleted_at =
            self.ledger.deleted_at(key).unwrap_or_else(|| panic!("{key} is removed, but not deleted"));
        self.cleaned_at(deleted_at);
    }

    pub fn check_erased(&self, owner: &str) {
        assert!(self.erased.contains(owner), "nobody asked to erase {owner}");
    }

    pub fn cleaned_at(&mut self, position: u64) {
        self.sealed_up_to = self.sealed_up_to.max(position);
    }

    pub fn restore(&mut self, backup: Ledger) {
        let lost = std::mem::replace(&mut self.ledger, backup);
        // A run that began before the restore goes on with the patterns that it has read.
        self.ledger.has_had_a_pattern = lost.has_had_a_pattern;
        self.forfeit.extend(
            lost.keys
                .keys()
                .filter(|key| lost.deleted_at(key).is_some() || lost.keys[*key].lives > 1)
                .cloned(),
        );
        (self.was_restored, self.is_behind) = (true, self.ledger.position < self.sealed_up_to);
    }

    /// A person has said that the original, as it is now, knows the prefix's images.
    pub fn claim(&mut self) {
        self.rivals_objects.clear();
        self.is_behind = false;
    }

    pub fn forbids_cleaning(&self) -> bool {
        self.is_behind || !self.rivals_objects.is_empty()
    }
}
