//! Removes what is due in the queue, and records each key's own outcome.

use std::collections::HashMap;

use blobtend_domain::{ObjectKey, OwnerId, Time};
use blobtend_projections::{Database, Due, Failure, Life};
use blobtend_storage::{Removal, Store, Target};
use chrono::TimeDelta;
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::copies::{Copies, Copy};
use super::last_look::LastLook;
use super::pace::{Backlog, Pace};
use crate::error::Result;
use crate::judge::{Foreign, Hold, InStore, Rules, Ruling, Why, judge};
use crate::observe::rules;
use crate::own::{Ownership, Permit, marked_above};
use crate::run::{Context, Counts, Journal, Steer};

/// Keys removed under one proof of ownership, in parallel requests.
const BATCH: usize = 16 * Store::REMOVAL_BATCH;
/// The waits after a key's first four failures. The fifth parks it.
const BACK_OFF: [TimeDelta; 4] =
    [TimeDelta::minutes(1), TimeDelta::minutes(5), TimeDelta::minutes(30), TimeDelta::hours(3)];

/// Sees a batch through, one request at a time.
struct Remover<'a> {
    context: &'a Context<'a>,
    rules: Rules,
    copies: Copies,
    look: LastLook,
    permit: Permit,
}

/// Removes everything that is due; in an erase, everything of that owner. It seals the log even if
/// there is nothing to remove.
pub(crate) async fn remove_due(
    context: &Context<'_>,
    pace: &mut Pace<'_>,
    journal: &mut Journal,
) -> Result<()> {
    let mut after = String::new();
    loop {
        context.control.check()?;
        let due = context.database.due_removals(journal.run.owner.as_ref(), &after, BATCH).await?;
        let last = due.get(BATCH - 1).map(|due| due.key.to_string());
        let mut backlog = Backlog::new(due, 1);
        loop {
            let portion = pace.next_portion(&mut backlog).await?;
            let put_off = remove_batch(context, &portion, pace, &mut journal.findings.counts).await?;
            pace.put_back(&mut backlog, put_off).await?;
            if backlog.is_empty() && last.is_none() {
                return Ok(());
            }
            journal.save().await?;
            if backlog.is_empty() {
                break;
            }
        }
        after = last.unwrap_or_default();
    }
}

/// Counts what is left of one owner's entries, or of everyone's.
pub(crate) async fn count_queue(
    database: &Database,
    owner: Option<&OwnerId>,
    counts: &mut Counts,
) -> Result<()> {
    let queue = database.queue_counts(owner).await?;
    (counts.retrying, counts.parked, counts.awaiting_hook) =
        (queue.retrying, queue.parked, queue.awaiting_hook);
    Ok(())
}

/// Returns the keys that the store was too busy for, or that the proof ran out before.
async fn remove_batch(
    context: &Context<'_>,
    batch: &[Due],
    pace: &mut Pace<'_>,
    counts: &mut Counts,
) -> Result<Vec<Due>> {
    let permit = Ownership::of(context).permit(batch.iter().map(|due| &due.key));
    if batch.is_empty() {
        return permit.await.map(|_| Vec::new());
    }
    // The run may have begun long ago, and the database may have been swapped since. So: the copies,
    // the keys, the proof, and then, for each request, the database.
    let Context { database, store, .. } = *context;
    let mut rules = rules(context, database.marks().await?.claim).await?;
    let adopted = batch.iter().filter(|due| rules.is_reusable(due.key.as_str())).map(|due| &due.key);
    let settled = marked_above(database, store, Vec::from_iter(adopted).into_iter()).await?;
    rules.neighbours.below.extend(settled);
    pace.sending(batch.len());
    let copies = Copies::make(context, &rules, batch).await?;
    let look = LastLook::at(context, &rules, batch).await?;
    let remover = Remover { context, rules, copies, look, permit: permit.await? };
    let mut requests: FuturesUnordered<_> =
        batch.chunks(Store::REMOVAL_BATCH).map(|entries| remover.remove(entries)).collect();
    // One request's error must not lose the answers to the others.
    let (mut put_off, mut first_error) = (Vec::new(), None);
    while let Some(result) = requests.next().await {
        match result {
            Ok((done, left)) => {
                context.control.advance((done.removed + done.failed) as usize);
                add_up(counts, &done);
                put_off.extend(left);
            }
            Err(error) => drop(first_error.get_or_insert(error)),
        }
    }
    first_error.map_or(Ok(put_off), Err)
}

fn add_up(counts: &mut Counts, done: &Counts) {
    counts.removed += done.removed;
    counts.trashed += done.trashed;
    counts.bytes_trashed += done.bytes_trashed;
    counts.failed += done.failed;
    counts.rewritten += done.rewritten;
    counts.bytes_freed += done.bytes_freed;
    counts.bytes_hidden += done.bytes_hidden;
    counts.bytes_unverified += done.bytes_unverified;
}

