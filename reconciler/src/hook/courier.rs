//! Sends messages: each owner's in order, and many owners' at once.
//!
//! An owner whose message fails is put behind the cursor and tried again apart, so that nobody else
//! waits and nothing is dropped.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use blobtend_domain::{OwnerId, Time};
use blobtend_projections::{Counter, Database, HookPlace};
use blobtend_storage::Store;
use chrono::TimeDelta;
use futures::{StreamExt, stream};
use serde::Serialize;

use super::endpoint::Endpoint;
use super::message::{Message, messages};
use super::standing::Standing;
use crate::error::Result;
use crate::run::{Control, Steer, Turn, in_time};

const JOB: &str = "cache_hook";
/// For a delivery that ends by itself. A server has its own setting.
const LEASE: Duration = Duration::from_secs(30);
/// Events between two records of progress, and so the most that a crash makes us repeat.
const PAGE: usize = 1_000;
const OWNERS_AT_ONCE: usize = 32;
/// After so many failures in a row, it is the hook that is down, and no more owners are tried.
const FAILURES_IN_A_ROW: usize = 16;
/// An owner's wait doubles from a second up to this.
const LONGEST_WAIT: TimeDelta = TimeDelta::minutes(5);

/// Delivers to the hook as it was set when this was opened. Any number may be at work at once.
#[derive(Debug)]
pub struct Courier {
    database: Database,
    endpoint: Endpoint,
    version: i64,
    standing: Standing,
}

/// What some deliveries came to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Delivered {
    /// Messages that the hook answered with a 2xx.
    pub accepted: u64,
    /// These will be sent again.
    pub failed: u64,
    /// Why the latest failure failed.
    pub last_error: Option<String>,
    /// The hook seemed to be down, so the rest was not tried.
    pub gave_up: bool,
    /// Why nothing was sent: this database may be a copy of the one that the hook is for.
    pub withheld: Option<String>,
}

/// What the owners who are told at once have in common.
struct Round<'a> {
    control: &'a Control,
    deadline: Option<Instant>,
    failures_in_a_row: AtomicUsize,
}

impl Courier {
    /// `None` unless a hook is set. The store, if it can be opened, shows whether this is a copy.
    pub(super) async fn open(database: &Database, store: Option<&Store>) -> Result<Option<Self>> {
        let Some(hook) = database.hook().await? else { return Ok(None) };
        let Some((url, secret)) = database.hook_credentials().await? else { return Ok(None) };
        let endpoint = Endpoint::new(url.parse()?, secret);
        let standing = Standing::new(store.cloned());
        Ok(Some(Self { database: database.clone(), endpoint, version: hook.version, standing }))
    }

    /// Delivers the backlog, if a hook is set and no other process is delivering.
    pub async fn take_a_turn(
        database: &Database,
        store: Option<&Store>,
        control: &Control,
    ) -> Result<Option<Delivered>> {
        let work = |courier: Self| async move { control.supervise(courier.deliver_backlog(control)).await };
        Self::in_turn(database, store, LEASE, work).await
    }

    /// Does `work` under the lease. `None` if no hook is set, or the lease is another's or is lost.
    pub async fn in_turn<T, F: Future<Output = Result<T>>>(
        database: &Database,
        store: Option<&Store>,
        length: Duration,
        work: impl FnOnce(Self) -> F,
    ) -> Result<Option<T>> {
        if in_time(database, database.hook()).await?.is_none() {
            return Ok(None);
        }
        let job = in_time(database, database.job(JOB)).await?;
        let Some(turn) = Turn::take(database, &job, length).await? else { return Ok(None) };
        let work = async {
            let Some(courier) = Self::open(database, store).await? else { return Ok(None) };
            work(courier).await.map(Some)
        };
        let result = tokio::select! {
            result = work => result,
            () = turn.keep_until_lost() => Ok(None),
        };
        turn.end(0).await;
        result
    }

    /// `None` once the hook has been unset or set anew.
    pub async fn cursor(&self) -> Result<Option<u64>> {
        Ok(self.database.hook().await?.filter(|hook| hook.version == self.version).map(|hook| hook.cursor))
    }

