//! The second pass: the events again by owner, by slot and by key, through the domain's rules and
//! the projection function. They are sorted on disk, so no aggregate is ever held whole.

use std::sync::mpsc;
use std::thread::{self, Scope};

use blobtend_domain::{Breach, Event, KeyAudit, ObjectKey, OwnerId, Slot, SlotAudit, Standing};
use blobtend_projections::{Projector, Stored};
use blobtend_storage::{Sorted, Spool};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::FindingKind as Kind;
use super::compare::Tables;
use super::images::Current;
use super::report::Findings;
use crate::Result;

/// A commit has a few events in a row for a key or a slot, and they are sorted as one item.
const EVENTS_IN_AN_ITEM: usize = 4;
const BATCH_ITEMS: usize = 512;
const BATCHES_AHEAD: usize = 8;

#[derive(Default)]
pub(super) struct Replay {
    owners: Gathering<Numbering>,
    slots: Gathering<SubjectEvents<(OwnerId, Slot)>>,
    keys: Gathering<SubjectEvents<ObjectKey>>,
}

/// One owner's events at consecutive positions, with consecutive sequences.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Numbering {
    owner: String,
    position: u64,
    first: i64,
    last: i64,
}

/// One owner's events about one subject, at consecutive positions.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct SubjectEvents<S, E = String> {
    subject: S,
    position: u64,
    owner: OwnerId,
    /// Payloads, until they are decoded.
    events: Vec<E>,
}

/// A spool whose latest item can still grow.
struct Gathering<T> {
    latest: Option<T>,
    spool: Spool<T>,
}

impl Replay {
    pub fn count(&mut self, position: u64, row: &Stored<'_>) -> Result<()> {
        let (owner, sequence) = (&row.aggregate_id, row.sequence);
        if let Some(run) = &mut self.owners.latest
            && run.owner == *owner
            && run.last.checked_add(1) == Some(sequence)
        {
            run.last = sequence;
            return Ok(());
        }
        self.owners.start(Numbering { owner: owner.to_string(), position, first: sequence, last: sequence })
    }

    pub fn keep(&mut self, position: u64, owner: &OwnerId, event: &Event, payload: &str) -> Result<()> {
        if let Some(slot) = event.slot() {
            self.slots.add(&(owner.clone(), slot.clone()), position, owner, payload)?;
        }
        self.keys.add(event.key(), position, owner, payload)
    }

    /// Also compares the outcome with the projections, and collects the current images, if given
    /// somewhere to do so.
    pub fn run(
        self,
        mut tables: Option<Tables>,
        images: Option<&mut Spool<Current>>,
        findings: &mut Findings,
    ) -> Result<()> {
        thread::scope(|scope| {
            let (slots, keys) = (self.slots.into_sorted()?, self.keys.into_sorted()?);
            let (slots, keys) = (decode_ahead(scope, slots), decode_ahead(scope, keys));
            check_sequences(self.owners.into_sorted()?, findings)?;
            replay_slots(slots, tables.as_mut(), findings)?;
            replay_keys(keys, tables, images, findings)
        })
    }
}

/// Merging and decoding are half of the work, so they get a core of their own.
fn decode_ahead<'scope, S: Ord + DeserializeOwned + Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    subjects: Sorted<SubjectEvents<S>>,
) -> impl Iterator<Item = Result<SubjectEvents<S, Event>>> {
    let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
    scope.spawn(move || {
        let mut decoded = subjects.map(|gathered| Ok(gathered?.decode()));
        loop {
            let batch: Vec<_> = decoded.by_ref().take(BATCH_ITEMS).collect();
            if batch.is_empty() || sender.send(batch).is_err() {
                break;
            }
        }
    });
    batches.into_iter().flatten()
}

fn check_sequences(runs: Sorted<Numbering>, findings: &mut Findings) -> Result<()> {
    let mut previous: Option<Numbering> = None;
    for run in runs {
        let run = run?;
        let due = previous.filter(|it| it.owner == run.owner).map_or(1, |it| it.last.saturating_add(1));
        if run.first != due {
            let detail = format!("it has sequence {}, where {due} is due", run.first);
            findings.add(Kind::Sequence, Some(run.position), Some(&run.owner), detail)?;
        }
        previous = Some(run);
    }
    Ok(())
}

