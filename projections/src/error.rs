use std::sync::Arc;

use crate::db::session::pooler_advice;

/// Why the database could not do something. No message holds a password.
#[derive(Debug, Clone, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum Error {
    #[error("cannot open the database {location}: {why}")]
    Open { location: String, why: String },
    #[error("{0} is not a blobtend database, and was left as it is; give blobtend a file of its own")]
    NotOurs(String),
    #[error(
        "the database was written by a newer blobtend (schema {found}; this build knows up to {known}); \
         upgrade blobtend"
    )]
    NewerSchema { found: u64, known: u64 },
    #[error(
        "the event at position {position} is `{name}` version {version}, which this build does not know; \
         upgrade blobtend"
    )]
    UnknownEvent { position: u64, name: String, version: String },
    #[error("the database holds something that blobtend did not write: {0}")]
    Corrupt(String),
    #[error(
        "the log is not as blobtend wrote it: the event at position {position} {what}; `blobtend audit verify` \
         says more"
    )]
    Altered { position: u64, what: &'static str },
    #[error("other writers kept changing the same owner; this command changed nothing, so try it again")]
    Contended,
    #[error("this idempotency key was already used for another request; give each request a new key")]
    KeyReused,
    #[error("the database failed: {}{}", .0, pooler_advice(.0))]
    Sql(Arc<sqlx::Error>),
}

impl Error {
    pub(crate) fn corrupt(what: impl ToString) -> Self {
        Self::Corrupt(what.to_string())
    }

    /// Whether the database turned down a row or a value, and so certainly committed nothing.
    pub(crate) fn is_about_a_row(&self) -> bool {
        const DATA_EXCEPTION: &str = "22";
        let Self::Sql(error) = self else { return false };
        error.as_database_error().is_some_and(|error| {
            error.kind() != sqlx::error::ErrorKind::Other
                || error.code().is_some_and(|code| code.starts_with(DATA_EXCEPTION))
        })
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(Arc::new(error))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::corrupt(error)
    }
}

impl From<blobtend_domain::Invalid> for Error {
    fn from(error: blobtend_domain::Invalid) -> Self {
        Self::corrupt(error)
    }
}

impl From<std::num::ParseIntError> for Error {
    fn from(error: std::num::ParseIntError) -> Self {
        Self::corrupt(error)
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) const SQLITE_NOT_A_DATABASE: &str = "26";

pub(crate) fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|found| found == code)
}
