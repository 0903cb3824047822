//! `trash`, `restore` and `revert`.

use std::io::{self, Write};

use blobtend::{
    Actor, Moment, NotRestored, NotReverted, OwnerId, Restored, RevertOptions, Reverted, RunId, TrashedFile,
};
use clap::{Args, Subcommand};
use indicatif::DecimalBytes as Size;
use serde::Serialize;

use crate::session::Session;
use crate::terminal::output::{Streamed, View};
use crate::terminal::person::confirm;
use crate::views::{printable, time, write_needs, write_row};
use crate::{Exit, Failure};

const PAGE: usize = 4_000;

#[derive(Subcommand)]
pub enum TrashAction {
    /// List the files that can be restored
    List {
        /// Only those that this run took
        #[arg(long, value_name = "N")]
        run: Option<RunId>,
    },
    /// Remove them now and for good, except those that something references
    Empty {
        /// Only those that this run took
        #[arg(long, value_name = "N")]
        run: Option<RunId>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Restore {
    /// Whole keys, or URLs that led to them
    #[arg(value_name = "KEY", required_unless_present = "run", conflicts_with = "run")]
    keys: Vec<String>,
    /// All that this run took; `blobtend runs` lists them
    #[arg(long, value_name = "N")]
    run: Option<RunId>,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
pub struct Revert {
    /// A date (its end, in UTC), a time with a zone, or a position in the log
    #[arg(long, value_name = "TIME")]
    to: Moment,
    /// Only the slots that this actor has changed since, and nobody else
    #[arg(id = "by", long = "actor", value_name = "NAME")]
    actor: Option<Actor>,
    // Its id keeps the global `--actor` out, so that BLOBTEND_ACTOR never narrows a revert.
    #[arg(id = "actor", long = "acting-as", hide = true)]
    _global_actor: Option<Actor>,
    /// Only this owner's slots
    #[arg(long, value_name = "ID")]
    owner: Option<OwnerId>,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn trash(session: &Session, action: Option<TrashAction>) -> Result<Exit, Failure> {
    let blobtend = session.open_existing().await?.clone();
    match action.unwrap_or(TrashAction::List { run: None }) {
        TrashAction::List { run } => session.show(&Streamed::paged(move |last| {
            let blobtend = blobtend.clone();
            async move { blobtend.trash(run, last.as_ref(), PAGE).await }
        })),
        TrashAction::Empty { run, yes } => {
            if !yes {
                let which = run.map_or("everything".to_owned(), |run| format!("what run {run} took"));
                confirm(&format!("Remove {which} from the trash, now and for good?")).await?;
            }
            session.show(&session.watch(blobtend.empty_trash(run, &session.control)).await?)
        }
    }
}

pub async fn restore(session: &Session, Restore { keys, run, dry_run }: Restore) -> Result<Exit, Failure> {
    let (blobtend, control) = (session.open_existing().await?, &session.control);
    let mut restored = match run {
        Some(run) => session.watch(blobtend.restore_run(run, dry_run, control)).await?,
        None => session.watch(blobtend.restore(&keys, dry_run, control)).await?,
    };
    let failures = Streamed::new(restored.take_failures().map_err(blobtend::Error::from)?);
    session.show(&RestoreView { restored, failures })
}

pub async fn revert(
    session: &Session,
    Revert { to, actor, owner, dry_run, yes, .. }: Revert,
) -> Result<Exit, Failure> {
    let blobtend = session.open_existing().await?;
    let options = RevertOptions { actor, owner, dry_run };
    if !dry_run && !yes {
        let rehearsal = RevertOptions { dry_run: true, ..options.clone() };
        let Reverted { reverted, cleared, read_as, .. } =
            session.watch(blobtend.revert(&to, rehearsal, &session.control)).await?;
        if reverted > 0 {
            confirm(&format!(
                "Go back to {read_as}? Slots that change: {reverted}, of which {cleared} lose their image."
            ))
            .await?;
        }
    }
    let mut reverted = session.watch(blobtend.revert(&to, options, &session.control)).await?;
    let skips = Streamed::new(reverted.take_skips()?);
    session.show(&RevertView { reverted, skips })
}

impl View for Streamed<TrashedFile> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut files = self.take().peekable();
        if files.peek().is_none() {
            return writeln!(out, "The trash has no such files.");
        }
        writeln!(out, "  RUN  PURGE AT                    SIZE  KEY")?;
        files.try_for_each(|file| {
            let TrashedFile { key, size, run, restored_at, purge_at, .. } = file?;
            let run = run.map(|run| run.to_string()).unwrap_or_default();
            let purge = purge_at.map_or("never: referenced".to_owned(), |at| time(at).to_string());
            let restored = if restored_at.is_some() { "  (restored)" } else { "" };
            writeln!(out, "{run:>5}  {purge:<20}  {:>10}  {key}{restored}", Size(size).to_string())
        })
    }
}

#[derive(Serialize)]
struct RestoreView {
    #[serde(flatten)]
    restored: Restored,
    failures: Streamed<NotRestored>,
}

impl View for RestoreView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for failure in self.failures.take() {
            let NotRestored { key, reason, .. } = failure?;
            writeln!(out, "{key}: {}", printable(&reason))?;
        }
        let Restored { run, in_place, .. } = &self.restored;
        let what = if run.kind.is_dry() { "dry restore; nothing was changed" } else { "restore" };
        writeln!(out, "Run {} ({what}): {}", run.id, run.outcome.in_words())?;
        write_row(out, run.counts.restored, "restored", "")?;
        let rows = [
            (*in_place, "in place", "not yet removed, or back already"),
            (run.counts.failed, "failed", "listed above"),
        ];
        rows.into_iter()
            .filter(|row| row.0 > 0)
            .try_for_each(|(count, name, remark)| write_row(out, count, name, remark))?;
        if run.counts.restored + in_place > 0 && !run.kind.is_dry() {
            writeln!(
                out,
                "They are protected until a slot points at them. Next: import the table that names them."
            )?;
        }
        write_needs(&run.needs, out)
    }

    fn exit(&self) -> Exit {
        self.restored.run.exit()
    }
}

#[derive(Serialize)]
struct RevertView {
    #[serde(flatten)]
    reverted: Reverted,
    skips: Streamed<NotReverted>,
}

impl View for RevertView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for skip in self.skips.take() {
            let NotReverted { owner, slot, reason, .. } = skip?;
            writeln!(out, "{owner} [{slot}]: {}", printable(&reason))?;
        }
        let done = &self.reverted;
        writeln!(
            out,
            "Revert to {}{}:",
            done.read_as,
            if done.dry_run { " (nothing was changed)" } else { "" }
        )?;
        if done.reverted + done.unchanged + done.skipped == 0 {
            return writeln!(
                out,
                "No such slot has changed since; `blobtend history --since TIME` shows who changed what."
            );
        }
        write_row(out, done.reverted, "reverted", "")?;
        let rows = [
            (done.cleared, "cleared", "of those had no image then"),
            (done.restored, "restored", "from the trash"),
            (done.unchanged, "unchanged", "show that image already"),
            (done.skipped, "skipped", "listed above"),
        ];
        rows.into_iter()
            .filter(|row| row.0 > 0)
            .try_for_each(|(count, name, remark)| write_row(out, count, name, remark))
    }

    fn exit(&self) -> Exit {
        Exit::unless_attention(self.reverted.skipped > 0)
    }
}
