//! What many requests say in the same way: which slot, and on what condition.

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::answers::Pointer;
use crate::http::extract::{Path, Query, header};
use crate::http::links::Base;
use crate::http::problem::{Answer, Code, Problem};
use crate::{Blobtend, IdempotencyKey, Revision, SlotHandle};

pub(in crate::http) const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// Whom images belong to: any text without control characters. It may take 128 bytes, and 255 when
/// each byte other than `a-z`, `0-9`, `-` and `_` counts as three.
#[derive(ToSchema)]
#[schema(min_length = 1, max_length = 128, pattern = r"^[^\x00-\x1f\x7f-\x9f]+$", example = "42")]
#[expect(dead_code, reason = "only described")]
pub(in crate::http) struct OwnerId(String);

/// One of an owner's named places for an image: up to 128 bytes, without control characters.
#[derive(ToSchema)]
#[schema(min_length = 1, max_length = 128, pattern = r"^[^\x00-\x1f\x7f-\x9f]+$", example = "default")]
#[expect(dead_code, reason = "only described")]
pub(in crate::http) struct Slot(String);

/// A date (`2027-03-03`, in UTC), a time with a zone (`2027-03-03T14:30:00Z`), or a position that the
/// log has reached. Text that could mean two things is refused.
#[derive(ToSchema)]
#[schema(example = "2027-03-03")]
#[expect(dead_code, reason = "only described")]
pub(in crate::http) struct Moment(String);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Owner {
    #[param(value_type = OwnerId)]
    pub owner: crate::OwnerId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct InSlot {
    /// `default` unless named.
    #[serde(default)]
    #[param(value_type = Slot, required = false)]
    pub slot: crate::Slot,
}

/// For a route that takes no query, so that one is refused and not ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoQuery {}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "only described")]
pub(super) struct IfMatch {
    /// The revision that the slot must be at, as its `ETag` gave it, or `*` for any. Without it,
    /// the revision when the request began.
    #[param(rename = "If-Match", nullable = false, pattern = r#"^(\*|(W/)?"[0-9]{1,18}"|[0-9]{1,18})$"#)]
    if_match: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "only described")]
pub(super) struct Attribution {
    /// A repeat of the request under the same key gets the first answer, and changes nothing.
    #[param(
        rename = "Idempotency-Key",
        nullable = false,
        max_length = 255,
        pattern = r"^[^\x00-\x1f\x7f]+$"
    )]
    idempotency_key: Option<String>,
    /// The end user, whom history will name beside the token.
    #[param(rename = "On-Behalf-Of", nullable = false, max_length = 256, pattern = r"^[^\x00-\x1f\x7f]+$")]
    on_behalf_of: Option<String>,
}

/// The slot that a request changes, and its conditions.
pub(super) struct Change {
    owner: crate::OwnerId,
    slot: crate::Slot,
    condition: Option<Condition>,
    key: Option<IdempotencyKey>,
}

#[derive(Clone, Copy)]
enum Condition {
    At(Revision),
    Any,
}

impl Change {
    pub fn on(&self, blobtend: &Blobtend) -> SlotHandle {
        let slot = blobtend.avatar(&self.owner).slot(self.slot.clone());
        let slot = match self.condition {
            Some(Condition::At(revision)) => slot.if_revision(revision),
            Some(Condition::Any) => slot.last_wins(),
            None => slot,
        };
        self.key.iter().cloned().fold(slot, SlotHandle::idempotency_key)
    }

    pub async fn answer(
        &self,
        blobtend: &Blobtend,
        base: &Base,
        result: Answer<crate::Pointer>,
    ) -> Answer<Pointer> {
        match (result, self.condition) {
            (Ok(pointer), _) => Ok(Pointer::changed(blobtend, base, pointer, self.key.is_some()).await),
            (
                Err(problem @ Problem { code: Code::Conflict, revision: Some(_), .. }),
                Some(Condition::At(_)),
            ) => Err(problem.recoded(Code::StaleRevision)),
            (Err(problem), _) => Err(problem),
        }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Change {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let Path(Owner { owner }) = Path::from_request_parts(parts, state).await?;
        let Query(InSlot { slot }) = Query::from_request_parts(parts, state).await?;
        Ok(Self { owner, slot, condition: condition(&parts.headers)?, key: idempotency_key(&parts.headers)? })
    }
}

pub(super) fn idempotency_key(headers: &HeaderMap) -> Answer<Option<IdempotencyKey>> {
    Ok(header(headers, IDEMPOTENCY_KEY)?.map(str::parse).transpose()?)
}

/// For a change that cannot honour a condition, and must not go ahead as though it had.
pub(super) fn refuse_conditions(headers: &HeaderMap, why: &str) -> Answer<()> {
    match condition(headers)? {
        Some(Condition::At(_)) => {
            Err(Code::InvalidRequest.because(format!("`If-Match` has no place here: {why}")))
        }
        _ => Ok(()),
    }
}

fn condition(headers: &HeaderMap) -> Answer<Option<Condition>> {
    let refuse = |why| Err(Code::InvalidRequest.because(why));
    if headers.contains_key("if-none-match") || headers.contains_key("if-unmodified-since") {
        return refuse(r#"the only condition on a change is `If-Match`; "0" is a slot that was never set"#);
    }
    let Some(tag) = header(headers, "if-match")? else { return Ok(None) };
    // A proxy that compresses an answer makes its ETag weak.
    let digits = tag.trim_start_matches("W/").strip_prefix('"').and_then(|tag| tag.strip_suffix('"'));
    let digits = digits.unwrap_or(tag);
    match digits.parse() {
        Ok(revision) if !digits.starts_with('+') => Ok(Some(Condition::At(Revision(revision)))),
        _ if tag == "*" => Ok(Some(Condition::Any)),
        _ => refuse(r#"`If-Match` must be one revision, such as "3", or *"#),
    }
}

/// A place in the log.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(try_from = "i64")]
pub(super) struct Position(pub u64);

impl TryFrom<i64> for Position {
    type Error = &'static str;

    fn try_from(position: i64) -> Result<Self, Self::Error> {
        position.try_into().map(Self).map_err(|_| "must not be negative")
    }
}
