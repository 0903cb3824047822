//! Step 5: the only code that removes images, and only those in the queue.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;

use blobtend_domain::{ObjectKey, RunId, Time};
use blobtend_projections::{Database, Failure};
use blobtend_storage::{Removal, Store};
use chrono::TimeDelta;
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::error::Result;
use crate::job::Job;
use crate::pace::Backlog;
use crate::rewritten::Spared;
use crate::{Control, Kind, Phase};

/// Keys removed under one proof of ownership, in parallel requests.
const BATCH: usize = 16 * Store::REMOVAL_BATCH;
/// The waits after a key's first four failures. The fifth parks it.
const BACK_OFF: [TimeDelta; 4] =
    [TimeDelta::minutes(1), TimeDelta::minutes(5), TimeDelta::minutes(30), TimeDelta::hours(3)];

/// How every job removes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RemovalOptions {
    /// For each run. Without it, removal slows down only when the store throttles.
    pub max_per_second: Option<NonZeroU32>,
    /// Also remove what a versioned bucket keeps of deleted keys. An erase always does.
    pub remove_versions: bool,
}

/// A key, and its failed attempts so far.
type Entry = (ObjectKey, u64);

/// Sees one request through.
struct Remover<'a> {
    store: &'a Store,
    database: &'a Database,
    control: &'a Control,
    run: RunId,
}

/// What became of one request's keys.
#[derive(Default)]
struct Results {
    removed: u64,
    failed: u64,
    rewritten: u64,
    bytes_freed: u64,
    bytes_hidden: u64,
    throttled: Vec<Entry>,
}

