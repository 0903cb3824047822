//! The rows that the projections should hold, in the form in which a snapshot reads them.

use blobtend_domain::{Event, ObjectKey, OwnerId, Revision, Slot};

use super::project::{Changes, TotalsChange};
use crate::db::dialect::FIELD;
use crate::error::Result;

/// Follows the events of one key or of one slot at a time, and writes their changes down as an
/// append would.
#[derive(Debug, Default)]
pub struct Projector {
    object: Option<ObjectRow>,
    pointer: Option<(Option<ObjectKey>, Revision)>,
    totals: TotalsChange,
}

#[derive(Debug, Default)]
struct ObjectRow {
    size: u64,
    etag: Option<String>,
    content: Option<String>,
    selected: bool,
    since: i64,
}

impl Projector {
    /// What stands between a row's columns.
    pub const SEPARATOR: char = FIELD;

    /// Takes in the next event.
    pub fn follow(&mut self, event: &Event) -> Result<()> {
        let mut changes = Changes::default();
        changes.project(event)?;
        for change in changes.objects.into_values() {
            if let Some(size) = change.size {
                self.object = Some(ObjectRow { size, ..ObjectRow::default() });
            }
            let Some(row) = &mut self.object else { continue };
            row.etag = change.etag.map(str::to_owned).or(row.etag.take());
            row.content = change.content.or(row.content.take());
            row.selected = change.selected.unwrap_or(row.selected);
            row.since = change.since.unwrap_or(row.since);
        }
        if !changes.deleted.is_empty() {
            self.object = None;
        }
        if let Some((key, revision)) = changes.pointers.into_values().next() {
            self.pointer = Some((key.cloned(), revision));
        }
        self.totals.add(&changes.totals);
        Ok(())
    }

    /// Ends a key's events.
    pub fn object_row(&mut self, key: &ObjectKey, owner: &OwnerId) -> Option<String> {
        let ObjectRow { size, etag, content, selected, since } = self.object.take()?;
        let (etag, content, selected) = (nullable(etag), nullable(content), u8::from(selected));
        Some(format!("{key}\x1f{owner}\x1f{size}\x1f{etag}\x1f{content}\x1f{selected}\x1f{since}"))
    }

    /// Ends a slot's events.
    pub fn pointer_row(&mut self, owner: &OwnerId, slot: &Slot) -> Option<String> {
        let (key, revision) = self.pointer.take()?;
        let key = nullable(key);
        Some(format!("{owner}\x1f{slot}\x1f{key}\x1f{revision}"))
    }

    /// Of all the events so far.
    pub fn totals_row(&self) -> String {
        let TotalsChange { objects, bytes, selected, selected_bytes } = self.totals;
        format!("{objects}\x1f{bytes}\x1f{selected}\x1f{selected_bytes}")
    }
}

fn nullable(value: Option<impl std::fmt::Display>) -> String {
    value.map_or_else(|| "NULL".to_owned(), |value| format!("'{value}'"))
}
