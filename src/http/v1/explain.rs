//! Why a key is kept, or gone.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::answers::fresh;
use super::history::Event;
use crate::http::access::Auditor;
use crate::http::extract::Query;
use crate::http::problem::{Answer, STORE, within};

#[derive(ToSchema)]
#[expect(dead_code, reason = "only described")]
struct Explanation {
    key: String,
    #[schema(required)]
    owner: Option<String>,
    /// `live`, `retained`, `orphan`, `held`, `foreign`, `missing`, `changed`, `deleted`, `trashed`, `hidden`,
    /// `removed` or `unknown`.
    verdict: String,
    reason: String,
    /// From when a run may remove the bytes.
    #[schema(format = DateTime, required)]
    removable_at: Option<String>,
    /// Whether the store has it. Null if the store was not asked, or did not answer.
    #[schema(required)]
    stored: Option<bool>,
    /// What else bears on it, such as what would stop a run.
    notes: Vec<String>,
    events: Vec<Event>,
    removals: Vec<Removal>,
}

/// An entry of the removal queue.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only described")]
struct Removal {
    #[schema(format = DateTime)]
    queued_at: String,
    /// How often it has failed.
    attempts: u64,
    #[schema(required)]
    last_error: Option<String>,
    #[schema(format = DateTime, required)]
    removed_at: Option<String>,
    /// The run.
    #[schema(required)]
    removed_by: Option<i64>,
    /// `removed`, `absent`, `hidden` or `versions_removed`.
    #[schema(required)]
    answer: Option<String>,
    /// When that run kept the bytes instead, as the name had been written again.
    #[schema(format = DateTime, required)]
    kept_at: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct Named {
    /// Any name in the store, or a URL that leads to one.
    #[param(min_length = 1)]
    key: String,
}

/// Explain a key
///
/// Its whole life, and what cleanup makes of it now. If the store is down, the log answers alone.
#[utoipa::path(get, path = "/explain", tag = "history", security(("token" = ["auditor"])), params(Named),
    responses((status = 200, description = "Also for a key that nothing knows", body = Explanation)),
)]
pub(super) async fn explain(Auditor(blobtend): Auditor, Query(Named { key }): Query<Named>) -> Answer {
    Ok(fresh(within(STORE, blobtend.explain(&key)).await?))
}
