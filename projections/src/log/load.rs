//! Replays the events that a command needs. No projection has a say in a decision.

use std::collections::HashSet;
use std::sync::LazyLock;

use blobtend_domain::{Dead, Digest, Event, Facts, Object, ObjectKey, OwnerId, Scope, Time};
use cqrs_es::Aggregate;
use serde::Serialize;

use super::decode;
use super::loaded::Loaded;
use super::once::Kept;
use crate::db::dialect::unpack;
use crate::error::Result;
use crate::records::protections::is_protected;
use crate::{Database, Error};

pub(super) struct Wanted<'a> {
    pub owner: &'a OwnerId,
    pub scope: Scope<'a>,
    pub keys: Vec<&'a ObjectKey>,
    /// Whether to learn which keys are protected, even in a narrow scope.
    pub protection: bool,
    /// Whether to learn who replaced each key, which only the event after its `Superseded` says.
    pub sequels: bool,
    /// See [`Command::seen_at`](blobtend_domain::Command::seen_at).
    pub seen_at: Option<Time>,
    /// The id of a request whose first answer is wanted.
    pub answer: Option<Digest>,
}

/// One row of the statement's input. A column whose input is absent finds nothing.
#[derive(Serialize, Default)]
struct Lookup<'a> {
    n: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<&'a str>,
    /// Present if all the owner's events are wanted; without it, only the last is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    whole: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    /// Whose events need not be read again by key.
    except: &'a str,
    /// Present if protected keys are wanted.
    #[serde(skip_serializing_if = "Option::is_none")]
    protection: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<Digest>,
}

static LOAD: LazyLock<String> = LazyLock::new(|| statement(false));
static LOAD_WITH_SEQUELS: LazyLock<String> = LazyLock::new(|| statement(true));

/// Subqueries, not joins: each is an index lookup, whose cost does not grow with the batch.
fn statement(with_sequels: bool) -> String {
    let [owner, whole, slot, key, except, answer] = ["owner", "whole", "slot", "key", "except", "answer"]
        .map(|name| format!("(wanted.value ->> '{name}')"));
    let event = "concat(sequence, '\x1f', position, '\x1f', aggregate_id, '\x1f', event_type, '\x1f',
                        event_version, '\x1f', payload, '\x1e')";
    let own = format!("FROM blobtend.events WHERE aggregate_id = {owner}");
    let sequels = format!(
        ", (SELECT string_agg((SELECT {event} FROM blobtend.events WHERE position = replaced.position + 1), '')
            FROM blobtend.events AS replaced
            WHERE object_key = {key} AND event_type = 'Superseded' AND settled_slot IS NULL)"
    );
    let sequels = if with_sequels { &sequels } else { "" };
    let (is_key_protected, is_own_protected) = (is_protected(&key), is_protected("object_key"));
    format!(
        "SELECT (wanted.value ->> 'n')::bigint, clock.now,
            (SELECT erased.erasures FROM blobtend.erasures AS erased WHERE owner = {owner}),
            CASE WHEN wanted.value ->> 'protection' IS NOT NULL THEN
                (SELECT erased_at FROM blobtend.erasures WHERE owner = {owner}) END,
            concat(
                CASE WHEN {whole} IS NULL THEN (SELECT {event} {own} ORDER BY sequence DESC LIMIT 1)
                     ELSE (SELECT string_agg({event}, '') {own}) END,
                CASE WHEN {slot} IS NOT NULL THEN
                    (SELECT {event} {own} AND settled_slot = {slot} ORDER BY sequence DESC LIMIT 1) END,
                (SELECT string_agg({event}, '') FROM blobtend.events
                 WHERE object_key = {key} AND aggregate_id <> {except}){sequels}),
            CASE WHEN wanted.value ->> 'protection' IS NOT NULL THEN concat(
                CASE WHEN {is_key_protected} THEN concat({key}, '\x1e') END,
                CASE WHEN {whole} IS NOT NULL THEN
                    (SELECT string_agg(CASE WHEN {is_own_protected} THEN object_key END, '\x1e')
                     {own} AND event_type = 'Uploaded') END) END,
            CASE WHEN {answer} IS NOT NULL THEN
                (SELECT concat(id, '\x1f', fingerprint, '\x1f', answer) FROM blobtend.answers
                 WHERE answers.id = {answer}) END
        FROM blobtend.clock, jsonb_array_elements($1::jsonb) AS wanted"
    )
}