fn replay_slots(
    subjects: impl Iterator<Item = Result<SubjectEvents<(OwnerId, Slot), Event>>>,
    mut tables: Option<&mut Tables>,
    findings: &mut Findings,
) -> Result<()> {
    let (mut subjects, mut audit, mut projector) =
        (subjects.peekable(), SlotAudit::default(), Projector::default());
    while let Some(gathered) = subjects.next().transpose()? {
        let ((owner, slot), mut last) = (&gathered.subject, gathered.position);
        for (position, event) in (gathered.position..).zip(gathered.events) {
            projector.follow(&event)?;
            audit.follow(&event).or_else(|breach| findings.breach(position, owner, event.name(), breach))?;
            last = position;
        }
        if !matches!(subjects.peek(), Some(Ok(next)) if next.subject == gathered.subject) {
            let ending = std::mem::take(&mut audit).finish();
            ending.or_else(|breach| findings.breach(last, owner, "Selected", breach))?;
            if let Some((tables, row)) = tables.as_mut().zip(projector.pointer_row(owner, slot)) {
                tables.pointers.expect(&row, findings)?;
            }
        }
    }
    tables.map_or(Ok(()), |tables| tables.pointers.finish(findings))
}

fn replay_keys(
    subjects: impl Iterator<Item = Result<SubjectEvents<ObjectKey, Event>>>,
    mut tables: Option<Tables>,
    mut images: Option<&mut Spool<Current>>,
    findings: &mut Findings,
) -> Result<()> {
    let (mut subjects, mut projector) = (subjects.peekable(), Projector::default());
    while let Some(first) = subjects.next().transpose()? {
        let (key, owner, mut audit) = (&first.subject, &first.owner, KeyAudit::new(first.owner.clone()));
        let mut follow = |position: u64, owner: &OwnerId, events: Vec<Event>| {
            (position..).zip(events).try_for_each(|(position, event)| {
                projector.follow(&event)?;
                let name = event.name();
                audit.follow(owner, event).or_else(|breach| findings.breach(position, owner, name, breach))
            })
        };
        follow(first.position, owner, first.events)?;
        while let Some(Ok(gathered)) =
            subjects.next_if(|next| matches!(next, Ok(next) if next.subject == *key))
        {
            follow(gathered.position, &gathered.owner, gathered.events)?;
        }
        let owner = audit.owner();
        if let Some((tables, row)) = tables.as_mut().zip(projector.object_row(key, owner)) {
            tables.objects.expect(&row, findings)?;
        }
        let selected = audit.object(key).filter(|object| object.standing == Standing::Selected);
        if let Some((images, object)) = images.as_mut().zip(selected) {
            images.push(Current::new(owner, key, object))?;
        }
    }
    let Some(Tables { mut objects, mut totals, .. }) = tables else { return Ok(()) };
    objects.finish(findings)?;
    totals.expect(&projector.totals_row(), findings)?;
    totals.finish(findings)
}

impl Findings {
    pub(super) fn breach(&mut self, position: u64, owner: &OwnerId, event: &str, why: Breach) -> Result<()> {
        let detail = format!("no command could have written this `{event}`: {why}");
        self.add(Kind::Rule, Some(position), Some(owner.as_str()), detail)
    }
}

impl<S> SubjectEvents<S> {
    /// The first pass kept only payloads that decode.
    fn decode(self) -> SubjectEvents<S, Event> {
        let events = self.events.iter().filter_map(|payload| serde_json::from_str(payload).ok()).collect();
        SubjectEvents { subject: self.subject, position: self.position, owner: self.owner, events }
    }
}

impl<T> Default for Gathering<T> {
    fn default() -> Self {
        Self { latest: None, spool: Spool::default() }
    }
}

impl<T: Ord + Serialize + DeserializeOwned> Gathering<T> {
    fn start(&mut self, item: T) -> Result<()> {
        Ok(self.latest.replace(item).map_or(Ok(()), |done| self.spool.push(done))?)
    }

    fn into_sorted(mut self) -> Result<Sorted<T>> {
        self.latest.map_or(Ok(()), |done| self.spool.push(done))?;
        Ok(self.spool.into_sorted()?)
    }
}

impl<S: Clone + Ord + Serialize + DeserializeOwned> Gathering<SubjectEvents<S>> {
    fn add(&mut self, subject: &S, position: u64, owner: &OwnerId, payload: &str) -> Result<()> {
        if let Some(gathered) = &mut self.latest
            && gathered.events.len() < EVENTS_IN_AN_ITEM
            && gathered.position + gathered.events.len() as u64 == position
            && (&gathered.subject, &gathered.owner) == (subject, owner)
        {
            gathered.events.push(payload.to_owned());
            return Ok(());
        }
        let events = vec![payload.to_owned()];
        self.start(SubjectEvents { subject: subject.clone(), position, owner: owner.clone(), events })
    }
}