    /// Sends all that the log held when this began, without waiting for any back-off.
    async fn deliver_backlog(&self, control: &Control) -> Result<Delivered> {
        let (head, mut delivered) = (self.database.head().await?.position, Delivered::default());
        loop {
            let retried = self.retry(false, control).await?;
            let is_going_well = retried.accepted > retried.failed && !retried.gave_up;
            delivered.add(retried);
            if !is_going_well {
                break;
            }
        }
        // Owners who are always refused say nothing about the others.
        delivered.gave_up = false;
        let mut last_cursor = None;
        while !delivered.gave_up
            && let Some(cursor) = self.cursor().await?
            && cursor < head
            && last_cursor.replace(cursor) != Some(cursor)
        {
            delivered.add(self.advance(cursor, control).await?);
        }
        Ok(delivered)
    }

    /// Sends one page of the log after the cursor, and moves the cursor past it.
    pub async fn advance(&self, cursor: u64, control: &Control) -> Result<Delivered> {
        let page = self.database.events_after(cursor, PAGE).await?;
        let (messages, Some(last)) = messages(&page) else { return Ok(Delivered::default()) };
        if let Some(withheld) = self.withheld(messages.is_empty()).await? {
            return Ok(withheld);
        }
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        messages.iter().for_each(|message| owners.entry(&message.owner).or_default().push(message));

        let mut places = Vec::new();
        for place in self.database.hook_places(&owners.keys().copied().collect::<Vec<_>>()).await? {
            let Some(messages) = owners.get_mut(&place.owner) else { continue };
            messages.retain(|message| message.position > place.told);
            if let Some(owed) = messages.last().filter(|_| place.is_behind()).map(|last| last.position) {
                messages.clear();
                places.push(HookPlace { owed, ..place });
            }
        }

        let (round, now) = (Round::new(control, None), self.database.now().await?);
        let sends: Vec<_> = owners.values().map(|messages| self.send(messages, 0, now, &round)).collect();
        let sent: Vec<_> = stream::iter(sends).buffer_unordered(OWNERS_AT_ONCE).collect().await;
        let (mut delivered, is_whole) = (Delivered::default(), !round.is_over());
        for (place, its_share) in sent.into_iter().flatten() {
            // If the round was cut short, the cursor stays. Each owner who was tried then needs a place, or
            // what the hook has accepted would be sent again.
            let is_tried = its_share.accepted + its_share.failed > 0;
            places.extend(Some(place).filter(|place| if is_whole { place.is_behind() } else { is_tried }));
            delivered.add(its_share);
        }
        // In this order: the cursor vouches for every owner who has no place.
        self.database.record_hook_places(&places).await?;
        if is_whole {
            self.database.advance_hook(cursor, last.position).await?;
        }
        self.end(delivered, &round).await
    }

    /// Tries some of the owners who are behind again.
    pub async fn retry(&self, only_due: bool, control: &Control) -> Result<Delivered> {
        let owners = self.database.owners_behind(only_due, PAGE).await?;
        self.tell(&owners, None, control).await
    }

    /// Sends these owners' messages, however far back the cursor is. No request begins after the deadline.
    pub(super) async fn tell(
        &self,
        owners: &[OwnerId],
        deadline: Option<Instant>,
        control: &Control,
    ) -> Result<Delivered> {
        if let Some(withheld) = self.withheld(owners.is_empty()).await? {
            return Ok(withheld);
        }
        let (round, mut delivered) = (Round::new(control, deadline), Delivered::default());
        let tellings: Vec<_> = owners.iter().map(|owner| self.tell_one(owner, &round)).collect();
        let results: Vec<_> = stream::iter(tellings).buffer_unordered(OWNERS_AT_ONCE).collect().await;
        for result in results {
            delivered.add(result?);
        }
        if delivered.accepted > 0 {
            self.database.drop_settled_hook_places().await?;
        }
        self.end(delivered, &round).await
    }

