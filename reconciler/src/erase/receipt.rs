//! The account of an erase: which keys went, when the store confirmed each, and what is pending.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use blobtend_domain::{
    Actor, Event, EventType, ObjectKey, OwnerId, Reason, Retention, RunId, Standing, Time,
};
use blobtend_projections::{Database, Erasure, HistoryQuery, Known, QueueEntry, Recorded};
use blobtend_storage::{Place, StoreLocation};
use serde::Serialize;

use crate::error::Result;
use crate::judge::Rules;
use crate::observe::rules_of;
use crate::remove::RemovalState;
use crate::run::{Run, UnsureFile, numbered_run};

const EVENTS_AT_ONCE: usize = 4_000;

/// Every key that an owner had up to their latest erase, as things stand now.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Receipt {
    /// Who was erased.
    pub owner: OwnerId,
    /// When the latest erase committed.
    pub erased_at: Time,
    /// The latest erase run.
    pub run: Option<RunId>,
    /// Who started that run.
    pub actor: Option<Actor>,
    /// Whether the store has confirmed that nothing is left.
    pub complete: bool,
    /// Whether that run searched the owner's folders for objects that the log did not know. If
    /// not, erase again.
    pub searched: bool,
    /// How many keys are gone, be they listed here or not.
    pub removed: u64,
    /// Those that are not.
    pub pending: u64,
    /// What stands in the way, with the number of keys.
    pub needs: Vec<String>,
    /// The first 1,000 files that may be the owner's, and that the erase left.
    pub unsure: Vec<UnsureFile>,
    /// What the store may still keep, although it has confirmed every removal.
    pub notes: Vec<String>,
    /// At most [`Receipt::MAX_KEYS`], in the order of the log.
    pub keys: Vec<ErasedKey>,
    /// If there are more keys: what to give `receipt_after` for them.
    pub next: Option<u64>,
}

/// One key on a [`Receipt`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ErasedKey {
    /// Where the image was.
    pub key: ObjectKey,
    /// Whether its bytes are gone.
    pub state: RemovalState,
    /// When the store confirmed the removal.
    pub removed_at: Option<Time>,
    /// The run that removed it.
    pub removed_by: Option<RunId>,
    /// Such as `removed`, `absent` or `hidden`.
    pub answer: Option<String>,
    /// Why it is pending.
    pub why: Option<String>,
}

impl Receipt {
    /// The length of a page.
    pub const MAX_KEYS: usize = 1_000;
}

/// Lists the keys after an earlier receipt's `next`. `None` if the owner has never been erased. It asks
/// only the database.
pub async fn receipt(
    database: &Database,
    place: &Place,
    owner: &OwnerId,
    after: u64,
) -> Result<Option<Receipt>> {
    let Some(erasure) = database.erasure(owner).await? else { return Ok(None) };
    // No window or claim bears on a key that is deleted already.
    let rules = rules_of(database, &place.prefix, Retention::default(), erasure.erased_at, None).await?;
    let run = match erasure.run {
        Some(id) => numbered_run(database, id).await?,
        None => None,
    };
    let searched_at = run.as_ref().filter(|run| run.searched).map(|run| run.started_at);
    let mut tally = Tally { rules, after, searched_at, ..Tally::default() };
    let mut query = HistoryQuery {
        owner: Some(owner.clone()),
        types: vec![EventType::Uploaded, EventType::Deleted],
        limit: Some(EVENTS_AT_ONCE),
        ..HistoryQuery::default()
    };
    loop {
        let events = database.search(&query).await?;
        account_for(database, &events, &erasure, &mut tally).await?;
        let Some(last) = events.get(EVENTS_AT_ONCE - 1) else { break };
        query = query.continued_from(last);
    }
    // The log does not tie these to the owner. A row of theirs does, or the template.
    let mut protected = BTreeSet::from_iter(database.protected_for(owner, Receipt::MAX_KEYS).await?);
    protected.extend(protected_legacy_key(database, &tally.rules, owner).await?);
    protected.into_iter().for_each(|key| tally.add(i64::MAX.unsigned_abs(), key, None, true));
    let notes = Vec::from_iter(what_outlasts_a_removal(&place.store).map(str::to_owned));
    Ok(Some(Receipt { notes, ..tally.into_receipt(owner, &erasure, run) }))
}

/// A key counts at its `Deleted`. One that a protection has kept alive counts at its first event.
async fn account_for(
    database: &Database,
    events: &[Recorded],
    erasure: &Erasure,
    tally: &mut Tally,
) -> Result<()> {
    let events: Vec<_> = events.iter().filter(|event| is_covered(event, erasure)).collect();
    let keys: Vec<_> = events.iter().map(|recorded| recorded.event.key()).collect();
    let protected = database.protected_among(&keys).await?;
    let page = database.known_among(&keys).await?;
    let outlived = |known: &Known<'_>| matches!(known.standing, Standing::Unselected { since } if since <= erasure.erased_at);
    let mut alive: HashSet<_> =
        page.rows()?.into_iter().filter(outlived).map(|known| (known.owner, known.key)).collect();
    let entries = database.removals_of(&keys).await?;
    let entries: HashMap<_, _> =
        entries.chunk_by(|a, b| a.key == b.key).filter_map(|its| Some((&its.first()?.key, its))).collect();

    for Recorded { position, owner, event, .. } in events {
        let key = event.key();
        let entry = match event {
            Event::Deleted { reason: Reason::Overwritten, .. } => continue,
            // An erased copy speaks for the key, from whichever of its lives.
            Event::Deleted { .. } => entries.get(key).and_then(|entries| {
                let erased_copy = entries.iter().find(|entry| !entry.to_trash && entry.trash_key().is_some());
                erased_copy.or(entries.iter().rfind(|entry| entry.owner == *owner))
            }),
            _ if alive.remove(&(owner.as_str(), key.as_str())) => None,
            _ => continue,
        };
        tally.add(*position, key.clone(), entry, protected.contains(key.as_str()));
    }
    Ok(())
}

