//! The last look before step 5: a queued name may have become another program's new image.
//!
//! blobtend never reuses a key, but an application writes `avatars/42.jpg` again and again, and an
//! entry can wait in the queue for hours.

use blobtend_domain::{ObjectKey, Time};
use blobtend_projections::QueueEntry;
use futures::{StreamExt, TryStreamExt};

use crate::KeyPatterns;
use crate::error::Result;
use crate::job::Job;

const HEADS_AT_ONCE: usize = 32;

impl Job<'_> {
    /// Takes out of the queue those of these keys that were written again after they were judged.
    /// They are then like any deleted key that is back in the store, and are judged anew.
    pub async fn withdraw_rewritten(&mut self, keys: Vec<&ObjectKey>) -> Result<()> {
        let mut entries = self.database.removals_of(&self.open_to_others(keys).await?).await?;
        entries.retain(|entry| entry.removed_at.is_none());
        let looks: Vec<_> = entries.into_iter().map(|entry| self.if_rewritten(entry)).collect();
        let rewritten: Vec<_> = futures::stream::iter(looks).buffered(HEADS_AT_ONCE).try_collect().await?;
        let rewritten: Vec<_> = rewritten.into_iter().flatten().collect();
        self.database.withdraw_removals(&rewritten).await?;
        self.run.counts.rewritten += rewritten.len() as u64;
        Ok(())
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

    async fn if_rewritten(&self, entry: QueueEntry) -> Result<Option<ObjectKey>> {
        self.control.check()?;
        let modified = self.store.look(&entry.key).await?.and_then(|listed| listed.modified);
        Ok((modified > Some(self.judged_at(&entry))).then_some(entry.key))
    }

    /// A run judges by a listing that can be as old as the run. The time is by the earlier clock.
    fn judged_at(&self, entry: &QueueEntry) -> Time {
        let waited = self.run.started_at - entry.queued_at.min(self.run.started_at);
        self.now().checked_sub_signed(waited).unwrap_or(Time::MIN_UTC)
    }
}
