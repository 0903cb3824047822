//! What an import tells its caller.

use blobtend_domain::Time;
use blobtend_storage::{Sorted, Spool};
use serde::{Deserialize, Serialize};

use crate::Result;

/// What became of a table. Each row counts once.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// Whether the counts only say what would happen.
    pub dry_run: bool,
    /// Rows read, without headers and footers.
    pub rows: u64,
    /// Slots that now point at the row's key.
    pub imported: u64,
    /// Those of them that had another image, which is now inside its retention window.
    pub replaced: u64,
    /// Slots that an earlier import set, and for which the table now has no image of the owner's own.
    pub cleared: u64,
    /// Rows that say what the slot already says, or repeat another row.
    pub unchanged: u64,
    /// Rows without an image, for a slot without one.
    pub empty: u64,
    /// Rows whose image is a shared file or lies on another site, for a slot without one.
    pub elsewhere: u64,
    /// Rows that a command has overtaken since they were imported.
    pub outdated: u64,
    /// Rows that were not imported; [`take_refusals`](Self::take_refusals) says why.
    pub refused: u64,
    /// Keys that nothing will delete, because they are shared or a refused row may mean them.
    pub protected: u64,
    /// Keys that an earlier import protected, and that need it no more.
    pub unprotected: u64,
    /// Files that rows name, and that were copied back from the trash.
    pub restored: u64,
    /// Whether the table is evidence that the files which it does not name were unused.
    pub complete: bool,
    /// Pointers that earlier imports set, and for which the table has no row.
    pub absent: u64,
    /// The date of that evidence.
    pub exported_at: Time,
    /// Why the table is not complete, and what to do about it.
    pub notes: Vec<String>,
    /// What a person should do. Empty if the import is a plain success.
    pub needs: Vec<String>,
    #[serde(skip)]
    pub(super) refusals: Spool<RefusedRow>,
}

/// A row that was not imported.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RefusedRow {
    /// Where the row starts in the file, from 1.
    pub line: u64,
    /// As the row has it, so not always a valid id.
    pub owner: String,
    /// A URL's query is left out, as it may hold a signature.
    pub value: String,
    /// For a person.
    pub reason: String,
}

impl Imported {
    /// Every refused row, in the file's order. They can be taken once.
    pub fn take_refusals(&mut self) -> Result<Sorted<RefusedRow>> {
        Ok(std::mem::take(&mut self.refusals).into_sorted()?)
    }
}
