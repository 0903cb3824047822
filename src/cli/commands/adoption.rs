//! `import` and `legacy`: their arguments, and how their results read.

use std::io::{self, Write};
use std::path::PathBuf;

use blobtend::{
    Backfilled, Blobtend, Columns, Error, ImportOptions, Imported, LegacyCount, LegacyTemplate, RefusedRow,
    RetireOptions,
};
use clap::{Args, Subcommand};
use serde::Serialize;

use super::cleanup::create_report;
use crate::failure::may_be_secret;
use crate::session::Session;
use crate::terminal::input;
use crate::terminal::output::{Streamed, View};
use crate::views::{printable, time, write_needs, write_row};
use crate::{Exit, Failure};

#[derive(Args)]
pub struct Import {
    /// CSV, TSV, a database shell's table, or JSON Lines; - for standard input
    file: PathBuf,
    /// The column with the owner's id: its name, or its number if there is no header
    #[arg(long, value_name = "COLUMN", default_value = "owner")]
    owner_column: String,
    /// The column with the image's key or URL
    #[arg(long, value_name = "COLUMN", default_value = "key")]
    key_column: String,
    /// The column with the slot's name [default: slot, if there is one]
    #[arg(long, value_name = "COLUMN")]
    slot_column: Option<String>,
    /// Keys and URL paths in the table leave out the prefix
    #[arg(long)]
    relative: bool,
    /// Let it replace or clear up to N imported pointers [default: 10, or 5% if that is more]
    #[arg(long, value_name = "N")]
    allow_changes: Option<u64>,
    /// Count the table as complete although up to N imported pointers have no row in it
    #[arg(long, value_name = "N")]
    allow_absent: Option<u64>,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Subcommand)]
pub enum Legacy {
    /// Make reads fall back to each owner's old key until their slot is first set
    Set {
        /// Such as users/{owner}/avatar.jpg
        template: LegacyTemplate,
        /// Give up another template that is still in use; with the same one, take its folder from another database
        #[arg(long)]
        force: bool,
    },
    /// Copy legacy objects to new keys. Deletes nothing
    Backfill {
        /// The most objects to copy in this run
        #[arg(long, value_name = "N", default_value_t = 100_000)]
        limit: u64,
    },
    /// Remove legacy objects whose pointers moved a full retention window ago
    Retire {
        /// The most objects to delete in this run
        #[arg(long, value_name = "N", default_value_t = 10_000)]
        limit: u64,
        /// Say what would happen, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Also those that the old application wrote after their pointers moved
        #[arg(long)]
        even_if_overwritten: bool,
        /// Write one JSON line for each object that no longer serves
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
    },
    /// End the fallback, once no slot uses it and its objects are retired
    Unset {
        /// End it anyway: those slots lose their images, and nothing removes those objects
        #[arg(long)]
        force: bool,
    },
}

pub async fn import(session: &Session, args: Import) -> Result<Exit, Failure> {
    let Import {
        file,
        owner_column,
        key_column,
        slot_column,
        relative,
        allow_changes,
        allow_absent,
        dry_run,
    } = args;
    let table = input::open(&file)?;
    let options = ImportOptions {
        columns: Columns { owner: owner_column, key: key_column, slot: slot_column },
        relative,
        dry_run,
        allow_changes,
        allow_absent,
        age: input::age(&file),
    };
    let import = Blobtend::import(session.settings.clone(), table, options, &session.control);
    let mut imported = session.watch(import).await.map_err(|error| match error {
        Error::TooManyChanges(changes) => {
            Failure::Usage(format!("{changes}: {}", command_allowing(changes.total())))
        }
        other => other.into(),
    })?;
    let refusals = Streamed::new(imported.take_refusals()?);
    session.show(&ImportView { imported, refusals })
}

/// The command that is running, with `--allow-changes` set to this number.
fn command_allowing(changes: u64) -> String {
    const FLAG: &str = "--allow-changes";
    let mut given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut words = vec!["blobtend".to_owned()];
    while let Some(word) = given.next() {
        let flag_and_value = word.split_once('=').filter(|(flag, _)| flag.starts_with("--"));
        match flag_and_value.unwrap_or(("", &word)) {
            ("", FLAG) => _ = given.next(),
            (FLAG, _) => {}
            // Before it is quoted, after which it could not be recognised.
            (_, value) if may_be_secret(value) => words.push(word.replace(value, "(not shown)")),
            _ => words.push(word),
        }
    }
    let end_of_flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end_of_flags..end_of_flags, [FLAG.to_owned(), changes.to_string()]);
    printable(&shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
}