impl Job<'_> {
    /// Removes everything in the queue that is due; in an erase, everything of that owner.
    pub async fn remove(&mut self) -> Result<()> {
        self.control.begin(Phase::Removing);
        let is_erase = self.run.kind == Kind::Erase;
        // Any other run finishes what erases have left, after the removals that need not wait.
        let erased = if is_erase { Vec::new() } else { self.database.erased_owners_in_queue().await? };
        self.remove_due().await?;
        let awaiting: Vec<_> =
            erased.iter().filter(|(_, awaits)| *awaits).map(|(owner, _)| owner.clone()).collect();
        if !awaiting.is_empty() {
            self.tell_hook_of(&awaiting).await?;
            self.remove_due().await?;
        }
        if is_erase || self.reconciler.removal.remove_versions {
            self.remove_versions().await?;
        } else if self.run.kind == Kind::Reconcile {
            // Also those that an earlier run hid, and then failed to remove.
            let owners = self.database.erased_owners_with_hidden_keys().await?;
            self.remove_erased_versions(owners.iter().collect()).await?;
        } else {
            self.remove_erased_versions(erased.iter().map(|(owner, _)| owner).collect()).await?;
        }
        self.count_queue().await
    }

    async fn remove_due(&mut self) -> Result<()> {
        let mut after = String::new();
        loop {
            self.control.check()?;
            let due = self.database.due_removals(self.run.owner.as_ref(), &after, BATCH).await?;
            let last = due.get(BATCH - 1).map(|(key, _)| key.to_string());
            self.remove_patiently(due).await?;
            match last {
                Some(last) => after = last,
                None => return Ok(()),
            }
        }
    }

    pub async fn count_queue(&mut self) -> Result<()> {
        let queue = self.database.queue_counts(self.run.owner.as_ref()).await?;
        (self.run.counts.retrying, self.run.counts.parked) = (queue.retrying, queue.parked);
        self.run.counts.awaiting_hook = queue.awaiting_hook;
        Ok(())
    }

    /// Seals even if there is nothing to remove.
    async fn remove_patiently(&mut self, due: Vec<Entry>) -> Result<()> {
        let mut backlog = Backlog::new(due, 1);
        loop {
            let portion = self.next_portion(&mut backlog).await?;
            let throttled = self.remove_batch(portion).await?;
            self.put_back(&mut backlog, throttled).await?;
            if backlog.is_empty() {
                return Ok(());
            }
        }
    }

    /// Returns the keys that the store was too busy for.
    async fn remove_batch(&mut self, mut batch: Vec<Entry>) -> Result<Vec<Entry>> {
        let spared = self.look_again(batch.iter().map(|(key, _)| key).collect()).await?;
        // The run may have begun long ago, and the database may have been swapped since. So: the
        // store, and then, for each request, the database.
        self.reconciler.prove_and_seal().await?;
        let remover =
            Remover { store: self.store, database: self.database, control: self.control, run: self.run.id };
        let results = remover.spare(&mut batch, spared).await?;
        self.add_up(results);
        self.pace.sending(batch.len());
        let mut requests: FuturesUnordered<_> =
            batch.chunks(Store::REMOVAL_BATCH).map(|entries| remover.remove(entries)).collect();
        let mut throttled = Vec::new();
        // One request's error must not lose the answers to the others.
        let mut first_error = None;
        while let Some(results) = requests.next().await {
            match results {
                Ok(results) => throttled.extend(self.add_up(results)),
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        first_error.map_or(Ok(throttled), Err)
    }

    fn add_up(&mut self, results: Results) -> Vec<Entry> {
        let counts = &mut self.run.counts;
        counts.removed += results.removed;
        counts.failed += results.failed;
        counts.rewritten += results.rewritten;
        counts.bytes_freed += results.bytes_freed;
        counts.bytes_hidden += results.bytes_hidden;
        self.control.advance((results.removed + results.failed) as usize);
        results.throttled
    }
}

impl Remover<'_> {
    /// Takes these keys out of the batch, and records why.
    async fn spare(
        &self,
        batch: &mut Vec<Entry>,
        Spared { rewritten, unreadable }: Spared,
    ) -> Result<Results> {
        let keys: HashSet<_> = rewritten.iter().chain(unreadable.iter().map(|(key, _)| key)).collect();
        let entries: Vec<_> = batch.extract_if(.., |(key, _)| keys.contains(key)).collect();
        let rewritten = self.database.keep_after_all(&rewritten.iter().collect::<Vec<_>>(), self.run).await?;
        Ok(Results { rewritten, ..self.record(&entries, unreadable).await? })
    }

    /// Removes only what the database still has queued, and the log has deleted. That also leaves
    /// out the keys of an erase that the cache hook has yet to accept.
    async fn remove(&self, entries: &[Entry]) -> Result<Results> {
        let queued =
            self.database.still_queued(&entries.iter().map(|(key, _)| key).collect::<Vec<_>>()).await?;
        let (mut dead, mut answers) = (Vec::new(), Vec::new());
        for (key, is_deleted) in queued {
            if is_deleted {
                dead.push(key);
            } else {
                answers.push((key, Removal::Failed("it is queued, but the log has not deleted it".into())));
            }
        }
        self.control.check()?;
        if !dead.is_empty() {
            let removals = self.store.remove(&dead).await?;
            answers.extend(dead.into_iter().zip(removals));
        }
        self.record(entries, answers).await
    }

    async fn record(&self, entries: &[Entry], answers: Vec<(ObjectKey, Removal)>) -> Result<Results> {
        let attempts: HashMap<_, _> = entries.iter().map(|(key, attempts)| (key, *attempts)).collect();
        let attempts = |key: &ObjectKey| attempts.get(key).copied().unwrap_or_default();
        let (Self { database, run, .. }, mut results) = (self, Results::default());
        let (mut removed, mut hidden, mut absent, mut refused) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (key, answer) in &answers {
            match answer {
                Removal::Removed => removed.push(key),
                Removal::Hidden => hidden.push(key),
                Removal::Absent => absent.push(key),
                Removal::Throttled => results.throttled.push((key.clone(), attempts(key))),
                Removal::Failed(error) => refused.push((key, error)),
            }
        }
        let removed = database.finish_removals(&removed, "removed", *run).await?;
        let hidden = database.finish_removals(&hidden, "hidden", *run).await?;
        let absent = database.finish_removals(&absent, "absent", *run).await?;
        (results.removed, results.bytes_freed, results.bytes_hidden) =
            (removed.0 + hidden.0 + absent.0, removed.1, hidden.1);

        if !refused.is_empty() {
            let now = database.now().await?;
            let failures: Vec<_> = refused
                .into_iter()
                .map(|(key, error)| failure(key, attempts(key), error.clone(), now))
                .collect();
            database.fail_removals(&failures).await?;
            results.failed = failures.len() as u64;
        }
        Ok(results)
    }
}

fn failure(key: &ObjectKey, earlier_attempts: u64, error: String, now: Time) -> Failure {
    let next_attempt_at = BACK_OFF.get(earlier_attempts as usize).map(|wait| now + *wait);
    Failure { key: key.clone(), error, attempts: earlier_attempts + 1, next_attempt_at }
}