type Columns = (i64, Time, Option<i64>, Option<Time>, Option<String>, Option<String>, Option<String>);

/// What the statement found for one command.
#[derive(Default, Clone)]
struct Found {
    facts: Facts,
    packed: Vec<String>,
    answer: Option<String>,
}

impl Database {
    /// Replays as much of an owner as `scope` and `keys` ask for. Concurrent narrow loads share
    /// a statement.
    pub async fn load(&self, owner: &OwnerId, scope: Scope<'_>, keys: &[&ObjectKey]) -> Result<Loaded> {
        if let Scope::Narrow(slot) = scope {
            return self.load_together(owner, slot, keys, None).await;
        }
        let wanted = Wanted::new(owner, scope, keys.to_vec());
        self.load_all(&[wanted]).await?.pop().unwrap_or_else(|| Err(sqlx::Error::RowNotFound.into()))
    }

    /// What the log says of each key, as the key of that owner.
    pub async fn load_objects(&self, keys: &[(&OwnerId, &ObjectKey)]) -> Result<Vec<Option<Object>>> {
        let wanted = keys.iter().map(|&(owner, key)| Wanted::new(owner, Scope::Narrow(None), vec![key]));
        let loaded =
            self.load_all(&wanted.map(|it| Wanted { sequels: true, ..it }).collect::<Vec<_>>()).await?;
        keys.iter().zip(loaded).map(|((_, key), loaded)| Ok(loaded?.avatar.object(key).cloned())).collect()
    }

    /// Replays each owner whole, with the facts about one key.
    pub async fn load_owners(&self, keys: &[(&OwnerId, &ObjectKey)]) -> Result<Vec<Loaded>> {
        self.load_each(keys, Scope::Whole).await
    }

    /// Replays as much of each owner as `scope` and one key ask for.
    pub async fn load_each(&self, keys: &[(&OwnerId, &ObjectKey)], scope: Scope<'_>) -> Result<Vec<Loaded>> {
        let wanted: Vec<_> = keys
            .iter()
            .map(|&(owner, key)| Wanted { protection: true, ..Wanted::new(owner, scope, vec![key]) })
            .collect();
        self.load_all(&wanted).await?.into_iter().collect()
    }

