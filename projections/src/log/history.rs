//! Reads events as they were recorded.

use blobtend_domain::{Digest, Event, ObjectKey, OwnerId, Slot, Time};
use serde::{Serialize, Serializer, ser::Error as _};
use serde_json::{Value, json};

use super::{Metadata, decode};
use crate::error::Result;
use crate::{Database, rfc3339};

/// An event with its place in the log.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded {
    /// Its place among all events, from 1 and without gaps.
    pub position: u64,
    /// Whose event it is.
    pub owner: OwnerId,
    /// Its place among the owner's events, from 1.
    pub sequence: u64,
    /// The database's clock when its command was decided.
    pub time: Time,
    /// Who caused it.
    pub metadata: Metadata,
    /// The SHA-256 of its stored columns.
    pub hash: Digest,
    /// What happened.
    pub event: Event,
}

pub(super) type Columns = (i64, String, i64, Time, String, String, String, String, String);

pub(super) const SELECT: &str =
    "SELECT position, aggregate_id, sequence, time, metadata::text, hash, event_type,
                             event_version, payload::text FROM blobtend.events";

impl Database {
    /// An owner's events after the given sequence, oldest first.
    pub async fn history(&self, owner: &OwnerId, after: u64, limit: usize) -> Result<Vec<Recorded>> {
        let sql = format!("{SELECT} WHERE aggregate_id = $1 AND sequence > $2 ORDER BY sequence LIMIT $3");
        self.sql(&sql)
            .text(owner)
            .integer(after)
            .integer(limit)
            .all()
            .await?
            .into_iter()
            .map(recorded)
            .collect()
    }

    /// The first event that moved a slot.
    pub async fn first_move(&self, owner: &OwnerId, slot: &Slot) -> Result<Option<Recorded>> {
        let sql = format!("{SELECT} WHERE aggregate_id = $1 AND settled_slot = $2 ORDER BY sequence LIMIT 1");
        self.sql(&sql).text(owner).text(slot).optional().await?.map(recorded).transpose()
    }

    /// That of the last event; 0 in an empty log.
    pub async fn last_position(&self) -> Result<u64> {
        self.sql("SELECT max(position) FROM blobtend.events").count().await
    }

    /// Everyone's events after the given position, oldest first. None is ever skipped.
    pub async fn events_after(&self, position: u64, limit: usize) -> Result<Vec<Recorded>> {
        let sql = format!("{SELECT} WHERE position > $1 ORDER BY position LIMIT $2");
        self.sql(&sql).integer(position).integer(limit).all().await?.into_iter().map(recorded).collect()
    }

    /// The last event of each of these keys that the log knows, in key order.
    pub async fn last_events(&self, keys: &[&ObjectKey]) -> Result<Vec<Recorded>> {
        let Some((first, last)) = keys.iter().min().zip(keys.iter().max()) else { return Ok(Vec::new()) };
        // Where the log knows nothing of a range, as before an import, one lookup says so.
        let sql = "SELECT string_agg((SELECT max(position + 0) FROM blobtend.events WHERE object_key = wanted.value)::text, ',')
                   FROM jsonb_array_elements_text($1::jsonb) AS wanted
                   WHERE (SELECT min(object_key) FROM blobtend.events WHERE object_key >= $2) <= $3";
        self.events_at(&self.sql(sql).json(keys).text(first).text(last).packed().await?, "object_key").await
    }

    /// Every event of these keys, oldest first.
    pub async fn events_of(&self, keys: &[ObjectKey]) -> Result<Vec<Recorded>> {
        let sql = "SELECT string_agg((SELECT string_agg(position::text, ',') FROM blobtend.events
                                      WHERE object_key = wanted.value), ',')
                   FROM jsonb_array_elements_text($1::jsonb) AS wanted";
        self.events_at(&self.sql(sql).json(keys).packed().await?, "position").await
    }

    /// The last event that settled each owner's slot before that sequence, if there is one.
    pub async fn settled_before(&self, slots: &[(&OwnerId, &Slot, u64)]) -> Result<Vec<Recorded>> {
        let sql = "SELECT string_agg((
                       SELECT position FROM blobtend.events
                       WHERE aggregate_id = wanted.value ->> 0 AND settled_slot = wanted.value ->> 1
                         AND sequence < (wanted.value ->> 2)::bigint ORDER BY sequence DESC LIMIT 1)::text, ',')
                   FROM jsonb_array_elements($1::jsonb) AS wanted";
        self.events_at(&self.sql(sql).json(slots).packed().await?, "position").await
    }

    /// `positions` are joined by commas.
    async fn events_at(&self, positions: &str, order: &str) -> Result<Vec<Recorded>> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!(
            "{SELECT} WHERE position = ANY (ARRAY(SELECT value::bigint FROM jsonb_array_elements_text($1::jsonb))) ORDER BY {order}"
        );
        self.sql(&sql).text(format!("[{positions}]")).all().await?.into_iter().map(recorded).collect()
    }
}

pub(super) fn recorded(columns: Columns) -> Result<Recorded> {
    let (position, owner, sequence, time, metadata, hash, name, version, payload) = columns;
    let position = position.unsigned_abs();
    Ok(Recorded {
        position,
        owner: owner.try_into()?,
        sequence: sequence.unsigned_abs(),
        time,
        metadata: serde_json::from_str(&metadata)?,
        hash: hash.parse()?,
        event: decode(position, &name, &version, &payload)?,
    })
}

impl Serialize for Recorded {
    /// One flat object: the event's place, then its own fields.
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut flat = json!({
            "position": self.position,
            "sequence": self.sequence,
            "type": self.event.name(),
            "time": rfc3339(self.time),
            "actor": self.metadata.actor,
            "on_behalf_of": self.metadata.on_behalf_of,
            "request": self.metadata.request,
            "owner": self.owner,
            "hash": self.hash,
        });
        let mut tagged = serde_json::to_value(&self.event).map_err(S::Error::custom)?;
        if let (Value::Object(flat), Value::Object(fields)) = (&mut flat, tagged[self.event.name()].take()) {
            flat.extend(fields);
        }
        flat.serialize(to)
    }
}
