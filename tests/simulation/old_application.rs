//! The program that blobtend takes over from: its files, its table and its legacy keys.

use std::collections::BTreeMap;

use blobtend::Time;
use blobtend_testkit::png;
use rand::RngExt;

use crate::ledger::WINDOW;
use crate::workload::OWNERS;
use crate::world::{START, World};

pub const TEMPLATE: &str = "users/{owner}/avatar.png";
/// Two windows before the start.
pub const LEGACY_WRITTEN: Time =
    Time::from_timestamp(START.timestamp() - 2 * WINDOW.num_seconds(), 0).unwrap();
const OWN_SHAPE: &str = "avatars/old/";

/// Each owner's key. An empty one is no image.
pub type Table = BTreeMap<&'static str, String>;

pub fn is_foreign(key: &str) -> bool {
    key.starts_with(OWN_SHAPE)
}

impl World<'_> {
    pub fn write_legacy_objects(&mut self) {
        for owner in OWNERS {
            if self.random.random_bool(0.8) {
                self.write_old_file(&TEMPLATE.replace("{owner}", owner));
            }
        }
    }

    /// Some of its keys look like blobtend's own, and some are shared.
    pub fn change_a_row(&mut self) {
        let (owner, number) = (self.pick(&OWNERS), self.next_image());
        let key = match self.random.random_range(0..8) {
            0 => String::new(),
            1 => self.table.values().next().cloned().unwrap_or_default(),
            2..5 => self.write_old_file(&format!("{OWN_SHAPE}{number}.png")),
            _ => self.write_old_file(&format!("avatars/{owner}/{number:032x}.png")),
        };
        self.table.insert(owner, key);
    }

    pub fn export_table(&self) -> String {
        self.table.iter().fold("owner,key\n".to_owned(), |csv, (owner, key)| format!("{csv}{owner},{key}\n"))
    }

    fn write_old_file(&mut self, key: &str) -> String {
        let image = png(self.next_image());
        self.bucket.put(key, image.into(), self.now);
        key.to_owned()
    }
}