    /// Loads many owners at one instant. An owner whose events cannot be read fails alone.
    pub(super) async fn load_all(&self, wanted: &[Wanted<'_>]) -> Result<Vec<Result<Loaded>>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let sql = if wanted.iter().any(|wanted| wanted.sequels) { &LOAD_WITH_SEQUELS } else { &LOAD };
        let lookups: Vec<_> = wanted.iter().enumerate().flat_map(|(n, wanted)| wanted.lookups(n)).collect();
        let rows: Vec<Columns> = self.sql(sql).json(lookups).all().await?;
        let mut found = vec![Found::default(); wanted.len()];
        for (n, now, erasures, erased_at, packed, protected, answer) in rows {
            let found =
                found.get_mut(n as usize).ok_or_else(|| Error::corrupt("an answer to no question"))?;
            found.facts.now = now;
            found.facts.erasures += erasures.map_or(0, i64::unsigned_abs);
            found.facts.erased_at = found.facts.erased_at.or(erased_at);
            found.packed.extend(packed);
            found.answer = found.answer.take().or(answer);
            for record in unpack(protected.as_deref().unwrap_or_default()) {
                let [key] = record?;
                found.facts.protected.insert(key.parse()?);
            }
        }
        let mut loaded: Vec<_> =
            wanted.iter().zip(found).map(|(wanted, found)| found.replay(wanted)).collect();
        self.find_free_names(wanted, &mut loaded).await?;
        Ok(loaded)
    }

    /// Only the queue knows whether a dead key's removal is over.
    async fn find_free_names(&self, wanted: &[Wanted<'_>], loaded: &mut [Result<Loaded>]) -> Result<()> {
        let dead = loaded.iter().flatten().flat_map(|loaded| loaded.facts.dead.keys());
        let entries = self.latest_removals(&dead.collect::<Vec<_>>()).await?;
        for (wanted, loaded) in wanted.iter().zip(loaded) {
            for (key, dead) in loaded.iter_mut().flat_map(|loaded| &mut loaded.facts.dead) {
                dead.is_free =
                    entries.get(key).zip(wanted.seen_at).is_some_and(|(entry, at)| entry.frees_name_by(at));
            }
        }
        Ok(())
    }
}

impl<'a> Wanted<'a> {
    pub fn new(owner: &'a OwnerId, scope: Scope<'a>, keys: Vec<&'a ObjectKey>) -> Self {
        Self { owner, scope, keys, protection: false, sequels: false, seen_at: None, answer: None }
    }

    fn lookups(&self, n: usize) -> Vec<Lookup<'a>> {
        let owner = self.owner.as_str();
        let (whole, slot, except) = match self.scope {
            Scope::Whole => (Some(true), None, owner),
            Scope::Narrow(slot) => (None, slot.map(|slot| slot.as_str()), ""),
        };
        let (protection, answer) = ((whole.is_some() || self.protection).then_some(true), self.answer);
        let mut keys = self.keys.iter().map(|key| key.as_str());
        let first =
            Lookup { n, owner: Some(owner), whole, slot, key: keys.next(), except, protection, answer };
        let rest = keys.map(|key| Lookup { n, key: Some(key), except, protection, ..Lookup::default() });
        [first].into_iter().chain(rest).collect()
    }
}

/// An event, as far as it tells whose a key is now.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct End {
    position: u64,
    is_own: bool,
    is_dead: bool,
}

impl Found {
    fn replay(self, wanted: &Wanted<'_>) -> Result<Loaded> {
        let answer = self.answer.as_deref().map(Kept::unpack).transpose()?;
        let mut loaded = Loaded { facts: self.facts, answer, ..Loaded::default() };
        let mut records = Vec::new();
        for record in self.packed.iter().flat_map(|packed| unpack(packed)) {
            let [sequence, rest] = record?;
            records.push((sequence.parse::<u64>()?, rest));
        }
        records.sort_unstable();
        records.dedup();
        let mut lives = Vec::new();
        for (sequence, rest) in records {
            for record in unpack(rest) {
                let [position, its_owner, name, version, payload] = record?;
                let position = position.parse()?;
                let event = decode(position, name, version, payload)?;
                let is_own = its_owner == wanted.owner.as_str();
                let end = End { position, is_own, is_dead: matches!(event, Event::Deleted { .. }) };
                lives.push((event.key().clone(), end));
                if is_own {
                    if event.is_first_move() {
                        loaded.facts.first_move = Some(position);
                    }
                    loaded.avatar.apply(event);
                    loaded.sequence = sequence;
                }
            }
        }
        lives.sort_unstable();
        let may_live_again: HashSet<_> = wanted.seen_at.iter().flat_map(|_| &wanted.keys).collect();
        for (key, End { position, is_own, is_dead }) in
            lives.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last)
        {
            loaded.facts.taken.extend((!is_own).then(|| key.clone()));
            if *is_dead && may_live_again.contains(&key) {
                loaded.facts.dead.insert(key.clone(), Dead { position: *position, is_free: false });
            }
        }
        Ok(loaded)
    }
}
