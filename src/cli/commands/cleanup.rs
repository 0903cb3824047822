//! `reconcile`, `sweep`, `erase` and `claim`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use blobtend::{
    Blobtend, ClaimPreview, Claimant, ErasePreview, Error, KeyPattern, KeyPatterns, OwnerId, Receipt,
    ReconcileOptions, Run,
};
use clap::Args;
use serde::Serialize;

use crate::session::Session;
use crate::terminal::output::View;
use crate::terminal::person::confirm;
use crate::views::printable;
use crate::{Exit, Failure};

#[derive(Args)]
pub struct Reconcile {
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete orphans that the log does not know, if there are at most N
    #[arg(long, value_name = "N")]
    allow_unknown: Option<u64>,
    /// Write one JSON line for each key that is not live
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Try a pattern in place of the claim's, before giving it to `claim`
    #[arg(long, value_name = "REGEX", requires = "dry_run")]
    key_pattern: Vec<KeyPattern>,
}

#[derive(Args)]
pub struct Claim {
    /// No other program writes under the prefix
    #[arg(long)]
    exclusive: bool,
    /// Whole keys of this shape count as blobtend's; a group (?<owner>…) gives the owner. Can be
    /// repeated [default: the last claim's]
    #[arg(long, value_name = "REGEX")]
    key_pattern: Vec<KeyPattern>,
    /// Drop the last claim's patterns
    #[arg(long, conflicts_with = "key_pattern")]
    no_key_patterns: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn reconcile(session: &Session, args: Reconcile) -> Result<Exit, Failure> {
    let opened = if args.dry_run { session.open_existing().await } else { session.open_to_clean().await };
    let blobtend = match opened {
        Err(Error::NoDatabase(_)) if session.settings.store.is_some() => None,
        opened => Some(opened?),
    };
    let options = ReconcileOptions {
        dry_run: args.dry_run,
        allow_unknown: args.allow_unknown,
        try_patterns: (!args.key_pattern.is_empty()).then_some(KeyPatterns(args.key_pattern)),
        report: create_report(session, args.report.as_deref())?,
    };
    let run = match blobtend {
        Some(blobtend) => session.watch(blobtend.reconcile(options, &session.control)).await,
        None => session.watch(Blobtend::preview(session.settings.clone(), options, &session.control)).await,
    };
    session.show(&run?)
}

/// Made before the run, so that a bad path is found before anything changes.
pub fn create_report(
    session: &Session,
    path: Option<&Path>,
) -> Result<Option<Box<dyn Write + Send>>, Failure> {
    let Some(path) = path else { return Ok(None) };
    session.check_output(path)?;
    Ok(Some(Box::new(File::create(path).map_err(|why| Failure::bad_file("write", path, why))?)))
}

pub async fn sweep(session: &Session) -> Result<Exit, Failure> {
    session.show(&session.watch(session.open_to_clean().await?.sweep(&session.control)).await?)
}

pub async fn erase(session: &Session, owner: &OwnerId, yes: bool) -> Result<Exit, Failure> {
    if !yes {
        confirm(&format!("Remove every image of `{owner}`, now and for good?")).await?;
    }
    let blobtend = session.open_to_clean().await?;
    // The erase is answered as made even if no receipt can be had.
    let receipt = async || blobtend.receipt(owner).await.ok().flatten();
    match session.watch(blobtend.erase(owner, &session.control)).await {
        Ok(run) => session.show(&Erased { run, receipt: receipt().await }),
        Err(error)
            if error.run().is_some_and(|run| run.erased)
                && let Some(receipt) = receipt().await =>
        {
            Err(Failure::ErasedInPart { error, receipt: Box::new(receipt) })
        }
        Err(error) => Err(error.into()),
    }
}

pub async fn preview_erase(session: &Session, owner: &OwnerId) -> Result<Exit, Failure> {
    session.show(&session.watch(session.open_existing().await?.preview_erase(owner, &session.control)).await?)
}

impl View for ErasePreview {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.run.write(out)?;
        self.keys.iter().try_for_each(|key| writeln!(out, "  {key}  would be removed"))?;
        for file in &self.run.unsure {
            writeln!(out, "  {}  would be kept: {}", printable(&file.key), printable(&file.why))?;
        }
        match self.in_trash {
            0 => Ok(()),
            copies => writeln!(out, "Copies in the trash that would be purged: {copies}."),
        }
    }

    fn exit(&self) -> Exit {
        self.run.exit()
    }
}

#[derive(Serialize)]
struct Erased {
    #[serde(flatten)]
    run: Run,
    receipt: Option<Receipt>,
}

impl View for Erased {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.run.write(out)?;
        writeln!(out)?;
        match &self.receipt {
            Some(receipt) => receipt.write(out),
            None => writeln!(out, "The receipt could not be read; `blobtend receipt OWNER` asks again."),
        }
    }

    fn exit(&self) -> Exit {
        self.receipt.as_ref().filter(|receipt| !receipt.complete).map_or(self.run.exit(), Receipt::exit)
    }
}

#[derive(Serialize)]
struct Claimed {
    exclusive: bool,
    #[serde(flatten)]
    stakes: ClaimPreview,
}

pub async fn claim(session: &Session, terms: Claim) -> Result<Exit, Failure> {
    let Claim { exclusive, key_pattern, no_key_patterns, yes } = terms;
    let mut claimant = Claimant::open(session.settings.clone()).await?;
    if no_key_patterns || !key_pattern.is_empty() {
        claimant = claimant.key_patterns(KeyPatterns(key_pattern));
    }
    let stakes = session.watch(claimant.stakes(&session.control)).await?;
    if !(yes && session.output.json) {
        let _ = stakes.write(&mut io::stderr());
    }
    if !yes {
        let alone = if exclusive { ", and the only program that writes there" } else { "" };
        confirm(&format!("Is this the database that knows those images{alone}?")).await?;
    }
    session.keep(claimant.claim(exclusive).await?);
    session.show(&Claimed { exclusive, stakes })
}

impl View for Claimed {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let how = if self.exclusive { "exclusively" } else { "as shared with other programs" };
        writeln!(out, "Claimed {} {how}. Next: blobtend reconcile --dry-run", self.stakes.place)
    }
}