    async fn withheld(&self, has_nothing_to_send: bool) -> Result<Option<Delivered>> {
        let why = if has_nothing_to_send { None } else { self.standing.objection(&self.database).await? };
        Ok(why.map(|why| Delivered { withheld: Some(why), gave_up: true, ..Delivered::default() }))
    }

    async fn tell_one(&self, owner: &OwnerId, round: &Round<'_>) -> Result<Delivered> {
        let mut delivered = Delivered::default();
        while !round.is_over()
            && let Some((sequence, attempts)) = self.database.hook_start(owner).await?
        {
            let page = self.database.history(owner, sequence, PAGE).await?;
            let (messages, Some(last)) = messages(&page) else { break };
            let now = self.database.now().await?;
            let sent = self.send(&messages.iter().collect::<Vec<_>>(), attempts, now, round).await;
            let (unfinished, its_share) = sent.unzip();
            let unfinished = unfinished.filter(HookPlace::is_behind);
            let is_last = unfinished.is_some() || page.len() < PAGE;
            let place = unfinished.unwrap_or_else(|| place(owner, last.position, 0, now));
            self.database.record_hook_places(&[place]).await?;
            delivered.add(its_share.unwrap_or_default());
            if is_last {
                break;
            }
        }
        Ok(delivered)
    }

    /// Sends one owner's messages up to the first failure, and says where that leaves the owner.
    async fn send(
        &self,
        messages: &[&Message],
        mut attempts: u64,
        now: Time,
        round: &Round<'_>,
    ) -> Option<(HookPlace, Delivered)> {
        let (last, started, mut delivered) = (messages.last()?, Instant::now(), Delivered::default());
        for message in messages {
            let unsent = || place(&last.owner, message.after, last.position, now);
            if round.is_over() {
                return Some((unsent(), delivered));
            }
            if let Err(error) = self.endpoint.send(message).await {
                round.failures_in_a_row.fetch_add(1, Relaxed);
                let wait = LONGEST_WAIT.min(TimeDelta::seconds(1 << attempts.min(16)));
                let next_attempt_at = now + TimeDelta::from_std(started.elapsed()).unwrap_or_default() + wait;
                (delivered.failed, delivered.last_error) = (1, Some(error.clone()));
                let last_error = Some(error);
                return Some((
                    HookPlace { attempts: attempts + 1, last_error, next_attempt_at, ..unsent() },
                    delivered,
                ));
            }
            round.note_success();
            (delivered.accepted, attempts) = (delivered.accepted + 1, 0);
        }
        Some((place(&last.owner, last.position, 0, now), delivered))
    }

    async fn end(&self, delivered: Delivered, round: &Round<'_>) -> Result<Delivered> {
        if delivered.failed > 0 {
            self.database.add_to(Counter::HookFailures, delivered.failed as usize).await?;
        }
        round.control.check()?;
        Ok(Delivered { gave_up: round.has_given_up(), ..delivered })
    }
}

fn place(owner: &OwnerId, told: u64, owed: u64, now: Time) -> HookPlace {
    let owner = owner.clone();
    HookPlace { owner, told, owed, attempts: 0, last_error: None, tried_at: now, next_attempt_at: now }
}

impl<'a> Round<'a> {
    fn new(control: &'a Control, deadline: Option<Instant>) -> Self {
        Self { control, deadline, failures_in_a_row: AtomicUsize::new(0) }
    }

    /// Once it is over it stays so, whatever answers are still on their way.
    fn is_over(&self) -> bool {
        self.has_given_up()
            || self.control.check().is_err()
            || self.deadline.is_some_and(|at| Instant::now() > at)
    }

    fn has_given_up(&self) -> bool {
        self.failures_in_a_row.load(Relaxed) >= FAILURES_IN_A_ROW
    }

    fn note_success(&self) {
        if !self.has_given_up() {
            self.failures_in_a_row.store(0, Relaxed);
        }
    }
}

impl Delivered {
    fn add(&mut self, other: Self) {
        self.accepted += other.accepted;
        self.failed += other.failed;
        self.last_error = other.last_error.or(self.last_error.take());
        self.withheld = other.withheld.or(self.withheld.take());
        self.gave_up |= other.gave_up;
    }
}