pub async fn legacy(session: &Session, action: Legacy) -> Result<Exit, Failure> {
    let control = &session.control;
    match action {
        Legacy::Set { template, force: true } => {
            session.show(&session.watch(session.open().await?.force_legacy(template, control)).await?)
        }
        Legacy::Set { template, force: false } => {
            session.show(&session.watch(session.open().await?.set_legacy(template, control)).await?)
        }
        Legacy::Backfill { limit } => {
            session.show(&session.watch(session.open_existing().await?.backfill(limit, control)).await?)
        }
        Legacy::Retire { limit, dry_run, even_if_overwritten, report } => {
            let blobtend = session.open_existing().await?;
            let options = RetireOptions {
                dry_run,
                limit,
                even_if_overwritten,
                report: create_report(session, report.as_deref())?,
            };
            session.show(&session.watch(blobtend.retire(options, control)).await?)
        }
        Legacy::Unset { force } => {
            let blobtend = session.open_existing().await?;
            if force {
                blobtend.abandon_legacy().await?
            } else {
                blobtend.unset_legacy().await?
            }
            session.show(&blobtend.config().await?)
        }
    }
}

#[derive(Serialize)]
struct ImportView {
    #[serde(flatten)]
    imported: Imported,
    refusals: Streamed<RefusedRow>,
}

impl View for ImportView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for row in self.refusals.take() {
            let RefusedRow { line, owner, value, reason, .. } = row?;
            let cells: Vec<_> =
                [owner, value].into_iter().filter(|cell| !cell.is_empty()).map(|cell| cell + ": ").collect();
            writeln!(out, "line {line}: {}{reason}", cells.concat())?;
        }
        let done = &self.imported;
        writeln!(out, "{}", if done.dry_run { "Import (nothing was changed):" } else { "Import:" })?;
        write_row(out, done.rows, "rows", "")?;
        write_row(out, done.imported, "imported", "")?;
        let rows = [
            (done.replaced, "replaced", "of those had another image, which cleanup may remove later"),
            (done.cleared, "cleared", "no image of their own any more"),
            (done.unchanged, "unchanged", ""),
            (done.empty, "empty", "no image"),
            (done.elsewhere, "elsewhere", "a shared file, or an image on another site"),
            (done.outdated, "outdated", "a command has set the slot since"),
            (done.refused, "refused", "listed above"),
            (done.protected, "protected", "keys that nothing will delete"),
            (done.unprotected, "released", "keys that an earlier import had protected"),
            (done.restored, "restored", "from the trash"),
            (done.absent, "absent", "imported pointers without a row"),
        ];
        rows.into_iter()
            .filter(|(count, ..)| *count > 0)
            .try_for_each(|(count, name, remark)| write_row(out, count, name, remark))?;
        if done.complete {
            writeln!(out, "The table is complete as of {}.", time(done.exported_at))?;
        }
        done.notes.iter().try_for_each(|note| writeln!(out, "Note: {}", printable(note)))?;
        write_needs(&done.needs, out)
    }

    fn exit(&self) -> Exit {
        Exit::unless_attention(!self.imported.needs.is_empty())
    }
}

impl View for LegacyCount {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "Reads fall back to {}.", self.template)?;
        write_row(
            out,
            self.found,
            "found",
            if self.found == 0 { "no object fits it; check the template" } else { "" },
        )?;
        write_row(out, self.legacy_slots, "serving", "next: blobtend legacy backfill")?;
        write_needs(&self.needs, out)
    }
}

impl View for Backfilled {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.failures.iter().try_for_each(|failure| writeln!(out, "{}: {}", failure.key, failure.reason))?;
        write_row(out, self.copied, "copied", "")?;
        write_row(out, self.overtaken, "overtaken", "by a live writer")?;
        write_row(out, self.failed, "failed", "")?;
        write_row(
            out,
            self.remaining,
            "remaining",
            if self.remaining > self.failed { "run it again" } else { "" },
        )
    }

    fn exit(&self) -> Exit {
        Exit::unless_attention(self.failed > 0)
    }
}
