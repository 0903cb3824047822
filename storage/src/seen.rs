//! What can be learnt of a store from the headers of its answers.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use blobtend_domain::Time;
use chrono::TimeDelta;
use http::StatusCode;
use http::header::{DATE, HeaderMap, SERVER};
use object_store::client::HttpResponse;

use crate::http::{date_in, is_throttling};

/// What a store's answers have shown of it. Clones see the same.
#[derive(Debug, Clone, Default)]
pub(crate) struct Seen {
    pub clock: StoreClock,
    pub throttles: Throttles,
    pub is_minio: Arc<AtomicBool>,
}

impl Seen {
    pub fn observe(&self, response: &HttpResponse) {
        self.clock.observe(response.headers());
        self.throttles.observe(response.status());
        if response.headers().get(SERVER).is_some_and(|name| name.as_bytes().starts_with(b"MinIO")) {
            self.is_minio.store(true, Ordering::Relaxed);
        }
    }
}

/// How often the store has asked us to slow down, whether or not a retry then worked.
#[derive(Debug, Clone, Default)]
pub(crate) struct Throttles(Arc<AtomicU64>);

impl Throttles {
    pub fn count(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    fn observe(&self, status: StatusCode) {
        if is_throttling(status) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// The store's clock, from the `Date` of its answers.
#[derive(Debug, Clone, Default)]
pub(crate) struct StoreClock(Arc<Mutex<Option<(Time, Instant)>>>);

impl StoreClock {
    /// A `Date` is cut to the second, and servers reuse one for a second more.
    const RESOLUTION: Duration = Duration::from_secs(2);

    pub fn now(&self) -> Option<Time> {
        let (date, seen) = (*self.0.lock().unwrap_or_else(PoisonError::into_inner))?;
        date.checked_add_signed(TimeDelta::from_std(Self::RESOLUTION + seen.elapsed()).ok()?)
    }

    fn observe(&self, headers: &HeaderMap) {
        if let Some(date) = date_in(headers, DATE) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((date, Instant::now()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_at_the_end_of_time_is_no_clock() {
        let headers = HeaderMap::from_iter([(DATE, "31 Dec 262142 23:59:59 GMT".parse().unwrap())]);
        assert!(date_in(&headers, DATE).is_some());
        let clock = StoreClock::default();
        clock.observe(&headers);
        assert_eq!(clock.now(), None);
    }
}
