//! How fast bytes are removed. Removals count against the same limits as live uploads, so they give way.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::time::Duration;

use blobtend_storage::Store;
use tokio::time::{Instant, sleep, sleep_until};

use crate::error::Result;
use crate::run::{Context, Control, Steer};

/// Removals a second after the first throttling. S3 takes 3,500 writes a second under one prefix.
const FIRST_RATE: usize = 1_000;
/// A store that always throttles a little must still be cleaned.
const MIN_RATE: usize = 100;
/// A rate that has recovered to this is no limit any more.
const FREE_RATE: usize = 16_000;
/// What was sent before a rate came into force is paid for by this pause at most.
const MAX_PAUSE: Duration = Duration::from_secs(2);
const MAX_FRUITLESS_ROUNDS: u32 = 6;

/// How every job removes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RemovalOptions {
    /// For each run. Without it, removal slows down only when the store throttles.
    pub max_per_second: Option<NonZeroU32>,
    /// Also remove what a versioned bucket keeps of deleted keys. An erase always does.
    pub remove_versions: bool,
}

/// Hands out one run's removals in portions, each when its turn has come.
pub(crate) struct Pace<'a> {
    store: &'a Store,
    control: &'a Control,
    rate: Rate,
}

/// Halves the rate after each portion that met throttling, and adds half after each that did not.
#[derive(Default)]
struct Rate {
    cap: Option<usize>,
    /// `None` until the store throttles.
    rate: Option<usize>,
    /// The store's count when it was last read.
    times_throttled: u64,
    /// When the last portion was sent, and its size.
    last: Option<(Instant, usize)>,
    has_throttled_keys: bool,
}

/// Work that goes out in portions, and takes back what the store was too busy for.
pub(crate) struct Backlog<T> {
    items: VecDeque<T>,
    /// The removals that an item takes.
    weight: usize,
    taken: usize,
    fruitless_rounds: u32,
}

impl Rate {
    /// When the next portion may go, and its greatest size: a second's worth.
    fn next(&mut self, times_throttled: u64) -> (Option<Instant>, usize) {
        let was_throttled =
            std::mem::take(&mut self.has_throttled_keys) || times_throttled > self.times_throttled;
        self.times_throttled = times_throttled;
        if was_throttled {
            let first = FIRST_RATE.min(self.cap.map_or(usize::MAX, |cap| cap / 2));
            self.rate = Some(self.rate.map_or(first, |rate| rate / 2).max(MIN_RATE));
            tracing::info!(per_second = self.rate, "the store is throttling, so removal slows down");
        } else {
            self.rate = self.rate.map(|rate| rate + rate / 2).filter(|rate| *rate < FREE_RATE);
        }
        let start = self.last.map(|(at, sent)| {
            let time_at = |rate: usize| Duration::from_secs_f64(sent as f64 / rate as f64);
            let for_store = self.rate.map(time_at).unwrap_or_default().min(MAX_PAUSE);
            at + for_store.max(self.cap.map(time_at).unwrap_or_default())
        });
        (start, self.rate.into_iter().chain(self.cap).min().unwrap_or(usize::MAX))
    }
}

impl<T> Backlog<T> {
    pub fn new(items: Vec<T>, weight: usize) -> Self {
        Self { items: items.into(), weight, taken: 0, fruitless_rounds: 0 }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

impl<'a> Pace<'a> {
    pub fn new(context: &Context<'a>, options: RemovalOptions) -> Self {
        let Context { store, control, .. } = *context;
        let cap = options.max_per_second.map(|cap| cap.get() as usize);
        Self {
            store,
            control,
            rate: Rate { cap, times_throttled: store.times_throttled(), ..Rate::default() },
        }
    }

    /// Called just before so many removals are sent.
    pub fn sending(&mut self, removals: usize) {
        if removals > 0 {
            self.rate.last = Some((Instant::now(), removals));
        }
    }

    /// Waits for the next portion's turn. Ownership is proved after this, so that no proof goes stale.
    pub async fn next_portion<T>(&mut self, backlog: &mut Backlog<T>) -> Result<Vec<T>> {
        let (start, removals) = self.rate.next(self.store.times_throttled());
        if let Some(start) = start.filter(|start| !backlog.is_empty() && *start > Instant::now()) {
            sleep_until(start).await;
        }
        self.control.check()?;
        backlog.taken = (removals / backlog.weight).max(1).min(backlog.len());
        Ok(backlog.items.drain(..backlog.taken).collect())
    }

    /// Ends a portion. It is an error of the whole store if nothing at all gets through for long.
    pub async fn put_back<T>(&mut self, backlog: &mut Backlog<T>, throttled: Vec<T>) -> Result<()> {
        self.rate.has_throttled_keys |= !throttled.is_empty();
        let is_fruitless = !throttled.is_empty() && throttled.len() >= backlog.taken;
        backlog.fruitless_rounds = if is_fruitless { backlog.fruitless_rounds + 1 } else { 0 };
        backlog.items.extend(throttled);
        if backlog.fruitless_rounds == MAX_FRUITLESS_ROUNDS {
            let action = format!("remove {} objects", backlog.len());
            let why = "the store keeps asking us to slow down".to_owned();
            return Err(blobtend_storage::Error::Failed { action, why }.into());
        }
        if is_fruitless {
            sleep(Duration::from_millis(100 << backlog.fruitless_rounds)).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(cap: Option<usize>) -> Rate {
        Rate { cap, ..Rate::default() }
    }

    fn pause_after(pace: &mut Rate, sent: usize, times_throttled: u64) -> Duration {
        let at = Instant::now();
        pace.last = Some((at, sent));
        pace.next(times_throttled).0.unwrap() - at
    }

    #[test]
    fn nothing_waits_until_the_store_throttles() {
        let mut pace = pace(None);
        assert_eq!(pause_after(&mut pace, 16_000, 0), Duration::ZERO);
        assert_eq!(pace.next(0).1, usize::MAX);
        assert_eq!(pause_after(&mut pace, 16_000, 1), MAX_PAUSE);
    }

    #[test]
    fn the_rate_halves_to_a_floor_and_recovers_fully() {
        let mut pace = pace(None);
        let slowing: Vec<_> = (1..=6).map(|times| pace.next(times).1).collect();
        assert_eq!(slowing, [1_000, 500, 250, 125, 100, 100]);
        let recovering: Vec<_> = (0..13).map(|_| pace.next(6).1).collect();
        assert!(recovering.is_sorted());
        assert_eq!((recovering[0], recovering[12]), (150, usize::MAX));
    }

    #[test]
    fn the_cap_holds_whatever_the_store_says() {
        let mut pace = pace(Some(10));
        assert_eq!([0, 1, 1].map(|times| pace.next(times).1), [10; 3]);
        assert_eq!(pause_after(&mut pace, 50, 1), Duration::from_secs(5));
    }
}
