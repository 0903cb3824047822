//! Reads an application's pointer table, and records those keys where they lie.
//!
//! 1. `table` reads the rows, however they were exported.
//! 2. `reference` says which keys a row's value could mean.
//! 3. `matching` settles that against one listing, and finds rows that contradict each other.
//! 4. `commit` has each owner's aggregate admit its rows, and protects what it must.
//! 5. `fate` says what became of each row.
//!
//! Each step sorts on disk, so memory does not grow with the table. Nothing is committed until the
//! whole file has been read.

mod commit;
mod fate;
mod matching;
mod reference;
mod table;

use std::io::Read;

use blobtend_reconciler::Control;
use blobtend_storage::{Sorted, Spool};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

pub use table::{Columns, TableError};

use crate::{Blobtend, Error, Result, Settings};

/// How to read a table.
#[derive(Debug, Clone, Default)]
pub struct ImportOptions {
    /// Where its owners, keys and slots are.
    pub columns: Columns,
    /// Values leave out the prefix, as many frameworks' file fields do.
    pub relative: bool,
    /// Say what would happen, and change nothing.
    pub dry_run: bool,
}

/// What became of a table. Each row counts once.
#[derive(Debug, Default, Serialize)]
pub struct Imported {
    /// Whether the counts only say what would happen.
    pub dry_run: bool,
    /// Rows read, without headers and footers.
    pub rows: u64,
    /// Slots that now point at the row's key.
    pub imported: u64,
    /// Those of them that had another image, which is now inside its retention window.
    pub replaced: u64,
    /// Slots that an earlier import set, and for which the table now has no image.
    pub cleared: u64,
    /// Rows that say what the slot already says, or repeat another row.
    pub unchanged: u64,
    /// Rows without an image, for a slot without one.
    pub empty: u64,
    /// Rows that a command has overtaken since they were imported.
    pub outdated: u64,
    /// Rows that were not imported; [`take_refusals`](Self::take_refusals) says why.
    pub refused: u64,
    /// Keys that nothing will delete, because they are shared or a refused row may mean them.
    pub protected: u64,
    /// What a person should do. Empty if the import is a plain success.
    pub needs: Vec<String>,
    #[serde(skip)]
    refusals: Spool<RefusedRow>,
}

/// A row that was not imported.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

impl Blobtend {
    /// Imports a table. It only lists the store, so it needs no claim and no right to write there.
    ///
    /// It takes settings and not a handle, because a database that does not exist yet is created
    /// only once the table has matched something: a wrong prefix must not become its home.
    pub async fn import(
        settings: Settings,
        table: impl Read + Send + 'static,
        options: ImportOptions,
        control: &Control,
    ) -> Result<Imported> {
        let (mut blobtend, exists) = match Self::open_existing(settings.clone()).await {
            Err(Error::NoDatabase(_)) => (Self::scratch(settings.clone()).await?, false),
            opened => (opened?, true),
        };
        let work = async {
            let started = Instant::now();
            let table = matching::match_table(blobtend.store().await?, table, &options, control).await?;
            let is_for_real = !options.dry_run && (exists || table.found > 0);
            if is_for_real && !exists {
                blobtend.close().await;
                blobtend = Self::open(settings).await?;
            }
            let began = blobtend.database().now().await? - started.elapsed();
            commit::commit(&blobtend, table, is_for_real.then_some(began), control).await
        };
        let imported = control.supervise(work).await;
        blobtend.close().await;
        imported
    }
}
