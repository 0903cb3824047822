//! Lists, a page at a time.

use axum::http::Uri;
use axum::http::header::LINK;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use super::answers::fresh;

/// How many items a page may hold.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "usize")]
pub(super) struct Limit(pub usize);

impl Default for Limit {
    fn default() -> Self {
        Self(1_000)
    }
}

impl TryFrom<usize> for Limit {
    type Error = String;

    fn try_from(limit: usize) -> Result<Self, String> {
        let Self(most) = Self::default();
        (1..=most).contains(&limit).then_some(Self(limit)).ok_or_else(|| format!("must be from 1 to {most}"))
    }
}

/// A page of a list. A full one links to the next, which is the same request with another `after`.
pub(super) fn page<T: Serialize>(uri: &Uri, items: &[T], limit: Limit, mark: fn(&T) -> String) -> Response {
    page_by("after", uri, items, limit, mark)
}

/// The same, for a list that goes on by another parameter.
pub(super) fn page_by<T: Serialize>(
    parameter: &str,
    uri: &Uri,
    items: &[T],
    limit: Limit,
    mark: fn(&T) -> String,
) -> Response {
    let next = items.last().filter(|_| items.len() == limit.0).map(|last| {
        let asked = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(asked.filter(|(name, _)| name != parameter)).append_pair(parameter, &mark(last));
        [(LINK, format!("<?{}>; rel=\"next\"", query.finish()))]
    });
    (next, fresh(items)).into_response()
}
