//! `audit verify` and `audit export`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use blobtend::{Audit, ChainHead, Error, ExportFormat, Finding, Sealing, VerifyOptions};
use clap::{Subcommand, ValueEnum};
use indicatif::HumanCount as Count;
use tempfile::NamedTempFile;

use crate::session::Session;
use crate::terminal::input;
use crate::terminal::output::View;
use crate::views::printable;
use crate::{Exit, Failure};

#[derive(Subcommand)]
pub enum Action {
    /// Check the hashes, the chain against the store's seals, the rules and the projections
    Verify {
        /// Check this export instead, with no database; - is standard input
        #[arg(long)]
        file: Option<PathBuf>,
        /// Also prove that the log still extends a head that was printed earlier
        #[arg(long, value_name = "POSITION:HASH")]
        head: Option<ChainHead>,
        /// Also read every current image, and check its size and SHA-256
        #[arg(long, conflicts_with = "file")]
        objects: bool,
    },
    /// Write out every event, and print the chain's head
    Export {
        /// [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// [default: csv if FILE ends in .csv, otherwise jsonl]
        #[arg(long)]
        format: Option<Format>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// JSON Lines, which `audit verify --file` checks
    Jsonl,
    /// For a spreadsheet
    Csv,
}

pub async fn run(session: &Session, action: Action) -> Result<Exit, Failure> {
    match action {
        Action::Verify { file: Some(file), head, .. } => session.show(&verify_file(&file, head).await?),
        Action::Verify { head, objects, .. } => {
            session.show(&session.open_existing().await?.verify(VerifyOptions { head, objects }).await?)
        }
        Action::Export { output, format } => export(session, output.filter(|file| file != "-"), format).await,
    }
}

async fn verify_file(file: &Path, head: Option<ChainHead>) -> Result<Audit, Failure> {
    let input = input::open(file)?;
    let audit = tokio::task::spawn_blocking(move || Audit::of_export(input, head)).await;
    Ok(audit.map_err(|why| Failure::io("finish the audit", why.into()))??)
}

async fn export(session: &Session, file: Option<PathBuf>, format: Option<Format>) -> Result<Exit, Failure> {
    let is_named_csv =
        file.iter().filter_map(|file| file.extension()).any(|it| it.eq_ignore_ascii_case("csv"));
    let format = match (format, is_named_csv) {
        (Some(Format::Csv), _) | (None, true) => ExportFormat::Csv,
        _ => ExportFormat::JsonLines,
    };
    if file.is_none() && session.output.json {
        return Err(Failure::Usage("an export cannot go beside JSON; name a file with -o".into()));
    }
    let blobtend = session.open_existing().await?;
    let Some(file) = file else {
        return match blobtend.export(format, io::stdout()).await {
            Err(Error::Io { why, .. }) if why.kind() == io::ErrorKind::BrokenPipe => Ok(Exit::Done),
            audit => {
                let audit = audit?;
                let _ = audit.write(&mut io::stderr());
                Ok(audit.exit())
            }
        };
    };
    session.check_output(&file)?;
    let draft = draft_of(&file).map_err(|why| Failure::bad_file("write", &file, why))?;
    let failed = |why| Failure::io(format!("write {}", file.display()), why);
    let audit = blobtend.export(format, draft.as_file().try_clone().map_err(failed)?).await?;
    draft.as_file().sync_all().map_err(failed)?;
    draft.persist(&file).map_err(|why| failed(why.error))?;
    session.show(&audit)
}

/// A file beside `file`, to be renamed over it once it is whole.
fn draft_of(file: &Path) -> io::Result<NamedTempFile> {
    if file.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a plain file"));
    }
    NamedTempFile::new_in(std::path::absolute(file)?.parent().unwrap_or(file))
}

impl View for Audit {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "events   {}", Count(self.events))?;
        writeln!(out, "head     {}", self.head)?;
        match self.seals {
            None => writeln!(out, "seals    not checked"),
            Some(Sealing { newest: None, .. }) => writeln!(out, "seals    none"),
            Some(Sealing { checked, newest: Some(newest), unsealed_events, .. }) => writeln!(
                out,
                "seals    {checked}, the newest at position {newest}; events beyond it: {}",
                Count(unsealed_events)
            ),
        }?;
        self.images.iter().try_for_each(|images| writeln!(out, "images   {}", Count(*images)))?;
        if self.ok {
            return match self.vouched_up_to {
                0 => writeln!(out, "The log is consistent. No seal or earlier head vouches for its events."),
                end => writeln!(out, "The log is consistent, and unchanged up to position {end}."),
            };
        }
        writeln!(out)?;
        for Finding { position, owner, detail, .. } in &self.findings {
            let place = position.map(|position| format!("position {position}: ")).unwrap_or_default();
            let owner = owner.as_ref().map(|owner| format!("owner `{owner}`: ")).unwrap_or_default();
            writeln!(out, "{}", printable(&format!("{place}{owner}{detail}")))?;
        }
        let more = |count: u64, listed: usize| match count - listed as u64 {
            0 => String::new(),
            more => format!(" ({} not listed)", Count(more)),
        };
        let (findings, owners) = (self.finding_count, self.owner_count);
        writeln!(out, "\nFAILED. Findings: {}{}", Count(findings), more(findings, self.findings.len()))?;
        self.first_bad_position.iter().try_for_each(|first| writeln!(out, "First bad position: {first}"))?;
        if owners > 0 {
            let names = printable(&self.owners.join(", "));
            writeln!(out, "Owners affected: {names}{}", more(owners, self.owners.len()))?;
        }
        Ok(())
    }

    fn exit(&self) -> Exit {
        Exit::unless_attention(!self.ok)
    }
}
