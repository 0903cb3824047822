//! Exit codes, and the failures that lead to them.

use std::ffi::OsString;
use std::io;

use blobtend::ErrorKind;
use blobtend_domain::labels_a_secret;

/// A contract with scripts: see `docs/cli.md`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Attention = 3,
    Conflict = 4,
    Unproved = 5,
}

impl Exit {
    pub fn unless_attention(needs_a_person: bool) -> Self {
        if needs_a_person { Self::Attention } else { Self::Done }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Library(#[from] blobtend::Error),
    /// An erase that stopped after its commit.
    #[error("{error}")]
    ErasedInPart { error: blobtend::Error, receipt: Box<blobtend::Receipt> },
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
}

impl Failure {
    pub fn io(action: impl std::fmt::Display, why: io::Error) -> Self {
        Self::Failed(format!("cannot {action}: {why}"))
    }

    /// For a file that the user named.
    pub fn bad_file(verb: &str, path: &std::path::Path, why: io::Error) -> Self {
        Self::Usage(format!("cannot {verb} {}: {why}", path.display()))
    }

    /// A usage error may quote any argument, and one in the wrong place can be a URL or a token.
    pub fn without_secrets(self, arguments: impl Iterator<Item = OsString>) -> Self {
        let Self::Usage(mut message) = self else { return self };
        for argument in arguments {
            let argument = argument.to_string_lossy();
            let flag_and_value = argument.split_once('=').filter(|(flag, _)| flag.starts_with("--"));
            let value = flag_and_value.map_or(&*argument, |(_, value)| value);
            if may_be_secret(value) {
                message = message.replace(value, "(not shown)");
            }
        }
        Self::Usage(message)
    }

    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Library(error) | Self::ErasedInPart { error, .. } => error.kind(),
            Self::Usage(_) => ErrorKind::BadInput,
            Self::Failed(_) => ErrorKind::Failed,
        }
    }

    pub fn exit(&self) -> Exit {
        match self.kind() {
            ErrorKind::Failed => Exit::Failed,
            ErrorKind::BadInput => Exit::BadInput,
            ErrorKind::Conflict => Exit::Conflict,
            ErrorKind::Unproved => Exit::Unproved,
        }
    }
}

/// Any part of a URL after its scheme can be one, as the cache hook's path is.
pub fn may_be_secret(argument: &str) -> bool {
    let is_url = argument.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '/', '?']));
    let is_token = argument.strip_prefix("blobtend_").is_some_and(|rest| rest.len() >= 32);
    is_url || is_token || labels_a_secret(argument)
}
