//! `/metrics`, and the timing of requests. Every label's values are a fixed set.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::app::App;
use super::figures;

const METHODS: [&str; 7] = ["GET", "HEAD", "PUT", "POST", "PATCH", "DELETE", "OPTIONS"];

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
