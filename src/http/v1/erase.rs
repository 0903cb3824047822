//! Erasing an owner, and the receipt.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::answers::fresh;
use super::terms::{Attribution, NoQuery, Owner, Position, idempotency_key, refuse_conditions};
use crate::Outcome;
use crate::http::access::{Admin, Auditor};
use crate::http::app::App;
use crate::http::extract::{Path, Query};
use crate::http::problem::{Answer, Code, DATABASE, Problem, STORE, within};

/// What an erase has done.
#[derive(Serialize, ToSchema)]
struct Erased {
    owner: String,
    run: i64,
    /// Whether the store has confirmed that nothing is left.
    complete: bool,
    removed: u64,
    /// What stands in the way.
    needs: Vec<String>,
    /// Null only if the database failed just after the erase.
    #[schema(value_type = Option<Receipt>, required)]
    receipt: Option<crate::Receipt>,
}

/// Every key that an owner had up to their latest erase, as things stand now.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only described")]
struct Receipt {
    owner: String,
    #[schema(format = DateTime)]
    erased_at: String,
    #[schema(required)]
    run: Option<i64>,
    #[schema(required)]
    actor: Option<String>,
    /// Whether the store has confirmed that nothing is left.
    complete: bool,
    /// Whether the owner's folders were searched for objects that the log did not know.
    searched: bool,
    /// This and `pending` count every key, listed or not.
    removed: u64,
    pending: u64,
    /// What stands in the way.
    needs: Vec<String>,
    /// Files that may be the owner's, and that the erase left.
    #[schema(max_items = 1000)]
    unsure: Vec<UnsureFile>,
    /// What the store may still keep, although it has confirmed every removal.
    notes: Vec<String>,
    #[schema(max_items = 1000)]
    keys: Vec<ErasedKey>,
    /// If there are more keys, the `after` that lists them.
    #[schema(required)]
    next: Option<u64>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only described")]
struct ErasedKey {
    key: String,
    /// `removed`, `waiting`, `awaiting_hook`, `retrying`, `parked`, `old_versions`, `in_trash`, `protected`,
    /// `rewritten` or `unqueued`.
    state: String,
    /// When the store confirmed the removal.
    #[schema(format = DateTime, required)]
    removed_at: Option<String>,
    /// The run.
    #[schema(required)]
    removed_by: Option<i64>,
    /// `removed`, `absent`, `hidden` or `versions_removed`.
    #[schema(required)]
    answer: Option<String>,
    /// Why it is pending.
    #[schema(required)]
    why: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only described")]
struct UnsureFile {
    key: String,
    why: String,
}

/// Erase an owner
///
/// Clears every slot and removes every image now, without waiting for the retention window.
#[utoipa::path(post, path = "/avatars/{owner}/erase", tag = "commands", security(("token" = ["admin"])),
    params(Owner, Attribution),
    responses(
        (status = 200, description = "Erased, and the bytes are gone", body = Erased),
        (status = 202, description = "Erased, and some bytes are still to be removed", body = Erased),
        (status = 422, description = "The `Idempotency-Key` was another request's"),
    ),
)]
pub(super) async fn erase(
    Admin(blobtend): Admin,
    State(app): State<Arc<App>>,
    Path(Owner { owner }): Path<Owner>,
    _: Query<NoQuery>,
    headers: HeaderMap,
) -> Answer<(StatusCode, Response)> {
    refuse_conditions(&headers, "an erase takes every slot, whatever its revision")?;
    let (key, control) = (idempotency_key(&headers)?, app.stopping.child());
    // A task of its own, so that it goes on to the end even if the client does not wait.
    let erase = tokio::spawn({
        let (blobtend, owner) = (blobtend.clone(), owner.clone());
        async move { blobtend.erase_once(&owner, key, &control).await }
    });
    let ended = tokio::time::timeout(STORE, erase).await.map_err(Problem::unavailable)?;
    let run = match ended.map_err(Problem::unavailable)? {
        Ok(run) => run,
        // What stopped it after its commit is the operator's concern, and no error of the caller's.
        Err(error) => error.run().filter(|run| run.erased).cloned().ok_or(error)?,
    };
    let receipt = within(DATABASE, blobtend.receipt(&owner)).await.unwrap_or_default();
    let needs: Vec<_> = match (run.outcome, &receipt) {
        // The receipt also knows of bytes that stayed before this run.
        (Outcome::Done, Some(receipt)) => receipt.needs.clone(),
        _ => run.error.into_iter().chain(run.needs).collect(),
    };
    let complete = run.outcome == Outcome::Done && needs.is_empty();
    let erased = Erased {
        owner: owner.to_string(),
        run: run.id,
        complete,
        removed: run.counts.removed,
        needs,
        receipt,
    };
    Ok((if complete { StatusCode::OK } else { StatusCode::ACCEPTED }, fresh(erased)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct ReceiptPage {
    /// The `next` of the page before.
    #[serde(default)]
    #[param(value_type = u64, required = false)]
    after: Position,
}

/// Read the receipt of an erase
#[utoipa::path(get, path = "/avatars/{owner}/receipt", tag = "history", security(("token" = ["auditor"])),
    params(Owner, ReceiptPage),
    responses(
        (status = 200, description = "The receipt as things stand now", body = Receipt),
        (status = 404, description = "The owner has never been erased"),
    ),
)]
pub(super) async fn receipt(
    Auditor(blobtend): Auditor,
    Path(Owner { owner }): Path<Owner>,
    Query(ReceiptPage { after }): Query<ReceiptPage>,
) -> Answer {
    let receipt = within(DATABASE, blobtend.receipt_after(&owner, after.0)).await?;
    Ok(fresh(receipt.ok_or_else(|| Code::NeverErased.because("this owner has never been erased"))?))
}
