//! How each of the library's values reads as text.

use std::io::{Result, Write};

use blobtend::{
    Actor, Config, Counts, Event, ForeignShape, Kind, Outcome, Pointer, QueueEntry, Recorded, Run, Stakes,
    Status, Time,
};
use indicatif::{DecimalBytes as Size, HumanCount as Count};
use serde::Serialize;

use crate::Exit;
use crate::output::View;

pub fn time(time: Time) -> impl std::fmt::Display {
    time.format("%F %TZ")
}

/// A variant's name as the JSON spells it.
fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().replace('_', " ")
}

impl View for Pointer {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        write!(out, "{} [{}] revision {}: ", self.owner, self.slot, self.revision)?;
        let Some(key) = &self.key else { return writeln!(out, "no image") };
        let content = self
            .content
            .iter()
            .map(|content| format!("{}, {}×{}", content.content_type, content.width, content.height));
        let details: Vec<_> = content
            .chain(self.legacy.then(|| "legacy".to_owned()))
            .chain(self.size.map(|size| Size(size).to_string()))
            .collect();
        writeln!(out, "{key} ({})", details.join(", "))
    }
}

/// A stored name or an edited row can hold anything, and a terminal obeys control characters.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

pub fn who(actor: &Actor, on_behalf_of: Option<&Actor>) -> String {
    on_behalf_of.map_or_else(|| actor.to_string(), |user| format!("{actor} for {user}"))
}

pub fn write_event(recorded: &Recorded, with_owner: bool, out: &mut dyn Write) -> Result<()> {
    let Recorded { position, owner, time: at, metadata, event, .. } = recorded;
    let detail = match event {
        Event::Uploaded { size, .. } => Size(*size).to_string(),
        Event::Verified(verification) => format!("by {}", word(verification.check)),
        Event::Selected { slot, revision, .. } => format!("[{slot}] revision {revision}"),
        Event::Superseded { slot, cause, .. } => format!("[{slot}] {}", word(cause)),
        Event::Deleted { reason, run: Some(run), .. } => format!("{}, run {run}", word(reason)),
        Event::Deleted { reason, .. } => word(reason),
    };
    write!(out, "{position:>5}  {}  ", time(*at))?;
    if with_owner {
        write!(out, "owner {owner}  ")?;
    }
    let who = who(&metadata.actor, metadata.on_behalf_of.as_ref());
    writeln!(out, "{who}  {:<10}  {}  {detail}", event.name(), event.key())
}

impl View for Vec<Recorded> {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        self.iter().try_for_each(|event| write_event(event, false, out))
    }
}

fn write_counts(counts: &Counts, out: &mut dyn Write) -> Result<()> {
    let bytes = |bytes, what: &str| if bytes > 0 { format!("{} {what}", Size(bytes)) } else { String::new() };
    let removed =
        [bytes(counts.bytes_freed, "freed"), bytes(counts.bytes_hidden, "still stored as old versions")];
    let removed = removed.join(" ").trim().to_owned();
    // Keys that an earlier run removed can free bytes in this one.
    let freed = if counts.removed == 0 { format!("; {removed}") } else { String::new() };
    let rows = [
        (counts.listed, "listed", String::new()),
        (counts.live, "live", String::new()),
        (counts.retained, "retained", "inside the retention window".into()),
        (counts.foreign, "foreign", "not blobtend's; kept".into()),
        (counts.orphans, "orphans", bytes(counts.orphan_bytes, "to remove")),
        (counts.held, "held", "of the orphans; kept".into()),
        (counts.missing, "missing", String::new()),
        (counts.changed, "changed", String::new()),
        (counts.drifted, "drifted", String::new()),
        (counts.removed, "removed", removed),
        (counts.versions_removed, "emptied", format!("of old versions{}", freed.trim_end_matches("; "))),
        (
            counts.abandoned_uploads,
            "abandoned",
            format!("multipart uploads; {} aborted", counts.aborted_uploads),
        ),
        (counts.failed, "failed", String::new()),
        (counts.hook_accepted, "messages", "accepted by the cache hook".into()),
    ];
    for (count, name, remark) in rows.into_iter().filter(|(count, name, _)| *count > 0 || *name == "orphans")
    {
        write_row(out, count, name, &remark)?;
    }
    Ok(())
}

