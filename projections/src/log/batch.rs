//! Decided commands, as the rows that an append writes.

use blobtend_domain::{Avatar, Digest, Event, ObjectKey, OwnerId, Revision, Slot, Time};
use cqrs_es::Aggregate;
use serde::Serialize;

use super::{Loaded, Metadata};
use crate::error::Result;
use crate::project::{Changes, ObjectChange, TotalsChange};
use crate::rfc3339;

/// Rows for the commands of distinct owners. Each row carries its entry's number, so that the
/// database can leave a stale entry out and commit the others.
#[derive(Default)]
pub(super) struct Batch<'a> {
    pub decided_at: Time,
    entries: Vec<Row<'a, Entry<'a>>>,
    events: Vec<Row<'a, EventColumns<'a>>>,
    new_objects: Vec<Row<'a, ObjectColumns<'a>>>,
    changed_objects: Vec<Row<'a, ObjectColumns<'a>>>,
    deleted_objects: Vec<Row<'a, DeletedColumns<'a>>>,
    pointers: Vec<Row<'a, PointerColumns<'a>>>,
}

/// One command's events, and the state that they were decided on.
pub(super) struct Decided<'a> {
    pub owner: &'a OwnerId,
    pub on: &'a Loaded,
    pub events: &'a [Event],
    pub metadata: &'a Metadata,
    pub erases: bool,
}

#[derive(Serialize)]
struct Row<'a, T> {
    entry: usize,
    owner: &'a OwnerId,
    #[serde(flatten)]
    columns: T,
}

/// An entry is stale unless the sequence and the erasures still stand, and its new keys are new.
#[derive(Serialize)]
struct Entry<'a> {
    sequence: u64,
    erasures: u64,
    new_keys: Vec<&'a ObjectKey>,
    erases: bool,
    #[serde(flatten)]
    totals: TotalsChange,
}

#[derive(Serialize)]
struct EventColumns<'a> {
    sequence: u64,
    r#type: &'static str,
    version: &'static str,
    payload: String,
    metadata: String,
    hash: Digest,
    key: &'a ObjectKey,
    slot: Option<&'a Slot>,
}

#[derive(Serialize)]
struct ObjectColumns<'a> {
    key: &'a ObjectKey,
    #[serde(flatten)]
    change: ObjectChange<'a>,
}

#[derive(Serialize)]
struct DeletedColumns<'a> {
    key: &'a ObjectKey,
    size: u64,
}

#[derive(Serialize)]
struct PointerColumns<'a> {
    slot: &'a Slot,
    key: Option<&'a ObjectKey>,
    revision: Revision,
}

impl<'a> Batch<'a> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn add(&mut self, entry: usize, decided: Decided<'a>) -> Result<()> {
        let Decided { owner, on, events, metadata, erases } = decided;
        self.decided_at = on.facts.now;
        let (time, metadata) = (rfc3339(on.facts.now), serde_json::to_string(metadata)?);
        let mut changes = Changes::default();
        for (sequence, event) in (on.sequence + 1..).zip(events) {
            changes.project(event)?;
            let (r#type, version, payload) = (event.name(), Event::VERSION, serde_json::to_string(event)?);
            let hashed = [
                Avatar::TYPE,
                owner.as_str(),
                &sequence.to_string(),
                r#type,
                version,
                &time,
                &payload,
                &metadata,
            ];
            let hash = Digest::of(hashed.join("\n"));
            let (key, slot, metadata) = (event.key(), event.settled_slot(), metadata.clone());
            let columns = EventColumns { sequence, r#type, version, payload, metadata, hash, key, slot };
            self.events.push(Row { entry, owner, columns });
        }
        for (key, change) in changes.objects {
            let rows = if change.size.is_some() { &mut self.new_objects } else { &mut self.changed_objects };
            rows.push(Row { entry, owner, columns: ObjectColumns { key, change } });
        }
        for (key, size) in changes.deleted {
            self.deleted_objects.push(Row { entry, owner, columns: DeletedColumns { key, size } });
        }
        for (slot, (key, revision)) in changes.pointers {
            self.pointers.push(Row { entry, owner, columns: PointerColumns { slot, key, revision } });
        }
        let is_first =
            |event: &&Event| matches!(event, Event::Uploaded { .. } | Event::Deleted { recorded: false, .. });
        let new_keys = events.iter().filter(is_first).map(Event::key).collect();
        let columns = Entry {
            sequence: on.sequence,
            erasures: on.facts.erasures,
            new_keys,
            erases,
            totals: changes.totals,
        };
        self.entries.push(Row { entry, owner, columns });
        Ok(())
    }

    /// The rows as JSON, in the order of the fields.
    pub fn to_json(&self) -> Result<[String; 6]> {
        Ok([
            serde_json::to_string(&self.entries)?,
            serde_json::to_string(&self.events)?,
            serde_json::to_string(&self.new_objects)?,
            serde_json::to_string(&self.changed_objects)?,
            serde_json::to_string(&self.deleted_objects)?,
            serde_json::to_string(&self.pointers)?,
        ])
    }
}
