//! Reading pointers and images.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::answers::{Pointer, fresh};
use super::paging::{Limit, page};
use super::terms::{InSlot, Moment, Owner, OwnerId, Slot};
use crate::http::access::{Reader, admit};
use crate::http::app::App;
use crate::http::extract::{JsonBody, Path, Query};
use crate::http::images::{self, Image, REVALIDATE};
use crate::http::links::Base;
use crate::http::problem::{Answer, Code, DATABASE, STORE, within};
use crate::{Change, Invalid, ObjectKey, PastPointer, Role, Time};

const MAX_OWNERS: usize = 1_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct SlotAt {
    /// `default` unless named.
    #[serde(default)]
    #[param(value_type = Slot, required = false)]
    slot: crate::Slot,
    /// The pointer as it was then, by replay. A date is the end of that day. It takes the role `auditor`.
    #[param(value_type = Moment, required = false)]
    at: Option<crate::Moment>,
}

/// A pointer. The further fields come only with `at`.
#[derive(Serialize, ToSchema)]
struct PointerAt {
    #[serde(flatten)]
    pointer: Pointer,
    /// How `at` was understood.
    #[schema(required = false)]
    read_as: String,
    /// Who last moved the slot: `position`, `time`, `actor` and `on_behalf_of`.
    #[schema(value_type = Option<Object>)]
    change: Option<Change>,
    /// When the key was deleted, if it has been since. There is no `url` then.
    #[schema(value_type = Option<String>, format = DateTime)]
    deleted_at: Option<Time>,
    /// What a slot that had never been set may have fallen back to.
    #[schema(value_type = Option<String>)]
    possible_legacy_key: Option<ObjectKey>,
}

/// Read a slot's pointer
#[utoipa::path(get, path = "/avatars/{owner}", tag = "pointers", security(("token" = ["reader"])),
    params(Owner, SlotAt),
    responses((status = 200, description = "The pointer, also of a slot that has no image", body = PointerAt,
        headers(("ETag" = String, description = "The quoted revision, unless `at` is given")))),
)]
pub(super) async fn show(
    Reader(blobtend): Reader,
    State(app): State<Arc<App>>,
    Path(Owner { owner }): Path<Owner>,
    Query(SlotAt { slot, at }): Query<SlotAt>,
    base: Base,
    headers: HeaderMap,
) -> Answer {
    let slot = blobtend.avatar(&owner).slot(slot);
    let Some(moment) = at else {
        let pointer = within(DATABASE, slot.pointer()).await?;
        return Ok(Pointer::linked(&blobtend, &base, pointer).await?.into_response());
    };
    admit(&app, &headers, Role::Auditor).await?;
    // Boxed, so that it does not make every read's future large.
    let PastPointer { pointer, read_as, change, deleted_at, possible_legacy_key } =
        within(DATABASE, Box::pin(slot.pointer_at(&moment))).await?;
    let pointer = Box::pin(Pointer::past(&blobtend, &base, pointer)).await;
    Ok(fresh(PointerAt { pointer, read_as, change, deleted_at, possible_legacy_key }))
}

/// Fetch a slot's image
#[utoipa::path(get, path = "/avatars/{owner}/image", tag = "pointers", security(("token" = ["reader"])),
    params(Owner, InSlot),
    responses(
        (status = 200, description = "The image", content((Image = "image/*"), (Image = "application/octet-stream"))),
        (status = 304, description = "`If-None-Match` names this image"),
        (status = 404, description = "The slot has no image"),
        (status = 502, description = "The store has lost or changed the image"),
    ),
)]
pub(super) async fn image(
    Reader(blobtend): Reader,
    Path(Owner { owner }): Path<Owner>,
    Query(InSlot { slot }): Query<InSlot>,
    headers: HeaderMap,
) -> Answer {
    let pointer = within(DATABASE, blobtend.avatar(&owner).slot(slot).pointer()).await?;
    if let Some(answer) = pointer.etag().and_then(|etag| images::not_modified(&headers, &etag, REVALIDATE)) {
        return Ok(answer);
    }
    let download = within(STORE, blobtend.stream(&pointer)).await.map_err(images::blame_the_store)?;
    Ok(images::send(&headers, download, REVALIDATE))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct SlotsPage {
    /// The last slot of the page before.
    #[param(value_type = Slot, required = false)]
    after: Option<crate::Slot>,
    #[serde(default)]
    #[param(value_type = u64, minimum = 1, maximum = 1000, default = 1000, required = false)]
    limit: Limit,
}

/// List an owner's slots
#[utoipa::path(get, path = "/avatars/{owner}/slots", tag = "pointers", security(("token" = ["reader"])),
    params(Owner, SlotsPage),
    responses((status = 200, description = "Every slot that was ever set, by name. A full page has a `Link` to the next",
        body = [Pointer])),
)]
pub(super) async fn slots(
    Reader(blobtend): Reader,
    Path(Owner { owner }): Path<Owner>,
    Query(SlotsPage { after, limit }): Query<SlotsPage>,
    base: Base,
    uri: Uri,
) -> Answer {
    let slots = within(DATABASE, blobtend.slots(&owner, after.as_ref(), limit.0)).await?;
    let slots = Pointer::all_linked(&blobtend, &base, slots).await?;
    Ok(page(&uri, &slots, limit, |pointer| pointer.slot.to_string()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Lookup {
    #[schema(max_items = 1000)]
    owners: Vec<Named>,
}

/// An owner's id. A whole number stands for its digits.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "an owner must be text or a whole number")]
enum Named {
    #[schema(value_type = OwnerId)]
    Text(String),
    #[schema(value_type = WholeNumber)]
    Number(f64),
}

#[derive(ToSchema)]
#[schema(minimum = 0, maximum = 9_007_199_254_740_991_i64)]
#[expect(dead_code, reason = "only described")]
struct WholeNumber(u64);

impl TryFrom<Named> for crate::OwnerId {
    type Error = Invalid;

    fn try_from(named: Named) -> Result<Self, Invalid> {
        match named {
            Named::Text(text) => text.try_into(),
            // From 2^53 on, a JavaScript client has rounded the id to another owner's.
            Named::Number(id) if id.fract() == 0.0 && (0.0..2_f64.powi(53)).contains(&id) => {
                (id as u64).to_string().try_into()
            }
            Named::Number(_) => {
                Err(Invalid::new("owner id", "is not a whole number below 2^53; send it as text"))
            }
        }
    }
}

/// Read the pointers of many owners
#[utoipa::path(post, path = "/lookup", tag = "pointers", security(("token" = ["reader"])),
    params(InSlot), request_body = Lookup,
    responses((status = 200, description = "One pointer for each owner, in the order asked", body = [Pointer])),
)]
pub(super) async fn lookup(
    Reader(blobtend): Reader,
    Query(InSlot { slot }): Query<InSlot>,
    base: Base,
    JsonBody(Lookup { owners }): JsonBody<Lookup>,
) -> Answer {
    if owners.len() > MAX_OWNERS {
        let why = format!("{} owners are asked for; the limit is {MAX_OWNERS}", owners.len());
        return Err(Code::InvalidRequest.because(why));
    }
    let parse = |(index, named): (usize, Named)| {
        named.try_into().map_err(|why| Code::InvalidRequest.because(format!("owners[{index}]: {why}")))
    };
    let owners: Vec<crate::OwnerId> = owners.into_iter().enumerate().map(parse).collect::<Answer<_>>()?;
    let pointers = within(DATABASE, blobtend.pointers(&owners, &slot)).await?;
    Ok(fresh(Pointer::all_linked(&blobtend, &base, pointers).await?))
}
