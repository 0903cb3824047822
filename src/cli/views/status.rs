//! The settings in force, and whether everything is well.

use std::io::{Result, Write};

use blobtend::{Config, Run, Status};
use indicatif::{DecimalBytes as Size, HumanCount as Count};

use super::{time, write_needs};
use crate::Exit;
use crate::terminal::output::View;

impl View for Config {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "database    {}", self.database)?;
        writeln!(out, "store       {}", self.place.store)?;
        writeln!(out, "prefix      {}", self.place.prefix)?;
        self.key_patterns.0.iter().try_for_each(|pattern| writeln!(out, "key pattern {pattern}"))?;
        self.legacy.iter().try_for_each(|template| writeln!(out, "legacy      {template}"))?;
        self.cache_hook.iter().try_for_each(|origin| writeln!(out, "cache hook  {origin}"))?;
        self.public_url.iter().try_for_each(|base| writeln!(out, "public url  {base}"))?;
        writeln!(out, "retention   {}", self.retention)?;
        writeln!(out, "trash       {}", self.trash)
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
        writeln!(out, "in trash    {} ({})", Count(self.in_trash.files), Size(self.in_trash.bytes))?;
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

    fn exit(&self) -> Exit {
        if self.ok { Exit::Done } else { Exit::Attention }
    }
}
