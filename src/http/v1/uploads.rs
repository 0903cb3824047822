//! Direct uploads: the bytes go from a browser to the store, and not through the application.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::answers::{Pointer, fresh};
use super::terms::{Attribution, Change, IfMatch, InSlot, NoQuery, Owner, OwnerId, refuse_conditions};
use crate::Time;
use crate::http::access::Writer;
use crate::http::app::App;
use crate::http::extract::{Path, Query};
use crate::http::links::Base;
use crate::http::problem::{Answer, STORE, within};

/// Where to send an image.
#[derive(Serialize, ToSchema)]
struct DirectUpload {
    id: String,
    /// Always `PUT`.
    method: &'static str,
    /// It needs no token.
    url: String,
    /// The request must carry these.
    headers: BTreeMap<String, String>,
    #[schema(value_type = String, format = DateTime)]
    expires_at: Time,
}

/// Start a direct upload
///
/// The upload wins only if the slot is still at this moment's revision, or the one in `If-Match`,
/// when it is completed.
#[utoipa::path(post, path = "/avatars/{owner}/uploads", tag = "commands", operation_id = "start_upload",
    security(("token" = ["writer"])), params(Owner, InSlot, IfMatch, Attribution),
    responses(
        (status = 201, description = "Where to send the image", body = DirectUpload),
        (status = 404, description = "The upload that this `Idempotency-Key` started has expired"),
        (status = 422, description = "The `Idempotency-Key` was another request's"),
    ),
)]
pub(super) async fn start(
    Writer(blobtend): Writer,
    change: Change,
    base: Base,
) -> Answer<(StatusCode, Response)> {
    let crate::DirectUpload { id, url, headers, expires_at } =
        within(STORE, change.on(&blobtend).start_direct_upload()).await?;
    let upload =
        DirectUpload { id: id.to_string(), method: "PUT", url: base.complete(url), headers, expires_at };
    Ok((StatusCode::CREATED, fresh(upload)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Started {
    #[param(value_type = OwnerId)]
    owner: crate::OwnerId,
    #[param(pattern = "^[0-9a-f]{32}$")]
    id: String,
}

/// Complete a direct upload
///
/// The staged bytes are checked and stored anew, as in any upload. Completing it again gives the
/// first answer.
#[utoipa::path(post, path = "/avatars/{owner}/uploads/{id}/complete", tag = "commands",
    operation_id = "complete_upload", security(("token" = ["writer"])), params(Started),
    responses(
        (status = 200, description = "The pointer as this upload left it", body = Pointer),
        (status = 404, description = "The owner has no such upload, or it has expired"),
        (status = 409, description = "Nothing is staged yet, or another change or an erase came first"),
        (status = 413, description = "The staged object is over the limit"),
        (status = 415, description = "The bytes are not a JPEG, PNG, WebP or GIF"),
        (status = 422, description = "The image is damaged or over a limit"),
    ),
)]
pub(super) async fn complete(
    Writer(blobtend): Writer,
    State(app): State<Arc<App>>,
    Path(Started { owner, id }): Path<Started>,
    _: Query<NoQuery>,
    base: Base,
    headers: HeaderMap,
) -> Answer<Pointer> {
    refuse_conditions(&headers, "send it when the upload is started")?;
    let staged = within(STORE, blobtend.staged_upload(&owner, &id.parse()?)).await?;
    let _room = app.intakes.images.reserve(staged.size()).await?;
    Ok(Pointer::changed(&blobtend, &base, within(STORE, staged.complete()).await?, true).await)
}
