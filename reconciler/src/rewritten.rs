//! The last look before step 5: a queued name may have become another program's new image.
//!
//! blobtend never reuses a key, but an application writes `avatars/42.jpg` again and again, and an
//! entry can wait in the queue for hours.

use std::collections::{BTreeMap, HashMap};

use blobtend_domain::{Event, ObjectKey, Time};
use blobtend_projections::{Database, Recorded};
use blobtend_storage::{Listed, Removal};
use futures::{StreamExt, TryStreamExt};

use crate::error::Result;
use crate::job::Job;
use crate::{KeyPatterns, Run};

const HEADS_AT_ONCE: usize = 32;

/// The keys that must not be removed now.
#[derive(Default)]
pub(crate) struct Spared {
    pub rewritten: Vec<ObjectKey>,
    /// Each is a failed attempt.
    pub unreadable: Vec<(ObjectKey, Removal)>,
}

impl Job<'_> {
    /// Looks at those of these queued keys that another program may write.
    pub async fn look_again(&self, keys: Vec<&ObjectKey>) -> Result<Spared> {
        let keys = self.open_to_others(keys).await?;
        if keys.is_empty() {
            return Ok(Spared::default());
        }
        let judged = self.when_judged(&keys).await?;
        let looks: Vec<_> = keys.iter().map(|key| self.look_at(key)).collect();
        let seen: Vec<_> = futures::stream::iter(looks).buffered(HEADS_AT_ONCE).try_collect().await?;
        let mut spared = Spared::default();
        for (key, seen) in keys.into_iter().zip(seen) {
            match seen.map(|listed| listed?.modified.zip(judged.get(key).copied())) {
                Ok(Some((modified, judged))) if modified > judged => spared.rewritten.push(key.clone()),
                Ok(_) => {}
                Err(why) => spared.unreadable.push((key.clone(), Removal::Failed(why.to_string()))),
            }
        }
        Ok(spared)
    }

    /// The inner error is this key's alone, as the store still answers for its marks.
    pub async fn look_at(&self, key: &ObjectKey) -> Result<Result<Option<Listed>, blobtend_storage::Error>> {
        self.control.check()?;
        let seen = self.store.look(key).await;
        if seen.is_err() {
            self.store.bookkeeping().await?;
        }
        Ok(seen)
    }

    /// A claim speaks for the prefix alone, and not for the old application's legacy keys.
    async fn open_to_others<'k>(&self, mut keys: Vec<&'k ObjectKey>) -> Result<Vec<&'k ObjectKey>> {
        let policy = self.policy(KeyPatterns::default());
        let is_reusable = |key: &ObjectKey| policy.prefix.contains(key) && policy.is_reusable(key.as_str());
        keys.retain(|key| policy.is_legacy(key.as_str()) || is_reusable(key));
        if !keys.is_empty() && self.database.marks().await?.claim.is_some_and(|claim| claim.exclusive) {
            keys.retain(|key| policy.is_legacy(key.as_str()));
        }
        Ok(keys)
    }

    /// When a run last began to judge each key, by the earlier clock.
    async fn when_judged(&self, keys: &[&ObjectKey]) -> Result<HashMap<ObjectKey, Time>> {
        let mut judged = when_condemned(self.database, &self.database.last_events(keys).await?).await?;
        for entries in self.database.removals_of(keys).await?.chunk_by(|a, b| a.key == b.key) {
            if let [_, .., requeued] = entries {
                judged.insert(requeued.key.clone(), requeued.queued_at);
            }
        }
        let lead = self.run.started_at - self.now();
        judged.values_mut().for_each(|time| *time = time.checked_sub_signed(lead).unwrap_or(Time::MIN_UTC));
        Ok(judged)
    }
}

/// For each `Deleted`, when its run began. A run goes by a listing that can be that old, so whatever
/// is written later is not what it meant to delete.
pub(crate) async fn when_condemned(
    database: &Database,
    events: &[Recorded],
) -> Result<HashMap<ObjectKey, Time>> {
    let mut by_run = BTreeMap::<_, Vec<_>>::new();
    for Recorded { event, time, .. } in events {
        if let Event::Deleted { key, run, .. } = event {
            by_run.entry(*run).or_default().push((key.clone(), *time));
        }
    }
    let mut times = HashMap::new();
    for (run, deleted) in by_run {
        let run = match run {
            Some(id) => Run::numbered(database, id).await?,
            None => None,
        };
        let start = run.map_or(Time::MAX_UTC, |run| run.started_at);
        times.extend(deleted.into_iter().map(|(key, time)| (key, start.min(time))));
    }
    Ok(times)
}
