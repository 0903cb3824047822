//! blobtend's own links, for a store that cannot sign any. The link is all the proof there is.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};

use super::app::App;
use super::extract::{Path, header};
use super::images::{self, Image};
use super::problem::{Answer, Code, DATABASE, Problem, STORE, within};

/// Where the client's browser will find this service.
pub(super) struct Base(String);

impl Base {
    /// The store's links are whole already.
    pub fn complete(&self, url: String) -> String {
        if url.starts_with('/') { [self.0.as_str(), &url].concat() } else { url }
    }
}

impl FromRequestParts<Arc<App>> for Base {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        Ok(Self(match (&app.options.base_url, header(&parts.headers, "host")?) {
            (Some(base), _) => base.to_string().trim_end_matches('/').to_owned(),
            (None, Some(host)) if host.parse::<Authority>().is_ok() => ["http://", host].concat(),
            (None, Some(_)) => return Err(Code::InvalidRequest.because("the header `host` names no host")),
            (None, None) => String::new(),
        }))
    }
}

/// Fetch an image by its link
#[utoipa::path(get, path = "/links/{link}", tag = "links", operation_id = "follow_link",
    params(("link" = String, Path, description = "The end of a pointer's `url`")),
    responses(
        (status = 200, description = "The image", content((Image = "image/*"), (Image = "application/octet-stream"))),
        (status = 304, description = "`If-None-Match` names this image"),
        (status = 403, description = "The link is not ours, or has expired"),
        (status = 404, description = "The image is no longer there"),
        (status = 502, description = "The store has changed the image"),
    ),
)]
pub(super) async fn follow(
    State(app): State<Arc<App>>,
    Path(link): Path<String>,
    headers: HeaderMap,
) -> Answer {
    let (download, expires_at) =
        within(STORE, app.blobtend()?.follow_link(&link)).await.map_err(|problem| match problem.code {
            Code::ObjectMissing => Code::NoImage.because("the image is no longer there"),
            _ => images::blame_the_store(problem),
        })?;
    let seconds = (expires_at - chrono::Utc::now()).num_seconds().max(0);
    Ok(images::send(&headers, download, &format!("private, max-age={seconds}, immutable")))
}

/// Stage the bytes of a direct upload
#[utoipa::path(put, path = "/links/{link}", tag = "links", operation_id = "stage_upload",
    params(("link" = String, Path, description = "The end of an upload's `url`")),
    request_body(content = Image, content_type = "application/octet-stream"),
    responses(
        (status = 200, description = "Staged. Nothing is checked until the upload is completed"),
        (status = 403, description = "The link is not ours, or has expired"),
    ),
)]
pub(super) async fn stage(
    State(app): State<Arc<App>>,
    Path(link): Path<String>,
    request: Request,
) -> Answer<StatusCode> {
    let link = within(DATABASE, app.blobtend()?.staging_link(&link)).await?;
    let (bytes, _room) = app.intakes.staging.read(request.into_body()).await?;
    within(STORE, link.put(bytes)).await?;
    Ok(StatusCode::OK)
}
