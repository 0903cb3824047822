//! Changing a slot.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use serde::Deserialize;
use utoipa::ToSchema;

use super::answers::Pointer;
use super::terms::{Attribution, Change, IfMatch, InSlot, Owner, refuse_conditions};
use crate::ObjectKey;
use crate::http::access::Writer;
use crate::http::app::App;
use crate::http::extract::JsonBody;
use crate::http::images::{self, Image, ImageForm};
use crate::http::links::Base;
use crate::http::problem::{Answer, DATABASE, STORE, within};

/// Upload an image and select it
///
/// The image is checked and stripped of private metadata, and gets a new key.
#[utoipa::path(put, path = "/avatars/{owner}", tag = "commands", security(("token" = ["writer"])),
    params(Owner, InSlot, IfMatch, Attribution),
    request_body(content((Image = "application/octet-stream"), (ImageForm = "multipart/form-data"))),
    responses(
        (status = 200, description = "The pointer as this upload left it", body = Pointer),
        (status = 409, description = "Another change, or an erase, came first"),
        (status = 412, description = "The slot is not at the revision in `If-Match`"),
        (status = 415, description = "The bytes are not a JPEG, PNG, WebP or GIF"),
        (status = 422, description = "The image is damaged or over a limit, or the `Idempotency-Key` was another request's"),
    ),
)]
pub(super) async fn upload(
    Writer(blobtend): Writer,
    State(app): State<Arc<App>>,
    change: Change,
    base: Base,
    request: Request,
) -> Answer<Pointer> {
    // First, so that a change or an erase while the body is on its way is noticed.
    let upload = within(DATABASE, change.on(&blobtend).begin_upload()).await?;
    let stored = {
        let (image, _room) = images::receive(&app.intakes.images, request).await?;
        within(STORE, upload.store(image)).await?
    };
    let pointer = within(DATABASE, stored.commit()).await;
    change.answer(&blobtend, &base, pointer).await
}

/// Clear a slot
///
/// Its image stays for the retention window, and can be selected again until then.
#[utoipa::path(delete, path = "/avatars/{owner}", tag = "commands", security(("token" = ["writer"])),
    params(Owner, InSlot, IfMatch, Attribution),
    responses(
        (status = 200, description = "The pointer, with no key", body = Pointer),
        (status = 409, description = "Another change came first"),
        (status = 412, description = "The slot is not at the revision in `If-Match`"),
        (status = 422, description = "The `Idempotency-Key` was another request's"),
    ),
)]
pub(super) async fn clear(Writer(blobtend): Writer, change: Change, base: Base) -> Answer<Pointer> {
    let pointer = within(DATABASE, change.on(&blobtend).clear()).await;
    change.answer(&blobtend, &base, pointer).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    command: Verb,
    #[schema(value_type = String, max_length = 1024, pattern = r"^(?!(.*/)?\.{0,2}(/|$))[^\x00-\x1f\x7f-\x9f]+$", example = "avatars/42/0f1e2d3c4b5a69788796a5b4c3d2e1f0.jpg")]
    key: ObjectKey,
}

/// `record` an object that the service has stored itself; `verify` that it is a sound image;
/// `select` a verified key, also an earlier one; `delete` one that no slot points at.
#[derive(Deserialize, ToSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Record,
    Verify,
    Select,
    Delete,
}

/// Take one step with a key
#[utoipa::path(post, path = "/avatars/{owner}/commands", tag = "commands", security(("token" = ["writer"])),
    params(Owner, InSlot, IfMatch, Attribution), request_body = Step,
    responses(
        (status = 200, description = "The slot's pointer afterwards", body = Pointer),
        (status = 409, description = "The key is in no state for this step, or another change came first"),
        (status = 412, description = "The slot is not at the revision in `If-Match`, which only `select` takes"),
        (status = 415, description = "The object is not a JPEG, PNG, WebP or GIF"),
        (status = 422, description = "The image cannot be served as it is, or the `Idempotency-Key` was another request's"),
    ),
)]
pub(super) async fn step(
    Writer(blobtend): Writer,
    change: Change,
    base: Base,
    headers: HeaderMap,
    JsonBody(Step { command, key }): JsonBody<Step>,
) -> Answer<Pointer> {
    if command != Verb::Select {
        refuse_conditions(&headers, "only `select` moves the pointer")?;
    }
    let slot = change.on(&blobtend);
    let step = async {
        match command {
            Verb::Record => slot.record(&key).await,
            Verb::Verify => slot.verify(&key).await,
            Verb::Select => slot.select(&key).await,
            Verb::Delete => slot.delete(&key).await,
        }
    };
    let pointer = within(STORE, step).await;
    change.answer(&blobtend, &base, pointer).await
}
