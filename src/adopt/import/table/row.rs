//! What is asked of a table, and what reading it gives.

use std::io;

use blobtend_domain::{OwnerId, Slot};
use serde::{Deserialize, Serialize};

/// The columns to read: each a name, or a number from 1 for a file without a header.
#[derive(Debug, Clone)]
pub struct Columns {
    /// The one with the owner's id; `owner` by default.
    pub owner: String,
    /// The one with the image's key or URL; `key` by default.
    pub key: String,
    /// `None` reads a column named `slot` if there is one.
    pub slot: Option<String>,
}

/// Why a whole file cannot be imported. Nothing has changed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the fields are those that the message names")]
pub enum TableError {
    /// The reader failed, or a row is over 16 MiB.
    #[error("cannot read the table: {0}")]
    Unreadable(String),
    /// The file has only blank lines.
    #[error("the table has no rows")]
    Empty,
    /// No line near the start has both columns.
    #[error(
        "the table has no header with the columns `{owner}` and `{key}`; name them with --owner-column and \
         --key-column, or give their numbers if there is no header"
    )]
    NoHeader { owner: String, key: String },
    /// A column is absent, or there several times.
    #[error("the table's header has {count} columns named `{name}`, and needs exactly one")]
    Column { name: String, count: usize },
    /// This line is in another encoding.
    #[error("line {0} of the table is not UTF-8; export or save it as UTF-8")]
    NotUtf8(u64),
    /// A quote on this line would swallow the rows after it.
    #[error(
        "line {0} of the table opens a quote that is not closed, so the rows after it cannot be told apart"
    )]
    OpenQuote(u64),
    /// This line seems to be the rest of the one before.
    #[error("line {0} of the table has a key and no owner, as if a long cell were wrapped; export it as CSV")]
    Wrapped(u64),
    /// This line starts another table.
    #[error("line {0} of the table is a second header, with its columns in another order")]
    SecondHeader(u64),
}

/// One row, checked as far as it can be on its own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Row {
    pub line: u64,
    pub target: Result<(OwnerId, Slot), Fault>,
    /// `None` means no image.
    pub value: Option<String>,
    /// The file ends inside it, so it may be cut off.
    pub is_unterminated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub owner: String,
    pub reason: String,
    /// Whatever in a malformed row could be its key.
    pub fragments: Vec<String>,
}

impl Default for Columns {
    fn default() -> Self {
        Self { owner: "owner".into(), key: "key".into(), slot: None }
    }
}

impl From<io::Error> for TableError {
    fn from(why: io::Error) -> Self {
        Self::Unreadable(why.to_string())
    }
}
