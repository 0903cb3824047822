//! `/metrics`, and what only this process can count. Every label's values are a fixed set.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{counter::Counter, family::Family};
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;

use super::{App, figures};
use crate::{Blobtend, Job, Outcome, Status};

/// Both are inside Prometheus's ten seconds, so that an outage is reported and not timed out.
const STORE_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(7);
/// However often it is scraped, a replica asks the database and the store this seldom.
const FRESH_FOR: Duration = Duration::from_secs(1);
const METHODS: [&str; 7] = ["GET", "HEAD", "PUT", "POST", "PATCH", "DELETE", "OPTIONS"];

#[derive(Debug)]
pub(super) struct Metrics {
    requests: Family<[(&'static str, String); 3], Histogram>,
    turns: Family<[(&'static str, &'static str); 2], Counter>,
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

    async fn status(&self, blobtend: Option<&Blobtend>) -> Option<Status> {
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

pub(super) async fn scrape(State(app): State<Arc<App>>) -> Response {
    let (metrics, mut registry) = (&app.metrics, Registry::with_prefix("blobtend"));
    let status = metrics.status(app.blobtend.get()).await;
    let is_up = ConstGauge::new(u64::from(status.is_some()));
    registry.register("database_up", "Whether the database gave its figures for this scrape", is_up);
    // Without them they are left out: a zero or an old value would pass for good news.
    if let Some(status) = &status {
        figures::register(status, &mut registry);
    }
    registry.register("scheduled_runs", "Scheduled runs of this process", metrics.turns.clone());
    registry.register(
        "http_request_duration_seconds",
        "Time until an answer began",
        metrics.requests.clone(),
    );

    let mut text = String::new();
    match prometheus_text::encode(&mut text, &registry) {
        Ok(()) => {
            ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

pub(super) async fn time_request(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    // The route's pattern and not the path, which can name an owner.
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let method = METHODS.into_iter().find(|known| *known == request.method().as_str()).unwrap_or("other");
    let started = Instant::now();
    let response = next.run(request).await;
    let (seconds, status) = (started.elapsed().as_secs_f64(), response.status().as_u16());
    tracing::debug!(method, route, status, seconds, "request");
    let labels = [("method", method.to_owned()), ("route", route), ("status", status.to_string())];
    app.metrics.requests.get_or_create(&labels).observe(seconds);
    response
}
