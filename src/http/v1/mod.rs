//! The routes under `/v1`. Each only translates a request into a call to the library, and the
//! result into an answer.

mod answers;
mod commands;
mod erase;
mod explain;
mod history;
mod paging;
mod pointers;
mod terms;
mod uploads;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(super) use terms::{IDEMPOTENCY_KEY, Moment, OwnerId, Slot};

use super::app::App;

pub(super) fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(pointers::show, commands::upload, commands::clear))
        .routes(routes!(pointers::image))
        .routes(routes!(pointers::slots))
        .routes(routes!(pointers::lookup))
        .routes(routes!(commands::step))
        .routes(routes!(uploads::start))
        .routes(routes!(uploads::complete))
        .routes(routes!(erase::erase))
        .routes(routes!(erase::receipt))
        .routes(routes!(history::of_owner))
        .routes(routes!(history::of_everyone))
        .routes(routes!(explain::explain))
        .routes(routes!(history::feed))
}
