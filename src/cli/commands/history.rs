//! `history`. It prints a page at a time, so the whole log takes no more memory than one.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use blobtend::{Actor, EventType, HistoryQuery, Moment, OwnerId, Recorded, Slot};
use clap::Args;

use crate::session::Session;
use crate::terminal::output::to_stdout;
use crate::views::write_event;
use crate::{Exit, Failure};

const PAGE: usize = 2_000;

#[derive(Args)]
pub struct History {
    /// Whose events [default: everyone's]
    owner: Option<OwnerId>,
    /// Only the events of keys that this slot has pointed at
    #[arg(long)]
    slot: Option<Slot>,
    /// Only these: uploaded, verified, selected, superseded, deleted. Can be repeated
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<EventType>,
    /// Only what was done by, or on behalf of, this actor
    #[arg(id = "by", long = "actor", value_name = "ACTOR")]
    actor: Option<Actor>,
    // Its id keeps the global `--actor` out, so that BLOBTEND_ACTOR never hides an event.
    #[arg(id = "actor", long = "acting-as", hide = true)]
    _global_actor: Option<Actor>,
    /// From this date (its start, in UTC), time with a zone, or position
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// Up to and including this date (its end, in UTC), time with a zone, or position
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
    /// Only later positions
    #[arg(long, value_name = "POSITION")]
    after: Option<u64>,
    /// Only earlier positions
    #[arg(long, value_name = "POSITION")]
    before: Option<u64>,
    /// Start with the latest event
    #[arg(long)]
    newest_first: bool,
    /// Print at most this many [default: all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<NonZeroUsize>,
}

pub async fn run(session: &Session, args: History) -> Result<Exit, Failure> {
    let History { owner, slot, types, actor, since, until, after, before, newest_first, limit, .. } = args;
    let mut query =
        HistoryQuery { owner, slot, types, actor, since, until, after, before, newest_first, limit: None };
    let blobtend = session.open_existing().await?;
    let mut printer = Printer { json: session.output.json, with_owner: query.owner.is_none(), last: None };
    let mut left = limit.map_or(usize::MAX, NonZeroUsize::get);
    loop {
        // One more shows whether anything follows.
        let wanted = left.min(PAGE);
        query.limit = Some(wanted + 1);
        let mut events = blobtend.search_history(&query).await?;
        let has_more = events.len() > wanted;
        events.truncate(wanted);
        left -= events.len();

        let (is_last, mut is_read) = (!has_more || left == 0, false);
        to_stdout(|out| {
            events.iter().try_for_each(|event| printer.event(event, out))?;
            if is_last {
                printer.end(has_more.then_some(if newest_first { "--before" } else { "--after" }), out)?;
            }
            out.flush().map(|()| is_read = true)
        })?;
        match events.last() {
            Some(last) if is_read && !is_last => query = query.continued_from(last),
            _ => return Ok(Exit::Done),
        }
    }
}

struct Printer {
    json: bool,
    with_owner: bool,
    /// The position printed last.
    last: Option<u64>,
}

impl Printer {
    fn event(&mut self, event: &Recorded, out: &mut dyn Write) -> io::Result<()> {
        let is_first = self.last.replace(event.position).is_none();
        if !self.json {
            return write_event(event, self.with_owner, out);
        }
        out.write_all(if is_first { b"[" } else { b"," })?;
        Ok(serde_json::to_writer(out, event)?)
    }

    /// `next` is the flag that leads to the next page, if there is one.
    fn end(&self, next: Option<&str>, out: &mut dyn Write) -> io::Result<()> {
        match (self.json, self.last, next) {
            (true, None, _) => writeln!(out, "[]"),
            (true, Some(_), _) => writeln!(out, "]"),
            (false, None, _) => writeln!(out, "No events."),
            (false, Some(last), Some(flag)) => {
                writeln!(out, "There are more. For the next page: {flag} {last}")
            }
            (false, Some(_), None) => Ok(()),
        }
    }
}
