//! How the answers of `show --at`, `explain` and `receipt` read as text.

use std::io::{self, Write};

use blobtend::{Change, Explanation, OwnerId, PastPointer, Receipt};
use indicatif::HumanCount as Count;

use crate::session::Session;
use crate::terminal::output::View;
use crate::views::{printable, time, who, write_needs};
use crate::{Exit, Failure};

pub async fn receipt(session: &Session, owner: &OwnerId, after: u64) -> Result<Exit, Failure> {
    let receipt = session.open_existing().await?.receipt_after(owner, after).await?;
    session.show(&receipt.ok_or_else(|| Failure::Usage(format!("`{owner}` has never been erased")))?)
}

impl View for PastPointer {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "At {}:", self.read_as)?;
        self.pointer.write(out)?;
        if let Some(Change { position, time: at, actor, on_behalf_of, .. }) = &self.change {
            let verb = if self.pointer.key.is_some() { "Set" } else { "Cleared" };
            writeln!(
                out,
                "{verb} by {} at {} (position {position}).",
                who(actor, on_behalf_of.as_ref()),
                time(*at)
            )?;
        }
        if let Some(at) = self.deleted_at {
            writeln!(out, "That key was deleted at {}; `blobtend explain KEY` says why.", time(at))?;
        }
        self.possible_legacy_key.iter().try_for_each(|key| {
            writeln!(
                out,
                "The slot had never been set, so it may have shown the legacy key {key}; the log cannot tell."
            )
        })
    }
}

impl View for Explanation {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let owner = self.owner.as_ref().map(|owner| format!(" (owner {owner})")).unwrap_or_default();
        writeln!(out, "{}{owner}: {}", printable(&self.key), self.verdict)?;
        writeln!(out, "{}", printable(&self.reason))?;
        write_needs(&self.notes, out)?;
        if !self.events.is_empty() {
            writeln!(out)?;
        }
        self.events.write(out)?;
        self.removals.iter().try_for_each(|entry| {
            let run = entry.removed_by.unwrap_or_default();
            let ending = match (entry.removed_at, entry.kept_at) {
                (Some(at), _) => (
                    at,
                    format!(
                        "run {run} removed it; the store's answer: {}",
                        entry.answer.as_deref().unwrap_or_default()
                    ),
                ),
                (_, Some(at)) if entry.withdrawn => (at, "its removal was called off".to_owned()),
                (_, Some(at)) => (at, format!("run {run} kept it, as it had been written again")),
                _ => (entry.queued_at, format!("queued; {} failed attempts", entry.attempts)),
            };
            let in_trash = |at: Option<_>, what: &str| Some((at?, what.to_owned()));
            let copied = in_trash(entry.copied_at, "copied to the trash");
            let later =
                [in_trash(entry.restored_at, "restored"), in_trash(entry.purged_at, "purged from the trash")];
            let mut steps = [copied, Some(ending)].into_iter().chain(later).flatten();
            steps.try_for_each(|(at, what)| writeln!(out, "{:5}  {}  {what}", "", time(at)))
        })
    }
}

impl View for Receipt {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let by = self.actor.as_ref().map(|actor| format!(" by {actor}")).unwrap_or_default();
        let state = if self.complete { "complete" } else { "not complete" };
        writeln!(out, "Receipt for {}, erased{by} at {}: {state}", self.owner, time(self.erased_at))?;
        writeln!(out, "{} removed, {} pending", Count(self.removed), Count(self.pending))?;
        self.keys.iter().try_for_each(|key| match (&key.why, key.removed_at.zip(key.removed_by)) {
            (None, Some((at, run))) if key.answer.as_deref() == Some("versions_removed") => {
                writeln!(
                    out,
                    "  {}  hidden at {}, run {run}; its old versions are removed too",
                    key.key,
                    time(at)
                )
            }
            (None, Some((at, run))) => {
                let answer = key.answer.as_deref().unwrap_or_default();
                writeln!(out, "  {}  {answer} at {}, run {run}", key.key, time(at))
            }
            (None, None) => {
                writeln!(out, "  {}  not removed; whatever still has that name is listed below", key.key)
            }
            (why, _) => {
                writeln!(out, "  {}  pending: {}", key.key, printable(why.as_deref().unwrap_or_default()))
            }
        })?;
        if let Some(next) = self.next {
            writeln!(out, "There are more keys. For the next page: blobtend receipt OWNER --after {next}")?;
        }
        for file in &self.unsure {
            writeln!(
                out,
                "  {}  may be theirs, and was kept: {}",
                printable(&file.key),
                printable(&file.why)
            )?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "Note: {note}."))?;
        write_needs(&self.needs, out)
    }

    fn exit(&self) -> Exit {
        Exit::unless_attention(!self.complete)
    }
}
