//! Replays the events that a command needs. No projection has a say in a decision.

use blobtend_domain::{Avatar, Facts, Object, ObjectKey, OwnerId, Scope, Time};
use cqrs_es::Aggregate;
use serde::Serialize;

use super::decode;
use crate::error::Result;
use crate::sql::unpack;
use crate::{Database, Error};

/// An aggregate, complete within the scope that was asked for.
#[derive(Debug, Default)]
pub struct Loaded {
    pub avatar: Avatar,
    pub facts: Facts,
    /// That of the owner's last event.
    pub(super) sequence: u64,
}

pub(super) struct Wanted<'a> {
    pub owner: &'a OwnerId,
    pub scope: Scope<'a>,
    pub keys: Vec<&'a ObjectKey>,
}

/// One row of the statement's input. A column whose input is absent finds nothing.
#[derive(Serialize, Default)]
struct Lookup<'a> {
    n: usize,
    owner: Option<&'a str>,
    /// The first sequence to read; without it, only the last event is read.
    from: Option<u64>,
    slot: Option<&'a str>,
    key: Option<&'a str>,
    /// Whose events need not be read again by key.
    except: &'a str,
}

macro_rules! event {
    () => {
        "concat(sequence, '\x1f', position, '\x1f', aggregate_id, '\x1f', event_type, '\x1f', \
                event_version, '\x1f', payload, '\x1e')"
    };
}

// Subqueries, not joins: whatever the statistics say, each is an index lookup.
const LOAD: &str = concat!(
    "SELECT (wanted.value ->> 'n')::bigint, clock.now,
        (SELECT times FROM blobtend.erasures WHERE owner = wanted.value ->> 'owner'),
        concat(
            (SELECT string_agg(",
    event!(),
    ", '') FROM blobtend.events
             WHERE aggregate_id = wanted.value ->> 'owner' AND sequence >= coalesce(
                (wanted.value ->> 'from')::bigint,
                (SELECT max(sequence) FROM blobtend.events WHERE aggregate_id = wanted.value ->> 'owner'))),
            (SELECT ",
    event!(),
    " FROM blobtend.events
             WHERE aggregate_id = wanted.value ->> 'owner' AND sequence = (
                SELECT max(sequence) FROM blobtend.events
                WHERE aggregate_id = wanted.value ->> 'owner' AND settled_slot = wanted.value ->> 'slot')),
            (SELECT string_agg(",
    event!(),
    ", '') FROM blobtend.events
             WHERE object_key = wanted.value ->> 'key' AND aggregate_id <> wanted.value ->> 'except'))
    FROM blobtend.clock, jsonb_array_elements($1::jsonb) AS wanted"
);

/// What the statement found for one command.
#[derive(Default, Clone)]
struct Found {
    facts: Facts,
    packed: Vec<String>,
}

impl Database {
    /// Replays as much of an owner as `scope` and `keys` ask for.
    pub async fn load(&self, owner: &OwnerId, scope: Scope<'_>, keys: &[&ObjectKey]) -> Result<Loaded> {
        let wanted = Wanted { owner, scope, keys: keys.to_vec() };
        self.load_all(&[wanted]).await?.pop().unwrap_or_else(|| Err(sqlx::Error::RowNotFound.into()))
    }

    /// What the log says of each key, as the key of that owner.
    pub async fn load_objects(&self, keys: &[(&OwnerId, &ObjectKey)]) -> Result<Vec<Option<Object>>> {
        let wanted: Vec<_> = keys
            .iter()
            .map(|&(owner, key)| Wanted { owner, scope: Scope::Narrow(None), keys: vec![key] })
            .collect();
        let loaded = self.load_all(&wanted).await?;
        keys.iter().zip(loaded).map(|((_, key), loaded)| Ok(loaded?.avatar.object(key).cloned())).collect()
    }

    /// Loads many owners at one instant. An owner whose events cannot be read fails alone.
    pub(super) async fn load_all(&self, wanted: &[Wanted<'_>]) -> Result<Vec<Result<Loaded>>> {
        let lookups: Vec<_> = wanted.iter().enumerate().flat_map(|(n, wanted)| wanted.lookups(n)).collect();
        let rows: Vec<(i64, Time, Option<i64>, Option<String>)> = self.sql(LOAD).json(lookups).all().await?;
        let mut found = vec![Found::default(); wanted.len()];
        for (n, now, erasures, packed) in rows {
            let found =
                found.get_mut(n as usize).ok_or_else(|| Error::corrupt("an answer to no question"))?;
            found.facts.now = now;
            found.facts.erasures += erasures.map_or(0, i64::unsigned_abs);
            found.packed.extend(packed);
        }
        Ok(wanted.iter().zip(found).map(|(wanted, found)| found.replay(wanted.owner)).collect())
    }
}

impl<'a> Wanted<'a> {
    fn lookups(&self, n: usize) -> Vec<Lookup<'a>> {
        let owner = self.owner.as_str();
        let (from, slot, except) = match self.scope {
            Scope::Whole => (Some(0), None, owner),
            Scope::Narrow(slot) => (None, slot.map(|slot| slot.as_str()), ""),
        };
        let mut keys = self.keys.iter().map(|key| key.as_str());
        let first = Lookup { n, owner: Some(owner), from, slot, key: keys.next(), except };
        let rest = keys.map(|key| Lookup { n, key: Some(key), except, ..Lookup::default() });
        [first].into_iter().chain(rest).collect()
    }
}

impl Found {
    fn replay(self, owner: &OwnerId) -> Result<Loaded> {
        let mut loaded = Loaded { facts: self.facts, ..Loaded::default() };
        let mut records = Vec::new();
        for record in self.packed.iter().flat_map(|packed| unpack(packed)) {
            let [sequence, rest] = record?;
            records.push((sequence.parse::<u64>()?, rest));
        }
        records.sort_unstable();
        records.dedup();
        for (sequence, rest) in records {
            for record in unpack(rest) {
                let [position, its_owner, name, version, payload] = record?;
                let event = decode(position.parse()?, name, version, payload)?;
                if its_owner == owner.as_str() {
                    loaded.avatar.apply(event);
                    loaded.sequence = sequence;
                } else {
                    loaded.facts.taken.insert(event.key().clone());
                }
            }
        }
        Ok(loaded)
    }
}
