//! The program that blobtend takes over from. It goes on using its files, and tells nobody.

use std::collections::BTreeMap;

use blobtend::Time;
use blobtend_testkit::png;
use chrono::TimeDelta;
use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::exports::Export;
use crate::ledger::WINDOW;
use crate::tally::Reached;
use crate::workload::OWNERS;
use crate::world::{START, World};

pub const TEMPLATE: &str = "users/{owner}/avatar.png";
/// Two windows before the start.
pub const LEGACY_WRITTEN: Time =
    Time::from_timestamp(START.timestamp() - 2 * WINDOW.num_seconds(), 0).unwrap();
const OWN_SHAPE: &str = "avatars/old/";
/// It fits the thumbnails too.
pub const KEY_PATTERN: &str = "avatars/old/(?<owner>[a-z]+)-.+";
const THUMBNAIL: &str = ".96x96.png";
/// The one owner of its second table.
pub const TEAM: &str = "team";
/// No command touches the last three, so only imports move their pointers.
const ITS_OWNERS: [&str; 6] = [OWNERS[0], OWNERS[1], OWNERS[2], "dee", "eve", TEAM];

/// Each owner's key. An empty one is no image.
pub type Table = BTreeMap<&'static str, String>;

#[derive(Default)]
pub struct Application {
    /// Empty unless it used the prefix first.
    pub table: Table,
    /// Every name that it has written under the prefix.
    pub files: BTreeMap<String, File>,
    /// Oldest first.
    pub exports: Vec<Export>,
    /// An exclusive claim says that it has.
    pub has_stopped: bool,
}

pub struct File {
    /// Whom it was last written for.
    owner: &'static str,
    pub written: Time,
    pub was_overwritten: bool,
}

/// Whether a key is in the application's shape, and not in blobtend's.
pub fn is_foreign(key: &str) -> bool {
    key.starts_with(OWN_SHAPE)
}

/// `None` unless the key is a thumbnail.
pub fn original_of(key: &str) -> Option<&str> {
    key.strip_suffix(THUMBNAIL)
}

/// How many rows show this file. No row names a thumbnail, which is shown with its original.
pub fn users_of(key: &str, table: &Table) -> usize {
    table.values().filter(|named| *named == original_of(key).unwrap_or(key)).count()
}

impl Application {
    pub fn exists(&self) -> bool {
        !self.table.is_empty()
    }

    pub fn has_overwritten(&self, key: &str) -> bool {
        self.files.get(key).is_some_and(|file| file.was_overwritten)
    }
}

impl World<'_> {
    pub fn write_legacy_objects(&mut self) {
        for owner in OWNERS {
            if self.random.random_bool(0.8) {
                let image = png(self.next_image());
                self.bucket.put(&TEMPLATE.replace("{owner}", owner), image.into(), self.now);
            }
        }
    }

    /// Leaves it with some files in use, and perhaps some leftovers.
    pub fn start_the_application(&mut self) {
        for _ in 0..6 {
            let owner = self.pick(&ITS_OWNERS);
            let key = self.write_new_file(owner);
            self.application.table.insert(owner, key);
        }
    }

    pub fn let_the_application_act(&mut self) {
        if !self.application.exists() || self.application.has_stopped {
            return;
        }
        // A second of its own, so that dates tell what came before it and what after.
        self.now += TimeDelta::seconds(1);
        let owner = self.pick(&ITS_OWNERS);
        let key = self.choose_an_image(owner);
        self.note(format_args!("the application gives {owner} {key:?}"));
        self.application.table.insert(owner, key);
        self.now += TimeDelta::seconds(1);
        if self.random.random_bool(0.2) {
            self.export();
        }
    }

    fn choose_an_image(&mut self, owner: &'static str) -> String {
        let current = self.application.table.get(owner).cloned().unwrap_or_default();
        let (reached, key) = match self.random.random_range(0..12) {
            0 => return String::new(),
            1 if let Some(key) = self.stored_file(|_, whose| whose != owner) => (Reached::FileShared, key),
            2..5 if let Some(key) = self.stored_file(|key, whose| whose == owner && key != current) => {
                (Reached::EarlierFileUsedAgain, key)
            }
            5..7 if let Some(key) = self.stored_file(|key, whose| whose == owner && is_foreign(key)) => {
                (Reached::FileOverwritten, self.write_file(owner, key))
            }
            7..9 if let Some(key) = self.freed_name() => {
                (Reached::FreedNameTaken, self.write_file(owner, key))
            }
            _ => return self.write_new_file(owner),
        };
        self.tally.reach(reached);
        key
    }

    /// One that is no thumbnail, chosen by its key and owner.
    fn stored_file(&mut self, is_wanted: impl Fn(&str, &str) -> bool) -> Option<String> {
        let stored = self.application.files.iter().filter(|(key, _)| self.bucket.objects.contains_key(*key));
        let wanted = stored.filter(|(key, file)| original_of(key).is_none() && is_wanted(key, file.owner));
        wanted.map(|(key, _)| key.clone()).choose(&mut self.random)
    }

    /// `None` if the trash has none of its files.
    pub fn go_back_to_a_trashed_file(&mut self) -> Option<()> {
        let is_gone = |key: &&String| original_of(key).is_none() && !self.bucket.objects.contains_key(*key);
        let trashed = self.trash.restorable().map(|entry| &entry.key).filter(is_gone);
        let files = trashed.filter_map(|key| Some((self.application.files.get(key)?.owner, key.clone())));
        let (owner, key) = files.choose(&mut self.random).filter(|_| !self.application.has_stopped)?;
        self.note(format_args!("the application gives {owner} the trashed {key:?}"));
        self.application.table.insert(owner, key);
        self.tally.reach(Reached::TrashedFileUsedAgain);
        Some(())
    }

    /// A name in blobtend's shape is random, and so never comes up twice.
    fn freed_name(&mut self) -> Option<String> {
        let names = self.application.files.keys().filter(|key| is_foreign(key) && original_of(key).is_none());
        names.filter(|key| !self.bucket.objects.contains_key(*key)).choose(&mut self.random).cloned()
    }

    /// Some of its keys look like blobtend's own.
    fn write_new_file(&mut self, owner: &'static str) -> String {
        let number = self.next_image();
        let key = if self.random.random_bool(0.65) {
            format!("{OWN_SHAPE}{owner}-{number}.png")
        } else {
            format!("avatars/{owner}/{number:032x}.png")
        };
        self.write_file(owner, key)
    }

    fn write_file(&mut self, owner: &'static str, key: String) -> String {
        let thumbnail = format!("{key}{THUMBNAIL}");
        let has_a_thumbnail =
            self.application.files.contains_key(&thumbnail) || is_foreign(&key) && self.random.random();
        for name in [key.clone()].into_iter().chain(has_a_thumbnail.then_some(thumbnail)) {
            let (image, was_overwritten) =
                (png(self.next_image()), self.application.files.contains_key(&name));
            self.bucket.put(&name, image.into(), self.now);
            self.application.files.insert(name, File { owner, written: self.now, was_overwritten });
        }
        key
    }
}
