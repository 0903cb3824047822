//! The console: pages for auditors and operators, rendered here, with no script and no outside asset.

mod chart;
mod keys;
mod overview;
mod owners;
mod page;
mod queue;
mod runs;
mod session;
mod show;
mod timeline;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};

use super::app::App;
use super::problem::Code;
use page::Failure;
use session::Visitor;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/console", get(overview::show))
        .route("/console/", get(Redirect::permanent("/console")))
        .route("/console/search", get(owners::matches).post(owners::search))
        .route("/console/owner", get(owners::show))
        .route("/console/image", get(keys::image))
        .route("/console/key", get(keys::show))
        .route("/console/history", get(timeline::whole_log))
        .route("/console/runs", get(runs::list))
        .route("/console/runs/{id}", get(runs::show))
        .route("/console/queue", get(queue::list))
        .route("/console/queue/retry", post(queue::retry))
        .route("/console/sign-in", get(session::form).post(session::sign_in))
        .route("/console/sign-out", post(session::sign_out))
        .route("/console/style.css", get(style))
        .route("/console/{*other}", get(no_page))
}

async fn style() -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/css; charset=utf-8"), (CACHE_CONTROL, "max-age=300")], include_str!("style.css"))
}

async fn no_page(visitor: Visitor) -> Failure {
    visitor.fails(Code::NoRoute.because("the console has no such page"))
}
