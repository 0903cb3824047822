//! `/healthz` and `/readyz`. Anyone may ask, so the reasons go to the log and not into the answers.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;

use super::app::App;

const PATIENCE: Duration = Duration::from_secs(3);

/// It depends on nothing, as a restart ends no outage.
pub(super) async fn alive() -> &'static str {
    "ok\n"
}

/// The store has no say: pointers can be read without it, and it is down for every replica alike.
pub(super) async fn ready(State(app): State<Arc<App>>) -> (StatusCode, &'static str) {
    if let Some(blobtend) = app.blobtend.get() {
        match tokio::time::timeout(PATIENCE, blobtend.db().head()).await {
            Ok(Ok(_)) => return (StatusCode::OK, "ready\n"),
            Ok(Err(error)) => tracing::warn!(%error, "not ready"),
            Err(_) => tracing::warn!(error = "the database gave no answer in time", "not ready"),
        }
    }
    (StatusCode::SERVICE_UNAVAILABLE, "the database is not usable; see the log, or run `blobtend doctor`\n")
}
