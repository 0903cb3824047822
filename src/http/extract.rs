//! The parts of a request, parsed once. Whatever does not parse is a problem that names the cause.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::app::App;
use super::problem::{Answer, Code, Problem};

pub(super) struct Path<T>(pub T);

/// Its types deny unknown fields: with `?slots=cover` ignored, a change would hit another image.
pub(super) struct Query<T>(pub T);

/// Whatever the `Content-Type`, as `curl -d` sends another.
pub(super) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned + Send, S: Sync + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let parsed = axum::extract::Path::from_request_parts(parts, state).await;
        parsed.map(|path| Self(path.0)).map_err(|why| Code::InvalidRequest.because(why))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        // Read leniently, bytes that are not UTF-8 would all name the same slot.
        if percent_encoding::percent_decode_str(parts.uri.query().unwrap_or_default()).decode_utf8().is_err()
        {
            return Err(Code::InvalidRequest.because("the query is not UTF-8"));
        }
        let parsed = axum::extract::Query::try_from_uri(&parts.uri);
        parsed.map(|query| Self(query.0)).map_err(|why| Code::InvalidRequest.because(why.body_text()))
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<App>> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Answer<Self> {
        let (bytes, _room) = app.intakes.json.read(request.into_body()).await?;
        // serde would also fill a struct from an array, by position.
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return Err(Code::InvalidRequest.because("the body must be a JSON object"));
        }
        let parsed = axum::Json::from_bytes(&bytes);
        parsed.map(|json| Self(json.0)).map_err(|why| Code::InvalidRequest.because(why.body_text()))
    }
}

/// A header that may be given once.
pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Answer<Option<&'a str>> {
    let refuse = |why| Code::InvalidRequest.because(format!("the header `{name}` {why}"));
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (Some(value), None) => str::from_utf8(value.as_bytes()).map(Some).map_err(|_| refuse("is not UTF-8")),
        (None, _) => Ok(None),
        _ => Err(refuse("is given twice")),
    }
}