impl Remover<'_> {
    async fn remove(&self, entries: &[Due]) -> Result<(Counts, Vec<Due>)> {
        let Context { database, store, control, .. } = *self.context;
        let (mut targets, mut answers) = (Vec::new(), Vec::new());
        for queued in database.still_queued(entries).await? {
            match judge(&self.rules, &self.look.evidence(&queued)) {
                // These stay in the queue, and count as no attempt.
                Ruling::Keep(Why::AwaitsHook | Why::Foreign(Foreign::Protected)) => {}
                _ if queued.life == Life::Later => answers.push((queued.key, Removal::Changed)),
                ruling => match self.instead_of_a_request(&queued.key, ruling) {
                    Some(answer) => answers.push((queued.key, answer)),
                    None => targets.push(self.target(queued.key)),
                },
            }
        }
        control.check()?;
        if !targets.is_empty() {
            let removals = store.remove(&self.permit.proof, &targets).await?;
            answers.extend(targets.into_iter().map(|target| target.key).zip(removals));
        }
        self.record(entries, answers).await
    }

    fn instead_of_a_request(&self, key: &ObjectKey, ruling: Ruling) -> Option<Removal> {
        let is_outside = !self.rules.prefix.contains(key);
        Some(match (ruling, self.look.unreadable.get(key), &self.permit.legacy_refusal) {
            (Ruling::Keep(Why::Held(Hold::Rewritten)), ..) => Removal::Changed,
            (Ruling::Keep(Why::Disputed), ..) => {
                Removal::Failed("it is queued, but the log has not deleted it".into())
            }
            (Ruling::Keep(why), ..) => Removal::Failed(why.to_string()),
            (_, Some(why), _) => Removal::Failed(why.clone()),
            // The judge lets such a key go only once it is gone.
            _ if self.rules.has_left(key.as_str()) => Removal::Absent,
            (_, _, Some(refusal)) if is_outside => Removal::Failed(refusal.to_string()),
            _ => match self.copies.of(key)? {
                Copy::None(answer) => answer.clone(),
                // A request could only hit a file that has been written since.
                Copy::Checked(_) if *self.look.in_store(key) == InStore::Absent => Removal::Absent,
                Copy::Checked(_) => return None,
            },
        })
    }

    /// A name that others may write goes only if it still has the bytes that were just seen, or copied.
    fn target(&self, key: ObjectKey) -> Target {
        match self.look.in_store(&key) {
            InStore::File { etag, .. } if self.rules.is_open_to_others(key.as_str()) => {
                Target { etag: etag.clone(), key }
            }
            _ => Target {
                etag: self.copies.of(&key).and_then(Copy::checked).and_then(|it| it.etag.clone()),
                key,
            },
        }
    }

    async fn record(
        &self,
        entries: &[Due],
        answers: Vec<(ObjectKey, Removal)>,
    ) -> Result<(Counts, Vec<Due>)> {
        let Context { database, store, run, .. } = *self.context;
        let entries: HashMap<_, _> = entries.iter().map(|due| (&due.key, due)).collect();
        let [mut freed, mut unverified, mut hidden, mut absent, mut rewritten] = [const { Vec::new() }; 5];
        let (mut refused, mut put_off) = (Vec::new(), Vec::new());
        for (key, answer) in &answers {
            let Some(&due) = entries.get(key) else { continue };
            let was_seen = due.seen || self.copies.of(key).is_some() || store.tells_absence();
            match (answer, self.look.in_store(key)) {
                (Removal::Absent, _) | (Removal::Removed, InStore::Absent) => absent.push(due),
                (Removal::Removed, InStore::NotAsked) if !was_seen => unverified.push(due),
                (Removal::Removed, _) => freed.push(due),
                (Removal::Hidden, _) => hidden.push(due),
                (Removal::Changed, _) => rewritten.push(due),
                (Removal::Throttled | Removal::Unsent, _) => put_off.push(due.clone()),
                (Removal::Failed(error), _) => refused.push((due, error)),
            }
        }
        let sent = (freed.len() + unverified.len() + hidden.len() + absent.len()) as u64;
        let freed = database.finish_removals(&freed, "removed", run).await?;
        let unverified = database.finish_removals(&unverified, "removed", run).await?;
        let hidden = database.finish_removals(&hidden, "hidden", run).await?;
        let absent = database.finish_removals(&absent, "absent", run).await?;
        let rewritten = database.finish_removals(&rewritten, "kept", run).await?.count;
        if !refused.is_empty() {
            let now = database.now().await?;
            let failures: Vec<_> = refused.iter().map(|(due, error)| failure(due, error, now)).collect();
            database.fail_removals(&failures).await?;
        }
        let gone = [freed, unverified, hidden, absent];
        if gone.iter().map(|it| it.count).sum::<u64>() < sent {
            self.copies.take_back(self.context, entries.into_values()).await?;
        }
        let done = Counts {
            removed: gone.iter().map(|it| it.count).sum(),
            trashed: gone.iter().map(|it| it.trashed).sum(),
            failed: refused.len() as u64,
            rewritten,
            bytes_freed: freed.bytes - freed.bytes_trashed,
            bytes_trashed: gone.iter().map(|it| it.bytes_trashed).sum(),
            bytes_unverified: unverified.bytes - unverified.bytes_trashed,
            bytes_hidden: hidden.bytes,
            ..Counts::default()
        };
        Ok((done, put_off))
    }
}

fn failure(due: &Due, error: &str, now: Time) -> Failure {
    let next_attempt_at = BACK_OFF.get(due.attempts as usize).map(|wait| now + *wait);
    Failure { key: due.key.clone(), error: error.to_owned(), attempts: due.attempts + 1, next_attempt_at }
}
