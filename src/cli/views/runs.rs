//! What runs have found and done, what a claim would let them do, and what they have left queued.

use std::io::{Result, Write};

use blobtend::{ClaimPreview, Counts, ForeignShape, Kind, Outcome, QueueEntry, Run};
use indicatif::{DecimalBytes as Size, HumanCount as Count};

use super::{printable, time, write_needs, write_row};
use crate::Exit;
use crate::terminal::output::View;

impl View for Run {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        let what = match (self.kind, &self.owner) {
            (Kind::DryErase, Some(owner)) => format!("dry erase of {owner}; nothing was changed"),
            (Kind::Purge | Kind::Restore, _) => self.kind.in_words().to_owned(),
            (_, Some(owner)) => format!("erase of {owner}"),
            (kind, _) if kind.is_dry() => {
                format!("{}, retention {}; nothing was changed", kind.in_words(), self.retention)
            }
            (kind, _) => format!("{}, retention {}", kind.as_str(), self.retention),
        };
        writeln!(out, "Run {} ({what}): {}", self.id, self.outcome.in_words())?;
        write_counts(&self.counts, out)?;
        if self.counts.trashed > 0 {
            writeln!(out, "To undo that: blobtend restore --run {}", self.id)?;
        }
        if self.kind == Kind::DryRun {
            write_shapes(&self.foreign_shapes, out)?;
        }
        write_needs(&self.needs, out)
    }

    fn exit(&self) -> Exit {
        Exit::unless_attention(self.outcome != Outcome::Done)
    }
}

impl View for Vec<Run> {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        if self.is_empty() {
            return writeln!(out, "No runs yet.");
        }
        writeln!(
            out,
            "  RUN  STARTED               KIND         OUTCOME             LISTED    ORPHANS    REMOVED    TRASHED"
        )?;
        self.iter().try_for_each(|run| {
            let Counts { listed, orphans, removed, trashed, .. } = run.counts;
            // A run that was killed has recorded only some of what it did.
            let removed = if run.outcome == Outcome::Unfinished {
                format!("at least {removed}")
            } else {
                removed.to_string()
            };
            let (started, kind) = (time(run.started_at), run.kind.in_words());
            writeln!(
                out,
                "{:>5}  {started}  {kind:<11}  {:<15} {listed:>10} {orphans:>10} {removed:>10} {trashed:>10}",
                run.id,
                run.outcome.in_words()
            )?;
            run.error.iter().try_for_each(|error| writeln!(out, "       {}", printable(error)))
        })
    }
}

impl View for Vec<QueueEntry> {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        if self.is_empty() {
            return writeln!(out, "The queue is empty.");
        }
        self.iter().try_for_each(|entry| {
            let state = match (entry.parked, entry.next_attempt_at) {
                (false, _) if let Some(why) = &entry.awaiting_hook => {
                    format!("awaiting the cache hook: {}", printable(why))
                }
                (true, _) => format!("parked after {} attempts", entry.attempts),
                (false, Some(next)) => format!("attempt {} at {}", entry.attempts + 1, time(next)),
                (false, None) => "waiting".to_owned(),
            };
            writeln!(out, "{}  {state}", entry.key)?;
            entry.last_error.iter().try_for_each(|error| writeln!(out, "    {}", printable(error)))
        })
    }
}

impl View for ClaimPreview {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "This database's view of {}:", self.place)?;
        write_counts(&self.counts, out)?;
        write_shapes(&self.foreign_shapes, out)?;
        self.key_patterns
            .0
            .iter()
            .try_for_each(|pattern| writeln!(out, "Keys that fit {pattern} count as blobtend's."))?;
        let mut warnings = Vec::from_iter(
            self.moved_from.iter().map(|old| format!("Until now it has kept its images in {old}.")),
        );
        if self.unknown_marks > 0 {
            warnings.push(
                "Another database has written here. Images that only it knows will become orphans.".into(),
            );
        }
        if self.unknown_seals > 0 {
            warnings.push("A log that is ahead of this one, or another log, has cleaned here. Its newer images will become orphans.".into());
        }
        if self.unknown_runs > 0 && self.unknown_marks + self.unknown_seals == 0 {
            warnings.push("This database has no record of the last runs here, so it is a copy or a backup. Stop the original first.".into());
        }
        if self.queued > 0 {
            warnings.push(format!(
                "The next run will remove {} deleted keys that are queued; see `blobtend queue list`.",
                self.queued
            ));
        }
        write_needs(&warnings, out)
    }
}

fn write_counts(counts: &Counts, out: &mut dyn Write) -> Result<()> {
    let bytes = |bytes, what: &str| if bytes > 0 { format!("{} {what}", Size(bytes)) } else { String::new() };
    let removed = [
        bytes(counts.bytes_freed, "freed"),
        bytes(counts.bytes_unverified, "freed if they were still there"),
        bytes(counts.bytes_hidden, "still stored as old versions"),
    ];
    let removed = Vec::from_iter(removed.into_iter().filter(|part| !part.is_empty())).join(", ");
    // Keys that an earlier run removed can free bytes in this one.
    let freed = if counts.removed == 0 { format!("; {removed}") } else { String::new() };
    let rows = [
        (counts.listed, "listed", String::new()),
        (counts.live, "live", String::new()),
        (counts.derived, "derived", "of the live; named after an image in use, as thumbnails are".into()),
        (counts.retained, "retained", "not yet due".into()),
        (counts.awaiting_import, "waiting", "of the retained; for a complete import to confirm them".into()),
        (counts.foreign, "foreign", "not blobtend's to remove; kept".into()),
        (counts.orphans, "orphans", bytes(counts.orphan_bytes, "to remove")),
        (counts.held, "held", "of the orphans; kept".into()),
        (counts.missing, "missing", String::new()),
        (counts.changed, "changed", String::new()),
        (counts.drifted, "drifted", String::new()),
        (counts.removed, "removed", removed),
        (counts.trashed, "trashed", format!("of the removed; {} in the trash", Size(counts.bytes_trashed))),
        (counts.restored, "restored", "from the trash".into()),
        (counts.purged, "purged", format!("from the trash{}", freed.trim_end_matches("; "))),
        (counts.versions_removed, "emptied", format!("of old versions{}", freed.trim_end_matches("; "))),
        (
            counts.abandoned_uploads,
            "abandoned",
            format!("multipart uploads; {} aborted", counts.aborted_uploads),
        ),
        (counts.failed, "failed", String::new()),
        (counts.rewritten, "rewritten", "since they were judged; kept".into()),
        (counts.hook_accepted, "messages", "accepted by the cache hook".into()),
    ];
    for (count, name, remark) in rows
        .into_iter()
        .filter(|(count, name, _)| *count > 0 || *name == "orphans" && counts.restored + counts.purged == 0)
    {
        write_row(out, count, name, &remark)?;
    }
    Ok(())
}

fn write_shapes(shapes: &[ForeignShape], out: &mut dyn Write) -> Result<()> {
    if !shapes.is_empty() {
        writeln!(
            out,
            "Foreign keys by shape. If one is the application's own, give it to `claim --key-pattern`:"
        )?;
    }
    shapes.iter().try_for_each(|shape| {
        writeln!(
            out,
            "{:>11}  {}  ({})",
            Count(shape.count).to_string(),
            printable(&shape.pattern),
            Size(shape.bytes)
        )?;
        shape.examples.iter().try_for_each(|example| writeln!(out, "{:15}{}", "", printable(example)))
    })
}
