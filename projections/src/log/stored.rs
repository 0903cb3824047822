//! An event's row exactly as it is stored, which need not be one that blobtend wrote.

use std::borrow::Cow;

use blobtend_domain::{Digest, Event};
use serde::{Deserialize, Serialize};

use super::chain::event_hash;
use super::{Metadata, decode};
use crate::db::dialect::FIELD;
use crate::error::Result;

/// The columns of `events`, under their own names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the manual's architecture page describes the columns")]
pub struct Stored<'a> {
    pub position: i64,
    #[serde(borrow)]
    pub aggregate_type: Cow<'a, str>,
    #[serde(borrow)]
    pub aggregate_id: Cow<'a, str>,
    pub sequence: i64,
    #[serde(borrow)]
    pub event_type: Cow<'a, str>,
    #[serde(borrow)]
    pub event_version: Cow<'a, str>,
    #[serde(borrow)]
    pub time: Cow<'a, str>,
    pub payload: Cow<'a, str>,
    pub metadata: Cow<'a, str>,
    #[serde(borrow)]
    pub hash: Cow<'a, str>,
    #[serde(borrow)]
    pub object_key: Cow<'a, str>,
    pub settled_slot: Option<Cow<'a, str>>,
}

impl<'a> Stored<'a> {
    /// Reads a row of [`Snapshot::events`](crate::Snapshot::events). A separator inside a column
    /// spills into `settled_slot`, where no sound row has one.
    pub fn unpack(row: &'a str) -> Self {
        let mut fields = row.splitn(12, FIELD);
        let mut next = || Cow::Borrowed(fields.next().unwrap_or_default());
        Self {
            position: next().parse().unwrap_or(0),
            sequence: next().parse().unwrap_or(0),
            aggregate_type: next(),
            aggregate_id: next(),
            event_type: next(),
            event_version: next(),
            time: next(),
            payload: next(),
            metadata: next(),
            hash: next(),
            object_key: next(),
            // Unless it is NULL it follows an equals sign, so that an empty one shows.
            settled_slot: (fields.next().filter(|slot| !slot.is_empty()))
                .map(|slot| slot.strip_prefix('=').unwrap_or(slot).into()),
        }
    }

    /// The hash that these bytes should have.
    pub fn recompute_hash(&self) -> Digest {
        let Self {
            aggregate_type: kind, aggregate_id: owner, event_type: name, event_version: version, ..
        } = self;
        let sequence = self.sequence.to_string();
        event_hash([kind, owner, &sequence, name, version, &self.time, &self.payload, &self.metadata])
    }

    /// Decodes the payload. A type or version that this build does not know is an error.
    pub fn event(&self) -> Result<Event> {
        decode(self.position.unsigned_abs(), &self.event_type, &self.event_version, &self.payload)
    }

    /// Decodes the metadata.
    pub fn metadata(&self) -> Result<Metadata> {
        Ok(serde_json::from_str(&self.metadata)?)
    }
}
