//! Decided commands, as the rows that an append writes.

use std::collections::HashMap;

use blobtend_domain::{
    Avatar, Command, Event, Object, ObjectKey, OwnerId, Reason, Revision, RunId, Slot, Time,
};
use cqrs_es::Aggregate;
use serde::Serialize;

use super::chain::event_hash;
use super::once::Kept;
use super::{Loaded, Metadata};
use crate::error::Result;
use crate::rfc3339;
use crate::views::project::{Changes, ObjectChange, TotalsChange};

/// Rows for the commands of distinct owners. Each row carries its entry's number, so that the
/// database can leave a stale entry out and commit the others.
#[derive(Default)]
pub(super) struct Batch<'a> {
    pub decided_at: Time,
    entries: Vec<Row<'a, Entry>>,
    pub events: Vec<EventRow<'a>>,
    new_objects: Vec<Row<'a, ObjectColumns<'a>>>,
    changed_objects: Vec<Row<'a, ObjectColumns<'a>>>,
    deleted_objects: Vec<Row<'a, DeletedColumns<'a>>>,
    pointers: Vec<Row<'a, PointerColumns<'a>>>,
    answers: Vec<Row<'a, Kept>>,
}

/// One command's events, and the state that they were decided on.
pub(super) struct Decided<'a> {
    pub owner: &'a OwnerId,
    pub on: &'a Loaded,
    pub events: &'a [Event],
    pub metadata: &'a Metadata,
    /// The command and the state that it left, unless a cqrs-es program decided.
    pub by: Option<(&'a Command, &'a Avatar)>,
}

#[derive(Serialize)]
struct Row<'a, T> {
    entry: usize,
    owner: &'a OwnerId,
    #[serde(flatten)]
    columns: T,
}

/// An entry is stale unless the sequence and the erasures still stand, and nobody has taken its new keys.
#[derive(Serialize)]
struct Entry {
    sequence: u64,
    erasures: u64,
    erases: bool,
    #[serde(flatten)]
    totals: TotalsChange,
}

#[derive(Serialize)]
pub(super) struct EventRow<'a> {
    pub entry: i64,
    pub owner: &'a str,
    pub sequence: i64,
    pub name: &'static str,
    pub version: &'static str,
    pub payload: String,
    pub metadata: String,
    pub hash: String,
    pub key: &'a str,
    /// If the event begins a life: where the key's last must still end, or 0 if it must be new.
    pub key_position: Option<i64>,
    pub slot: Option<&'a str>,
}

#[derive(Serialize)]
struct ObjectColumns<'a> {
    key: &'a ObjectKey,
    #[serde(flatten)]
    change: ObjectChange<'a>,
}

/// An entry of the queue.
#[derive(Serialize)]
struct DeletedColumns<'a> {
    key: &'a ObjectKey,
    size: u64,
    is_queued: bool,
    judged_at: Option<String>,
    seen: bool,
    etag: Option<&'a str>,
    queued_by: Option<RunId>,
    to_trash: bool,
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
        let Decided { owner, on, events, metadata, by } = decided;
        self.decided_at = on.facts.now;
        let (time, metadata) = (rfc3339(on.facts.now), serde_json::to_string(metadata)?);
        let mut changes = Changes::default();
        for (sequence, event) in (on.sequence + 1..).zip(events) {
            let begins_a_life =
                matches!(event, Event::Uploaded { .. } | Event::Deleted { recorded: false, .. });
            // The owner's sequence guards a life that ends in this very commit.
            let key_position = (begins_a_life && !changes.deleted.contains_key(event.key())).then(|| {
                let dead = on.facts.dead.get(event.key()).filter(|dead| dead.is_free);
                dead.map_or(0, |dead| dead.position.cast_signed())
            });
            changes.project(event)?;
            let (name, version, payload) = (event.name(), Event::VERSION, serde_json::to_string(event)?);
            let (owner, number) = (owner.as_str(), sequence.to_string());
            let hash = event_hash([Avatar::TYPE, owner, &number, name, version, &time, &payload, &metadata]);
            self.events.push(EventRow {
                entry: entry as i64,
                owner,
                sequence: sequence.cast_signed(),
                name,
                version,
                payload,
                metadata: metadata.clone(),
                hash: hash.to_string(),
                key: event.key().as_str(),
                key_position,
                slot: event.settled_slot().map(Slot::as_str),
            });
        }
        for (key, change) in changes.objects {
            let rows = if change.size.is_some() { &mut self.new_objects } else { &mut self.changed_objects };
            rows.push(Row { entry, owner, columns: ObjectColumns { key, change } });
        }
        let deleted = queue_entries(changes.deleted, by);
        self.deleted_objects.extend(deleted.map(|columns| Row { entry, owner, columns }));
        for (slot, (key, revision)) in changes.pointers {
            self.pointers.push(Row { entry, owner, columns: PointerColumns { slot, key, revision } });
        }
        let erases = matches!(by, Some((Command::Erase { .. }, _)));
        let columns =
            Entry { sequence: on.sequence, erasures: on.facts.erasures, erases, totals: changes.totals };
        self.entries.push(Row { entry, owner, columns });
        Ok(())
    }

    /// Commits an entry's answer with it. The entry is stale if its request has one already.
    pub fn keep(&mut self, entry: usize, owner: &'a OwnerId, answer: Kept) {
        self.answers.push(Row { entry, owner, columns: answer });
    }

    /// All rows but the events, as JSON, in the order of the fields.
    pub fn to_json(&self) -> Result<[String; 6]> {
        Ok([
            serde_json::to_string(&self.entries)?,
            serde_json::to_string(&self.new_objects)?,
            serde_json::to_string(&self.changed_objects)?,
            serde_json::to_string(&self.deleted_objects)?,
            serde_json::to_string(&self.pointers)?,
            serde_json::to_string(&self.answers)?,
        ])
    }
}

/// Each says which file it means: the one that the run saw, or else the one that an import recorded.
fn queue_entries<'a>(
    deleted: impl IntoIterator<Item = (&'a ObjectKey, (u64, Reason))>,
    by: Option<(&'a Command, &'a Avatar)>,
) -> impl Iterator<Item = DeletedColumns<'a>> {
    let (seen, judged_at, queued_by) = match by {
        Some((Command::Delete { nominees, judged_at, run, .. }, _)) => (
            nominees.iter().filter(|it| it.seen).map(|it| (&it.key, it)).collect(),
            Some(rfc3339(*judged_at)),
            Some(*run),
        ),
        _ => (HashMap::new(), None, None),
    };
    deleted.into_iter().map(move |(key, (recorded_size, reason))| {
        let (object, seen) = (by.and_then(|(_, avatar)| avatar.object(key)), seen.get(key));
        let imported = || object?.import.as_ref()?.etag.as_deref();
        let (size, etag) =
            seen.map_or_else(|| (recorded_size, imported()), |it| (it.size, it.etag.as_deref()));
        DeletedColumns {
            key,
            size,
            is_queued: reason != Reason::Overwritten,
            judged_at: judged_at.clone(),
            seen: seen.is_some(),
            etag,
            queued_by,
            to_trash: object.map_or(reason != Reason::Erased, Object::goes_to_trash),
        }
    })
}
