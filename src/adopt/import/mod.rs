//! Reads an application's pointer table, and records those keys where they lie.
//!
//! 1. `table` reads the rows, however they were exported.
//! 2. `reference` says which keys a row's value could mean.
//! 3. `lookup` finds those keys in one listing.
//! 4. `matching` makes an `entry` of each row, and asks `mentions` what an unreadable one may mean.
//! 5. `survey` compares the entries with earlier imports: too many changes, or too few rows.
//! 6. `heal` restores the files that rows name and that lie in the trash.
//! 7. `commit` has each owner's aggregate admit its rows, and protects what it must.
//! 8. `outcome` says what became of each row.
//!
//! Each step sorts on disk, so memory does not grow with the table. Nothing is committed until the
//! whole file has been read.

mod brake;
mod commit;
mod entry;
mod heal;
mod lookup;
mod matching;
mod mentions;
mod options;
mod outcome;
mod reference;
mod report;
mod survey;
mod table;

use std::io::Read;
use std::time::Duration;

use blobtend_domain::Time;
use blobtend_projections::Imports;
use blobtend_reconciler::{Control, Steer};
use chrono::TimeDelta;
use tokio::time::Instant;

pub use brake::TooManyChanges;
pub use options::ImportOptions;
pub use report::{Imported, RefusedRow};
use survey::Survey;
pub use table::{Columns, TableError};

use crate::{Blobtend, Error, Result, Settings};

impl Blobtend {
    /// Imports a table. It only lists the store, so it needs no claim and no right to write there, unless
    /// a row names a file that has to be restored from the trash.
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
            let (started, mut began_at) = (Instant::now(), blobtend.db().now().await?);
            let table = matching::match_table(&blobtend, table, &options, control).await?;
            let is_for_real = !options.dry_run && (exists || table.found > 0);
            if is_for_real && !exists {
                blobtend.close().await;
                blobtend = Self::open(settings).await?;
                began_at = blobtend.db().now().await?;
            }
            let now = blobtend.store().await?.earlier_clock(blobtend.db().now().await?);
            let exported_at = before(now, started.elapsed().saturating_add(options.age));
            let options = ImportOptions { dry_run: !is_for_real, ..options };
            record(&blobtend, table, began_at, exported_at, &options, control).await
        };
        let imported = control.supervise(work).await;
        blobtend.close().await;
        imported
    }
}

async fn record(
    blobtend: &Blobtend,
    mut table: entry::Table,
    began_at: Time,
    exported_at: Time,
    options: &ImportOptions,
    control: &Control,
) -> Result<Imported> {
    let database = blobtend.db();
    let survey = Survey::of(&mut table, database, control).await?;
    survey.check_changes(options.allow_changes).map_err(Error::TooManyChanges)?;
    let notes = outcome::reasons_incomplete(&table, &survey, options.allow_absent);
    let complete = notes.is_empty();

    let mut imported =
        Imported { dry_run: options.dry_run, unchanged: survey.unchanged, notes, ..Imported::default() };
    heal::restore_named(blobtend, std::mem::take(&mut table.in_trash), began_at, &mut imported, control)
        .await?;
    let mut imported = commit::commit(blobtend, table, began_at, imported, control).await?;
    if !options.dry_run {
        database.release_restored().await?;
    }
    // Last, so that an import which was cut off vouches for nothing.
    if complete && !options.dry_run {
        database.set(&Imports { complete_as_of: Some(exported_at) }).await?;
        let unused_since = blobtend.retention().await?.cutoff(exported_at);
        imported.unprotected = database.settle_protections(began_at, unused_since).await?;
    }
    Ok(Imported { complete, absent: survey.absent, exported_at, ..imported })
}

/// No earlier than 1970, which every database can store.
fn before(now: Time, age: Duration) -> Time {
    let then = TimeDelta::from_std(age).ok().and_then(|age| now.checked_sub_signed(age));
    then.unwrap_or_default().max(Time::UNIX_EPOCH)
}
