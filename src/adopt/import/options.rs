//! What the caller says of a table.

use std::time::Duration;

use super::table::Columns;

/// How to read a table.
#[derive(Debug, Clone, Default)]
pub struct ImportOptions {
    /// Where its owners, keys and slots are.
    pub columns: Columns,
    /// Values leave out the prefix, as many frameworks' file fields do.
    pub relative: bool,
    /// Say what would happen, and change nothing.
    pub dry_run: bool,
    /// How many imported pointers it may replace or clear, if that is more than 10 and 5% of them.
    pub allow_changes: Option<u64>,
    /// How many imported pointers may have no row in a table that still counts as complete.
    pub allow_absent: Option<u64>,
    /// How long ago the table was exported. It says nothing of what has happened since.
    pub age: Duration,
}