pub fn write_row(out: &mut dyn Write, count: u64, name: &str, remark: &str) -> Result<()> {
    writeln!(out, "{}", format!("{:>11}  {name:<9} {remark}", Count(count).to_string()).trim_end())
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

pub fn write_needs(needs: &[String], out: &mut dyn Write) -> Result<()> {
    needs.iter().try_for_each(|need| writeln!(out, "! {need}"))
}

impl View for Run {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        let what = match (self.kind, &self.owner) {
            (_, Some(owner)) => format!("erase of {owner}"),
            (Kind::DryRun, _) => format!("dry run, retention {}; nothing was changed", self.retention),
            (kind, _) => format!("{}, retention {}", kind.as_str(), self.retention),
        };
        writeln!(out, "Run {} ({what}): {}", self.id, self.outcome.in_words())?;
        write_counts(&self.counts, out)?;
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
            "  RUN  STARTED               KIND       OUTCOME             LISTED    ORPHANS    REMOVED"
        )?;
        self.iter().try_for_each(|run| {
            let Counts { listed, orphans, removed, .. } = run.counts;
            let (started, kind) = (time(run.started_at), run.kind.in_words());
            writeln!(
                out,
                "{:>5}  {started}  {kind:<9}  {:<15} {listed:>10} {orphans:>10} {removed:>10}",
                run.id,
                run.outcome.in_words()
            )?;
            run.error.iter().try_for_each(|error| writeln!(out, "       {error}"))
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
                    format!("awaiting the cache hook: {why}")
                }
                (true, _) => format!("parked after {} attempts", entry.attempts),
                (false, Some(next)) => format!("attempt {} at {}", entry.attempts + 1, time(next)),
                (false, None) => "waiting".to_owned(),
            };
            writeln!(out, "{}  {state}", entry.key)?;
            entry
                .last_error
                .iter()
                .try_for_each(|error| writeln!(out, "    {}", error.replace(char::is_control, " ")))
        })
    }
}

impl View for Config {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "database    {}", self.database)?;
        writeln!(out, "store       {}", self.place.store)?;
        writeln!(out, "prefix      {}", self.place.prefix)?;
        self.key_patterns.0.iter().try_for_each(|pattern| writeln!(out, "key pattern {pattern}"))?;
        self.legacy.iter().try_for_each(|template| writeln!(out, "legacy      {template}"))?;
        self.cache_hook.iter().try_for_each(|origin| writeln!(out, "cache hook  {origin}"))?;
        self.public_url.iter().try_for_each(|base| writeln!(out, "public url  {base}"))?;
        writeln!(out, "retention   {}", self.retention)
    }
}

impl View for Status {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        let Self { totals, queue, .. } = self;
        self.config.write(out)?;

        writeln!(out, "ownership   {}", self.claim.map_or("not proved", |claim| claim.in_words()))?;
        writeln!(out, "events      {}", Count(self.position))?;
        writeln!(out, "live        {} ({})", Count(totals.live), Size(totals.live_bytes))?;
        let oldest = totals.oldest_unselected.map(|since| format!(", the oldest since {}", time(since)));
        writeln!(
            out,
            "unselected  {} ({}){}",
            Count(totals.unselected),
            Size(totals.unselected_bytes),
            oldest.unwrap_or_default()
        )?;
        writeln!(
            out,
            "queue       {} waiting, {} retrying, {} parked; {} failed attempts so far",
            queue.waiting, queue.retrying, queue.parked, self.failed_removals
        )?;
        if let Some(backlog) = &self.hook_backlog {
            writeln!(
                out,
                "hook        {} events and {} owners behind, {} removals awaiting it; {} failed attempts so far",
                backlog.events, backlog.owners_behind, queue.awaiting_hook, backlog.failures
            )?;
        }
        writeln!(out, "conflicts   {}", Count(self.conflicts))?;
        if self.config.legacy.is_some() {
            writeln!(out, "on legacy   {} slots", Count(self.legacy_slots))?;
        }
        if let Some(Run { counts, .. }) = &self.last_good_reconcile {
            writeln!(
                out,
                "found       {} held, {} missing, {} changed",
                counts.held, counts.missing, counts.changed
            )?;
        }
        for (name, run, good) in [
            ("reconcile", &self.last_reconcile, &self.last_good_reconcile),
            ("sweep", &self.last_sweep, &self.last_good_sweep),
        ] {
            let last = run.as_ref().map(|run| {
                format!("{} at {} (run {})", run.outcome.in_words(), time(run.started_at), run.id)
            });
            writeln!(out, "{name:<11} {}", last.as_deref().unwrap_or("never run"))?;
            if run != good {
                let good = good.as_ref().map(|run| time(run.started_at).to_string());
                writeln!(out, "            last good run: {}", good.as_deref().unwrap_or("never"))?;
            }
        }
        write_needs(&self.needs, out)
    }
}

impl View for Stakes {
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
        if self.queued > 0 {
            warnings.push(format!(
                "The next run will remove {} deleted keys that are queued; see `blobtend queue list`.",
                self.queued
            ));
        }
        write_needs(&warnings, out)
    }
}
