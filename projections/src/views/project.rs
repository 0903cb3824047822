//! What an event does to the projections and the removal queue. Each database only writes it down.

use std::collections::BTreeMap;

use blobtend_domain::{Event, ObjectKey, Reason, Revision, Slot};
use serde::Serialize;

use crate::error::Result;

/// The net effect of some of one owner's events. A rebuild cuts them up differently than commands
/// did, so the outcome must not depend on where the cuts fall.
#[derive(Debug, Default)]
pub(crate) struct Changes<'a> {
    pub objects: BTreeMap<&'a ObjectKey, ObjectChange<'a>>,
    /// With their sizes. Their rows are dropped before any is added, as a key can live again.
    pub deleted: BTreeMap<&'a ObjectKey, (u64, Reason)>,
    pub pointers: BTreeMap<&'a Slot, (Option<&'a ObjectKey>, Revision)>,
    pub totals: TotalsChange,
}

/// The columns that change. A row with a size is new.
#[derive(Debug, Default, Serialize)]
pub(crate) struct ObjectChange<'a> {
    pub size: Option<u64>,
    pub etag: Option<&'a str>,
    pub content: Option<String>,
    pub selected: Option<bool>,
    pub since: Option<i64>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct TotalsChange {
    pub objects: i64,
    pub bytes: i64,
    pub selected: i64,
    pub selected_bytes: i64,
}

impl<'a> Changes<'a> {
    pub fn project(&mut self, event: &'a Event) -> Result<()> {
        let object = self.objects.entry(event.key()).or_default();
        match event {
            Event::Uploaded { size, at, .. } => {
                (object.size, object.selected, object.since) =
                    (Some(*size), Some(false), Some(at.timestamp_micros()));
                self.totals.store(1, *size);
            }
            Event::Verified(check) => {
                object.etag = check.etag.as_deref().or(object.etag);
                if let Some(content) = &check.content {
                    object.content = Some(serde_json::to_string(content)?);
                }
            }
            Event::Selected { key, size, slot, revision, .. } => {
                object.selected = Some(true);
                self.pointers.insert(slot, (Some(key), *revision));
                self.totals.select(1, *size);
            }
            Event::Superseded { size, slot, revision, at, .. } => {
                (object.selected, object.since) = (Some(false), Some(at.timestamp_micros()));
                self.pointers.insert(slot, (None, *revision));
                self.totals.select(-1, *size);
            }
            Event::Deleted { key, size, recorded, reason, .. } => {
                self.objects.remove(key);
                self.deleted.insert(key, (*size, *reason));
                self.totals.store(-i64::from(*recorded), *size);
            }
        }
        Ok(())
    }
}

impl TotalsChange {
    pub fn add(&mut self, other: &Self) {
        self.objects += other.objects;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.selected += other.selected;
        self.selected_bytes = self.selected_bytes.saturating_add(other.selected_bytes);
    }

    fn store(&mut self, count: i64, size: u64) {
        self.objects += count;
        self.bytes = self.bytes.saturating_add(count.saturating_mul(size.cast_signed()));
    }

    fn select(&mut self, count: i64, size: u64) {
        self.selected += count;
        self.selected_bytes = self.selected_bytes.saturating_add(count.saturating_mul(size.cast_signed()));
    }
}
