//! Every route, and what applies to all of them.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, ETAG, IF_MATCH, IF_NONE_MATCH, LINK, RETRY_AFTER};
use axum::http::{HeaderName, Method};
use axum::routing::get;
use axum::{Json, Router, middleware};
use tower_http::cors::{AllowOrigin, CorsLayer};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::access::{self, ON_BEHALF_OF};
use super::app::App;
use super::problem::{Code, Problem};
use super::v1::{self, IDEMPOTENCY_KEY};
use super::{Origin, console, health, links, metrics, openapi};
use crate::Role;

pub(super) fn router(app: Arc<App>) -> Router {
    let described = OpenApiRouter::with_openapi(openapi::outline())
        .nest("/v1", v1::routes())
        .routes(routes!(links::follow, links::stage));
    let (api, description) = described.split_for_parts();
    let description = Arc::new(openapi::complete(description));

    let mut api = api.method_not_allowed_fallback(wrong_method);
    if !app.options.allowed_origins.is_empty() {
        api = api.layer(cors(&app.options.allowed_origins));
    }
    Router::new()
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(metrics::scrape))
        .route("/openapi.json", get(async move || Json(description.as_ref().clone())))
        .merge(console::routes())
        .method_not_allowed_fallback(wrong_method)
        .merge(api)
        .fallback(no_route)
        .layer(middleware::from_fn_with_state(app.clone(), metrics::time_request))
        .with_state(app)
}

async fn no_route(State(app): State<Arc<App>>, request: Request) -> Problem {
    let (request, _) = request.into_parts();
    if request.uri.path().starts_with("/v1/")
        && let Err(refused) = access::admit(&app, &request.headers, Role::Reader).await
    {
        return refused;
    }
    Code::NoRoute.because("there is no such route; /openapi.json lists them. In an owner id, write / as %2F")
}

async fn wrong_method() -> Problem {
    Code::MethodNotAllowed.because("the `Allow` header lists this route's methods")
}

fn cors(origins: &[Origin]) -> CorsLayer {
    let ours = [IDEMPOTENCY_KEY, ON_BEHALF_OF].map(HeaderName::from_static);
    CorsLayer::new()
        .allow_origin(AllowOrigin::list(origins.iter().map(|origin| origin.0.clone())))
        .allow_methods([Method::GET, Method::PUT, Method::POST, Method::DELETE])
        .allow_headers([&[AUTHORIZATION, CONTENT_TYPE, IF_MATCH, IF_NONE_MATCH][..], &ours].concat())
        .expose_headers([ETAG, LINK, RETRY_AFTER])
        .max_age(Duration::from_secs(600))
}
