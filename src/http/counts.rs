//! What only this process can count, and the status that it last read.

use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tokio::sync::Mutex;

use crate::{Blobtend, Job, Outcome, Status};

/// Both are inside Prometheus's ten seconds, so that an outage is reported and not timed out.
const STORE_PATIENCE: Duration = Duration::from_secs(3);

const PATIENCE: Duration = Duration::from_secs(7);

/// However often it is scraped, a replica asks the database and the store this seldom.
const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Metrics {
    pub requests: Family<[(&'static str, String); 3], Histogram>,
    pub turns: Family<[(&'static str, &'static str); 2], Counter>,
    latest: Mutex<Option<(Instant, Option<Status>)>>,
}

impl Default for Metrics {
    fn default() -> Self {
        let metrics = Self {
            requests: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 15))),
            turns: Family::default(),
            latest: Mutex::default(),
        };
        // `increase()` misses the first step of a series that did not exist before it.
        for job in [Job::Sweep, Job::Reconcile] {
            for &outcome in Outcome::OVER {
                metrics.turns(job, outcome);
            }
        }
        metrics
    }
}

impl Metrics {
    pub fn count_turn(&self, job: Job, outcome: Outcome) {
        self.turns(job, outcome).inc();
    }

    fn turns(&self, job: Job, outcome: Outcome) -> Counter {
        self.turns.get_or_create_owned(&[("kind", job.as_str()), ("outcome", outcome.as_str())])
    }

    pub async fn status(&self, blobtend: Option<&Blobtend>) -> Option<Status> {
        let blobtend = blobtend?;
        let mut latest = self.latest.lock().await;
        if latest.as_ref().is_none_or(|(at, _)| at.elapsed() > FRESH_FOR) {
            let status = tokio::time::timeout(PATIENCE, blobtend.status_within(STORE_PATIENCE)).await;
            let status = status.ok().and_then(|status| {
                status
                    .inspect_err(|error| tracing::warn!(%error, "the metrics lack the database's figures"))
                    .ok()
            });
            *latest = Some((Instant::now(), status));
        }
        latest.as_ref()?.1.clone()
    }
}
