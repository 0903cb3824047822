//! An owner's history, everyone's, and the feed.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::paging::{Limit, page, page_by};
use super::terms::{Moment, Owner, Position, Slot};
use crate::http::access::{Auditor, admit};
use crate::http::app::App;
use crate::http::extract::{Path, Query};
use crate::http::problem::{Answer, Code, DATABASE, within};
use crate::{Actor, Blobtend, HistoryQuery, OwnerId, Role};

const MAX_WAIT_SECONDS: u64 = 60;

/// Something that happened to one key. Each type adds fields of its own.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only described")]
pub(super) struct Event {
    /// Its place in the whole log. There are no gaps.
    position: u64,
    owner: String,
    /// Its place among the owner's events.
    sequence: u64,
    #[schema(inline)]
    r#type: EventType,
    #[schema(format = DateTime)]
    time: String,
    /// A token's name, or a user of the command line.
    actor: String,
    #[schema(required)]
    on_behalf_of: Option<String>,
    /// The same for the events of one request or run.
    request: String,
    hash: String,
    key: String,
    size: u64,
    /// On `Selected` and `Superseded`.
    slot: Option<String>,
    /// On `Selected` and `Superseded`.
    revision: Option<u64>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only described")]
enum EventType {
    Uploaded,
    Verified,
    Selected,
    Superseded,
    Deleted,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct HistoryPage {
    /// Only the events of keys that this slot has pointed at.
    #[param(value_type = Slot, required = false)]
    slot: Option<crate::Slot>,
    /// Only these types, joined by commas.
    #[param(
        nullable = false,
        pattern = "^(Uploaded|Verified|Selected|Superseded|Deleted)(,(Uploaded|Verified|Selected|Superseded|Deleted))*$"
    )]
    r#type: Option<String>,
    /// Only what was done by, or on behalf of, this actor.
    #[param(value_type = String, required = false, min_length = 1, max_length = 256, pattern = r"^[^\x00-\x1f\x7f-\x9f]+$")]
    actor: Option<Actor>,
    /// Inclusive. A date is the start of that day.
    #[param(value_type = Moment, required = false)]
    since: Option<crate::Moment>,
    /// Inclusive. A date is the end of that day.
    #[param(value_type = Moment, required = false)]
    until: Option<crate::Moment>,
    /// Only later positions: the last of the page before.
    #[param(value_type = u64, required = false)]
    after: Option<Position>,
    /// Only earlier positions: the last of the page before, with `newest_first`.
    #[param(value_type = u64, required = false)]
    before: Option<Position>,
    #[serde(default)]
    #[param(required = false)]
    newest_first: bool,
    #[serde(default)]
    #[param(value_type = u64, minimum = 1, maximum = 1000, default = 1000, required = false)]
    limit: Limit,
}

impl HistoryPage {
    async fn answer(self, blobtend: &Blobtend, owner: Option<OwnerId>, uri: &Uri) -> Answer {
        let Self { slot, r#type, actor, since, until, after, before, newest_first, limit } = self;
        let types =
            r#type.iter().flat_map(|types| types.split(',')).map(str::parse).collect::<Result<_, _>>()?;
        let [after, before] = [after, before].map(|position| position.map(|position| position.0));
        let query = HistoryQuery {
            owner,
            slot,
            types,
            actor,
            since,
            until,
            after,
            before,
            newest_first,
            limit: Some(limit.0),
        };
        let events = within(DATABASE, blobtend.search_history(&query)).await?;
        let onward = if newest_first { "before" } else { "after" };
        Ok(page_by(onward, uri, &events, limit, |event| event.position.to_string()))
    }
}

/// Read an owner's history
#[utoipa::path(get, path = "/avatars/{owner}/history", tag = "history", operation_id = "history",
    security(("token" = ["auditor"])), params(Owner, HistoryPage),
    responses((status = 200, description = "Events, oldest first. A full page has a `Link` to the next", body = [Event])),
)]
pub(super) async fn of_owner(
    Auditor(blobtend): Auditor,
    Path(Owner { owner }): Path<Owner>,
    Query(asked): Query<HistoryPage>,
    uri: Uri,
) -> Answer {
    asked.answer(&blobtend, Some(owner), &uri).await
}

/// Search everyone's history
#[utoipa::path(get, path = "/history", tag = "history", operation_id = "search_history",
    security(("token" = ["auditor"])), params(HistoryPage),
    responses((status = 200, description = "Events, oldest first. A full page has a `Link` to the next", body = [Event])),
)]
pub(super) async fn of_everyone(
    Auditor(blobtend): Auditor,
    Query(asked): Query<HistoryPage>,
    uri: Uri,
) -> Answer {
    asked.answer(&blobtend, None, &uri).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct FeedPage {
    /// The last position that the reader has dealt with.
    #[serde(default)]
    #[param(value_type = u64, required = false)]
    after: Position,
    #[serde(default)]
    #[param(value_type = u64, minimum = 1, maximum = 1000, default = 1000, required = false)]
    limit: Limit,
    /// How many seconds to wait for an event, if there is none yet.
    #[serde(default)]
    #[param(maximum = 60, required = false)]
    wait: u64,
}

/// Follow the log
#[utoipa::path(get, path = "/events", tag = "history", security(("token" = ["auditor"])), params(FeedPage),
    responses(
        (status = 200, description = "The next events, with none skipped. Empty if none came in time", body = [Event]),
        (status = 409, description = "The log has not reached `after`, as happens when a backup is restored"),
    ),
)]
pub(super) async fn feed(
    Auditor(blobtend): Auditor,
    State(app): State<Arc<App>>,
    Query(FeedPage { after, limit, wait }): Query<FeedPage>,
    headers: HeaderMap,
    uri: Uri,
) -> Answer {
    if wait > MAX_WAIT_SECONDS {
        return Err(Code::InvalidRequest.because(format!("`wait` may be {MAX_WAIT_SECONDS} seconds at most")));
    }
    let wait = Duration::from_secs(wait);
    let events = tokio::select! {
        events = within(wait + DATABASE, blobtend.events_after(after.0, limit.0, wait)) => events?,
        () = app.stopping.stopped(), if !wait.is_zero() => Vec::new(),
    };
    // The token may have been revoked during the wait.
    admit(&app, &headers, Role::Auditor).await?;
    Ok(page(&uri, &events, limit, |event| event.position.to_string()))
}
