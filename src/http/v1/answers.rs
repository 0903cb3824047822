//! The bodies that many routes answer with.

use axum::Json;
use axum::http::header::{CACHE_CONTROL, ETAG};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::links::Base;
use crate::http::problem::{Answer, DATABASE, within};
use crate::{Blobtend, Link, ObjectKey, OwnerId, Slot, Time};

/// What a slot points at.
#[derive(Serialize, ToSchema)]
pub(super) struct Pointer {
    #[schema(value_type = String)]
    owner: OwnerId,
    #[schema(value_type = String)]
    pub slot: Slot,
    /// Null where the slot has no image.
    #[schema(value_type = Option<String>, required)]
    key: Option<ObjectKey>,
    /// How often the pointer has changed.
    revision: u64,
    /// Where a browser can fetch the image, with no token.
    #[schema(required)]
    url: Option<String>,
    /// Null for a permanent URL.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    url_expires_at: Option<Time>,
    #[schema(required)]
    size: Option<u64>,
    /// The slot has never been set, and `key` is the owner's legacy key.
    legacy: bool,
    /// This and the next three are null unless blobtend has read the image.
    #[schema(required)]
    content_type: Option<String>,
    #[schema(required)]
    width: Option<u32>,
    #[schema(required)]
    height: Option<u32>,
    #[schema(required)]
    sha256: Option<String>,
}

impl Pointer {
    pub async fn linked(blobtend: &Blobtend, base: &Base, pointer: crate::Pointer) -> Answer<Self> {
        let link = within(DATABASE, blobtend.link(&pointer)).await?;
        Ok(Self::new(base, pointer, link))
    }

    pub async fn all_linked(blobtend: &Blobtend, base: &Base, all: Vec<crate::Pointer>) -> Answer<Vec<Self>> {
        let links = within(DATABASE, blobtend.links(&all)).await?;
        Ok(all.into_iter().zip(links).map(|(pointer, link)| Self::new(base, pointer, link)).collect())
    }

    /// The change has been made, so it is answered as made even if no link can be had.
    pub async fn changed(
        blobtend: &Blobtend,
        base: &Base,
        pointer: crate::Pointer,
        may_be_old: bool,
    ) -> Self {
        let link = async {
            if may_be_old {
                blobtend.link_unless_deleted(&pointer).await
            } else {
                blobtend.link(&pointer).await
            }
        };
        let link = within(DATABASE, link).await.unwrap_or_default();
        Self::new(base, pointer, link)
    }

    /// The past is answered even if no link can be had, as under a read-only database role.
    pub async fn past(blobtend: &Blobtend, base: &Base, pointer: crate::Pointer) -> Self {
        Self::changed(blobtend, base, pointer, true).await
    }

    fn new(base: &Base, pointer: crate::Pointer, link: Option<Link>) -> Self {
        let crate::Pointer { owner, slot, key, revision, size, legacy, content, .. } = pointer;
        Self {
            owner,
            slot,
            key,
            revision: revision.0,
            url_expires_at: link.as_ref().and_then(|link| link.expires_at),
            url: link.map(|link| base.complete(link.url)),
            size,
            legacy,
            width: content.as_ref().map(|content| content.width),
            height: content.as_ref().map(|content| content.height),
            sha256: content.as_ref().map(|content| content.sha256.to_string()),
            content_type: content.map(|content| content.content_type),
        }
    }
}

impl IntoResponse for Pointer {
    fn into_response(self) -> Response {
        ([(ETAG, format!("\"{}\"", self.revision))], fresh(self)).into_response()
    }
}

/// JSON that no cache may keep.
pub(super) fn fresh(value: impl Serialize) -> Response {
    ([(CACHE_CONTROL, "no-store")], Json(value)).into_response()
}
