//! Every error as an RFC 9457 problem, with a code that programs can rely on.

use std::time::Duration;

use axum::Json;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::images::ImageError;
use crate::{Error, ErrorKind, Invalid, Refusal};

pub(super) const MEDIA_TYPE: &str = "application/problem+json";
/// Room for two of the longest keys. A parser's message can quote a whole request.
const MAX_DETAIL_CHARS: usize = 2_500;

/// How long a request waits for work on the database, and for work that also needs the store.
pub(super) const DATABASE: Duration = Duration::from_secs(10);
pub(super) const STORE: Duration = Duration::from_secs(60);

pub(super) type Answer<T = Response> = Result<T, Problem>;

/// What went wrong. A code keeps its meaning; new ones may be added.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Code {
    InvalidRequest,
    Unauthenticated,
    Forbidden,
    BadLink,
    LinkExpired,
    NoRoute,
    NoImage,
    NoSuchUpload,
    NeverErased,
    MethodNotAllowed,
    TooSlow,
    Conflict,
    Erased,
    Overtaken,
    NothingStaged,
    KeyDeleted,
    KeyRefused,
    KeyRetained,
    ObjectMissing,
    ObjectChanged,
    BeyondTheLog,
    StaleRevision,
    TooLarge,
    UnsupportedImage,
    BadImage,
    ImageOverLimit,
    IdempotencyKeyReused,
    BrokenImage,
    Busy,
    Unavailable,
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::InvalidRequest => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden | Self::BadLink | Self::LinkExpired => StatusCode::FORBIDDEN,
            Self::NoRoute | Self::NoImage | Self::NoSuchUpload | Self::NeverErased => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Conflict
            | Self::Erased
            | Self::Overtaken
            | Self::NothingStaged
            | Self::KeyDeleted
            | Self::KeyRefused
            | Self::KeyRetained
            | Self::ObjectMissing
            | Self::ObjectChanged
            | Self::BeyondTheLog => StatusCode::CONFLICT,
            Self::StaleRevision => StatusCode::PRECONDITION_FAILED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::UnsupportedImage => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::BadImage | Self::ImageOverLimit | Self::IdempotencyKeyReused => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            Self::BrokenImage => StatusCode::BAD_GATEWAY,
            Self::Busy | Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub fn because(self, detail: impl ToString) -> Problem {
        let status = self.status();
        Problem {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code: self,
            detail: detail.to_string().chars().take(MAX_DETAIL_CHARS).collect(),
            revision: None,
        }
    }
}

/// An error, as RFC 9457 describes.
#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Problem {
    r#type: &'static str,
    pub title: &'static str,
    status: u16,
    pub code: Code,
    /// For a person. The wording may change.
    pub detail: String,
    /// After a lost race, the revision that the slot had reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
}

impl Problem {
    /// The cause goes to the log alone: it can name hosts, buckets and paths.
    pub fn unavailable(cause: impl std::fmt::Display) -> Self {
        tracing::error!(error = %cause, "a request could not be served");
        Code::Unavailable.because(
            "the database or the store is not answering; try again. A change may have gone through, \
             so repeat it with the same Idempotency-Key",
        )
    }

    /// The same problem, under another code.
    pub fn recoded(self, code: Code) -> Self {
        Self { revision: self.revision, ..code.because(self.detail) }
    }
}

/// Awaits a call to the library. Every one is safe to drop, so an outage is answered and not sat out.
pub(super) async fn within<T>(patience: Duration, work: impl Future<Output = crate::Result<T>>) -> Answer<T> {
    match tokio::time::timeout(patience, work).await {
        Ok(result) => Ok(result?),
        Err(_) => Err(Problem::unavailable("no answer in time")),
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Refused(Refusal::Conflict { current, .. }) => {
                return Self { revision: Some(current.0), ..Code::Conflict.because(&error) };
            }
            Error::Refused(Refusal::Erased) => Code::Erased,
            Error::Refused(Refusal::Deleted(_)) => Code::KeyDeleted,
            Error::Refused(Refusal::Changed(_)) => Code::ObjectChanged,
            Error::Refused(Refusal::Retained { .. }) => Code::KeyRetained,
            Error::Refused(_) => Code::KeyRefused,
            Error::Image(ImageError::NotAnImage | ImageError::Unsupported { .. }) => Code::UnsupportedImage,
            Error::Image(ImageError::TooManyBytes { .. }) => Code::TooLarge,
            Error::Image(
                ImageError::TooManyPixels { .. }
                | ImageError::SideTooLong { .. }
                | ImageError::TooManyFrames { .. }
                | ImageError::AnimationTooLarge { .. },
            ) => Code::ImageOverLimit,
            Error::Image(_) => Code::BadImage,
            Error::NoImage { .. } => Code::NoImage,
            Error::Missing(_) => Code::ObjectMissing,
            Error::Overtaken(_) => Code::Overtaken,
            Error::KeyReused => Code::IdempotencyKeyReused,
            Error::NoSuchUpload => Code::NoSuchUpload,
            Error::NothingStaged => Code::NothingStaged,
            Error::Restaged => Code::Conflict,
            Error::BadLink => Code::BadLink,
            Error::LinkExpired => Code::LinkExpired,
            Error::BeyondTheLog { .. } => Code::BeyondTheLog,
            Error::Database(blobtend_projections::Error::Contended) => Code::Conflict,
            Error::Database(_) | Error::Store(_) => return Self::unavailable(error),
            _ if error.kind() == ErrorKind::BadInput => Code::InvalidRequest,
            _ => return Self::unavailable(error),
        };
        code.because(error)
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Code::InvalidRequest.because(invalid)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let advice = match self.code {
            Code::Unauthenticated => Some([(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
            // Spread out, so that those who were turned away together do not come back together.
            Code::Busy | Code::Unavailable => Some([(RETRY_AFTER, rand::random_range(1..=3).into())]),
            _ => None,
        };
        (self.code.status(), [(CONTENT_TYPE, MEDIA_TYPE), (CACHE_CONTROL, "no-store")], advice, Json(self))
            .into_response()
    }
}
