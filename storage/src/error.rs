use std::error::Error as StdError;
use std::io;

use http::StatusCode;
use object_store::RetryError;
use serde::Deserialize;

/// Why the store could not do something. No message holds a key or a token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the fields are those that the message names")]
pub enum Error {
    /// The settings are wrong; nothing was tried.
    #[error("cannot use the store: {0}")]
    Settings(String),
    /// The store refused, or did not answer.
    #[error("cannot {action}: {why}")]
    Failed { action: String, why: String },
    /// The store answered 403, or the disk that permission is denied.
    #[error("cannot {action}: {why}")]
    Denied { action: String, why: String },
    /// This seal cannot be read, or does not agree with its name.
    #[error("the seal {0} is damaged; `blobtend claim` drops it")]
    DamagedSeal(String),
    /// A ranged listing cannot be trusted. [`Store::scan_whole`](crate::Store::scan_whole) can.
    #[error("the store does not list in order")]
    Disordered,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether the credentials may not do this, as when they are confined to the prefix.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Denied { .. })
    }

    pub(crate) fn failed(action: impl ToString, why: impl ToString) -> Self {
        Self::Failed { action: action.to_string(), why: why.to_string() }
    }

    pub(crate) fn caused(action: impl ToString, error: &(dyn StdError + 'static)) -> Self {
        let (action, why) = (action.to_string(), root_cause(error));
        if is_denial(error) { Self::Denied { action, why } } else { Self::Failed { action, why } }
    }

    pub(crate) fn refused(action: String, refusal: &Refusal) -> Self {
        let why = refusal.to_string();
        if refusal.status == StatusCode::FORBIDDEN {
            Self::Denied { action, why }
        } else {
            Self::Failed { action, why }
        }
    }
}

fn is_denial(error: &(dyn StdError + 'static)) -> bool {
    matches!(error.downcast_ref(), Some(object_store::Error::PermissionDenied { .. }))
        || error.downcast_ref().and_then(RetryError::status) == Some(StatusCode::FORBIDDEN)
        || error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::PermissionDenied)
        || error.source().is_some_and(is_denial)
}

/// The part of an error that a person can act on. The layers above it repeat URLs and bodies.
pub(crate) fn root_cause(error: &(dyn StdError + 'static)) -> String {
    if let Some(refused) = error.downcast_ref::<RetryError>()
        && let Some(status) = refused.status()
    {
        return Refusal::read(status, refused.body().unwrap_or_default().as_bytes()).to_string();
    }
    // It may quote what it read, and what is read as JSON is a key or a token.
    if let Some(malformed) = error.downcast_ref::<serde_json::Error>() {
        return format!("not the expected JSON, at line {} column {}", malformed.line(), malformed.column());
    }
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The status that the store answered, if that is what the error comes from.
pub(crate) fn status_of(error: &(dyn StdError + 'static)) -> Option<StatusCode> {
    error.downcast_ref::<RetryError>().map_or_else(|| status_of(error.source()?), RetryError::status)
}

/// A store's answer other than success. The rest of its body can quote the signed request, session
/// token included, and is dropped.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(crate) struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    pub code: String,
    message: String,
    /// Where Google gives its reason. Never shown, as it can quote the request.
    details: String,
}

impl Refusal {
    pub fn read(status: StatusCode, body: &[u8]) -> Self {
        Self { status, ..quick_xml::de::from_reader(body).unwrap_or_default() }
    }

    pub fn mentions(&self, words: &str) -> bool {
        self.message.contains(words) || self.details.contains(words)
    }

    /// Whether the store simply does not have the operation.
    pub fn is_unsupported(&self) -> bool {
        matches!(self.status, StatusCode::NOT_IMPLEMENTED | StatusCode::METHOD_NOT_ALLOWED)
            || self.code == "NotImplemented"
    }

    /// Whether this is how a store answers a condition that it does not know.
    pub fn rejects_condition(&self) -> bool {
        self.is_unsupported() || is_unknown_form(&self.code)
    }
}

/// The codes for a request that holds something which the store does not know.
pub(crate) fn is_unknown_form(code: &str) -> bool {
    const CODES: [&str; 8] = [
        "BadRequest",
        "ConditionHeadersNotSupported",
        "InvalidArgument",
        "InvalidRequest",
        "MalformedXML",
        "NotImplemented",
        "UnsupportedArgument",
        "UnsupportedHeader",
    ];
    CODES.contains(&code)
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the store answered {}", self.status)?;
        if !self.code.is_empty() {
            // It ends up on terminals, which obey control characters.
            let words = format!("{}: {}", self.code, self.message.lines().next().unwrap_or_default());
            write!(f, " ({})", words.replace(char::is_control, " "))?;
        }
        if self.status == StatusCode::MOVED_PERMANENTLY {
            f.write_str("; set AWS_REGION to the bucket's region")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tests may run as root, whom no disk refuses.
    #[test]
    fn a_disk_that_refuses_is_a_denial_however_deep_the_cause() {
        for (kind, is_denied) in
            [(io::ErrorKind::PermissionDenied, true), (io::ErrorKind::StorageFull, false)]
        {
            let error = object_store::Error::Generic { store: "disk", source: io::Error::from(kind).into() };
            assert_eq!(Error::caused("write", &error).is_denied(), is_denied);
        }
    }

    #[test]
    fn a_refusal_passes_on_no_control_character() {
        let refusal = Refusal::read(StatusCode::FORBIDDEN, b"<Error><Code>No\x1b[2J</Code></Error>");
        assert_eq!(refusal.to_string(), "the store answered 403 Forbidden (No [2J: )");
    }
}
