//! The first pass, in position order: all that a row and its neighbours show by themselves.

use blobtend_domain::{Avatar, Digest, Event, OwnerId, Slot, Time};
use blobtend_projections::{Head, Stored, rfc3339};

use super::chain::{Chain, Witness};
use super::replay::Replay;
use super::report::Findings;
use super::{Audit, FindingKind as Kind};
use crate::Result;

pub(super) struct Scan {
    pub findings: Findings,
    pub chain: Chain,
    pub events: u64,
    log: Head,
    replay: Replay,
    previous: Option<(u64, OwnerId, Event)>,
    /// A batch's events share one time, so it is parsed once.
    time: (String, Option<Time>),
}

impl Scan {
    pub fn new(log: Head, witnesses: Vec<Witness>, mut findings: Findings) -> Result<Self> {
        if log.log.is_empty() {
            findings.add(Kind::Unreadable, None, None, "the log's id and counter are missing or damaged")?;
        }
        let chain = Chain::new(&log, witnesses, &mut findings)?;
        let (replay, time) = Default::default();
        Ok(Self { findings, chain, events: 0, log, replay, previous: None, time })
    }

    pub fn follow(&mut self, row: &Stored<'_>) -> Result<()> {
        let position = row.position.try_into().unwrap_or(0);
        self.check_position(position, row)?;
        self.events += 1;
        let (hash, stored) = (row.recompute_hash(), row.hash.parse::<Digest>().ok());
        if stored != Some(hash) {
            self.find(Kind::Hash, position, row, "the event's bytes do not have its hash")?;
        }
        self.chain.extend(position, stored.unwrap_or(hash), &mut self.findings)?;
        self.replay.count(position, row)?;

        let (owner, time, event) = match self.decode(row) {
            Ok(decoded) => decoded,
            Err(what) => {
                return self.find(Kind::Unreadable, position, row, format!("cannot read its {what}"));
            }
        };
        if event.key().as_str() != row.object_key
            || event.settled_slot().map(Slot::as_str) != row.settled_slot.as_deref()
        {
            self.find(
                Kind::Column,
                position,
                row,
                "`object_key` or `settled_slot` differs from the payload",
            )?;
        }
        if let Err(breach) = event.check_time(time) {
            self.findings.breach(position, &owner, event.name(), breach)?;
        }
        self.check_previous(Some((&owner, &event)))?;
        self.replay.keep(position, &owner, &event, &row.payload)?;
        self.previous = Some((position, owner, event));
        Ok(())
    }

    /// Ends the pass, and gives the events for the second.
    pub fn end(&mut self) -> Result<Replay> {
        self.check_previous(None)?;
        self.chain.finish(&mut self.findings)?;
        let (end, counter) = (self.chain.head.position, self.log.position);
        if end != counter {
            let detail = format!("the events end at position {end}, and the log's counter is at {counter}");
            self.findings.add(Kind::Position, Some(end.min(counter) + 1), None, detail)?;
        }
        Ok(std::mem::take(&mut self.replay))
    }

    pub fn into_audit(self) -> Result<Audit> {
        self.findings.into_audit(self.log.log, self.events, self.chain.head, self.chain.vouched_up_to)
    }

    fn check_position(&mut self, position: u64, row: &Stored<'_>) -> Result<()> {
        let next = self.chain.head.position + 1;
        let missing = match position.checked_sub(next) {
            Some(0) => return Ok(()),
            Some(1) => "the event is missing".to_owned(),
            Some(_) => format!("the events from here to position {} are missing", position - 1),
            None => return self.find(Kind::Position, position, row, format!("it comes where {next} is due")),
        };
        self.findings.add(Kind::Position, Some(next), None, missing)
    }

    fn check_previous(&mut self, next: Option<(&OwnerId, &Event)>) -> Result<()> {
        let Some((position, owner, event)) = self.previous.take() else { return Ok(()) };
        let sequel = next.filter(|(next_owner, _)| **next_owner == owner).map(|(_, event)| event);
        event
            .check_sequel(sequel)
            .or_else(|breach| self.findings.breach(position, &owner, event.name(), breach))
    }

    /// The error names the part that cannot be read.
    fn decode(&mut self, row: &Stored<'_>) -> Result<(OwnerId, Time, Event), &'static str> {
        if self.time.0 != row.time {
            let time = row.time.parse().ok().filter(|time| rfc3339(*time) == row.time);
            self.time = (row.time.to_string(), time);
        }
        if row.aggregate_type != Avatar::NAME {
            return Err("aggregate type");
        }
        row.metadata().map_err(|_| "metadata")?;
        Ok((
            row.aggregate_id.parse().map_err(|_| "owner id")?,
            self.time.1.ok_or("time")?,
            row.event().map_err(|_| "payload as an event of its type and version")?,
        ))
    }

    fn find(&mut self, kind: Kind, position: u64, row: &Stored<'_>, detail: impl ToString) -> Result<()> {
        self.findings.add(kind, Some(position), Some(&row.aggregate_id), detail)
    }
}