/// An erase can leave it without the log knowing of it, and outside the owner's folders.
async fn protected_legacy_key(
    database: &Database,
    rules: &Rules,
    owner: &OwnerId,
) -> Result<Option<ObjectKey>> {
    let Some(key) = rules.legacy.as_ref().and_then(|template| template.key_of(owner)) else {
        return Ok(None);
    };
    let is_protected = !database.protected_among(&[&key]).await?.is_empty();
    let is_theirs_by_the_log = database.last_events(&[&key]).await?.iter().any(|last| last.owner == *owner);
    Ok((is_protected && !is_theirs_by_the_log).then_some(key))
}

/// For a store whose answer to a removal does not say whether it keeps the bytes.
fn what_outlasts_a_removal(store: &StoreLocation) -> Option<&'static str> {
    match store {
        StoreLocation::Gcs(_) => Some(
            "Google Cloud Storage may keep removed bytes: soft delete does so for 7 days by default and for up \
             to 90, and Object Versioning until a lifecycle rule takes them. The bucket's settings say which",
        ),
        StoreLocation::Azure(_) => Some(
            "Azure keeps removed bytes if the account has blob versioning, until a lifecycle rule takes them",
        ),
        StoreLocation::Custom(_) => {
            Some("this store does not say whether it keeps removed bytes as old versions")
        }
        StoreLocation::Directory(_) | StoreLocation::S3(_) => None,
    }
}

/// What the owner has uploaded since the erase is no part of it.
fn is_covered(recorded: &Recorded, erasure: &Erasure) -> bool {
    recorded.position <= erasure.position
        || recorded.time <= erasure.erased_at
        || matches!(recorded.event, Event::Deleted { reason: Reason::Erased, .. })
}

/// Counts every key, and keeps one page of them.
#[derive(Default)]
struct Tally {
    rules: Rules,
    after: u64,
    /// When the search began that names whatever was still in the store.
    searched_at: Option<Time>,
    counts: BTreeMap<RemovalState, u64>,
    keys: Vec<ErasedKey>,
    last_listed: u64,
    has_more: bool,
}

impl Tally {
    fn add(&mut self, position: u64, key: ObjectKey, entry: Option<&QueueEntry>, is_protected: bool) {
        let was_left_to_the_search =
            entry.and_then(|entry| entry.kept_at).is_some_and(|at| Some(at) < self.searched_at);
        let state = match RemovalState::of(&self.rules, &key, entry, is_protected) {
            RemovalState::Rewritten | RemovalState::Unqueued if was_left_to_the_search => {
                RemovalState::Removed
            }
            state => state,
        };
        *self.counts.entry(state).or_default() += 1;
        if self.keys.len() == Receipt::MAX_KEYS {
            self.has_more = true;
        } else if position > self.after {
            self.last_listed = position;
            self.keys.push(ErasedKey {
                key,
                state,
                removed_at: entry.and_then(|entry| entry.removed_at),
                removed_by: entry.and_then(|entry| entry.removed_at.and(entry.removed_by)),
                answer: entry.and_then(|entry| entry.answer.clone()),
                why: (state != RemovalState::Removed).then(|| state.in_detail(entry)),
            });
        }
    }

    fn into_receipt(mut self, owner: &OwnerId, erasure: &Erasure, run: Option<Run>) -> Receipt {
        let removed = self.counts.remove(&RemovalState::Removed).unwrap_or_default();
        let searched = run.as_ref().is_some_and(|run| run.searched);
        let unsearched =
            "the owner's folders have not been searched for objects that the log does not know; erase again";
        let kept = run.as_ref().map_or(0, |run| run.counts.foreign);
        let foreign = "they may be the owner's. Remove from the store those that are, and then erase again";
        let needs: Vec<_> = (self.counts.iter())
            .map(|(state, count)| format!("{count} pending: {}", state.in_general()))
            .chain((kept > 0).then(|| format!("{kept} kept: {foreign}")))
            .chain((!searched).then(|| unsearched.to_owned()))
            .collect();
        Receipt {
            owner: owner.clone(),
            erased_at: erasure.erased_at,
            run: erasure.run,
            actor: run.as_ref().map(|run| run.actor.clone()),
            complete: needs.is_empty(),
            searched,
            removed,
            pending: self.counts.values().sum(),
            needs,
            unsure: run.map(|run| run.unsure).unwrap_or_default(),
            notes: Vec::new(),
            keys: self.keys,
            next: self.has_more.then_some(self.last_listed),
        }
    }
}
