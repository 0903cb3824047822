//! Has each owner's aggregate admit its rows. Every batch commits on its own, and a row that is
//! already in changes nothing, so an import that was cut off can simply be run again.

use std::collections::BTreeMap;

use blobtend_domain::{Command, Event, ObjectKey, Slot, Time};
use blobtend_projections::{Database, Metadata, Request};
use blobtend_reconciler::{Control, LastImport, Phase, spawn};
use blobtend_storage::{Sorted, Spool};
use futures::StreamExt;

use super::Imported;
use super::fate::{Fate, settle_repeats};
use super::matching::{Entry, Image, Table};
use crate::{Blobtend, Result};

/// Rows in one commit. An owner's rows stay together up to the larger bound.
const BATCH: usize = 1_000;
const ONE_OWNERS_BATCH: usize = 25_000;
/// Others load and decide while one commits.
const BATCHES_AT_ONCE: usize = 3;

#[derive(Clone)]
struct Importer {
    database: Database,
    metadata: Metadata,
    is_dry: bool,
    /// False if no row matched, as then an empty key is more likely a wrong column than no image.
    may_clear: bool,
}

/// `began` is `None` for a dry run.
pub(super) async fn commit(
    blobtend: &Blobtend,
    table: Table,
    began: Option<Time>,
    control: &Control,
) -> Result<Imported> {
    let Table { entries, faulty, to_protect, rows, found } = table;
    let (database, is_dry) = (blobtend.database(), began.is_none());
    let importer =
        Importer { database: database.clone(), metadata: blobtend.metadata(), is_dry, may_clear: found > 0 };
    let mut imported = Imported { dry_run: is_dry, rows, refusals: faulty, ..Imported::default() };

    // What makes cleanup more careful goes first, in case this is cut off.
    let mut protected = Spool::default();
    if !is_dry {
        database.end_exclusivity().await?;
    }
    let mut to_protect = to_protect.into_sorted()?;
    while to_protect.peek().is_some() {
        let keys = to_protect.next_batch(BATCH)?;
        importer.protect(&keys).await?;
        keys.into_iter().try_for_each(|key| protected.push(key))?;
    }

    control.begin(Phase::Importing);
    let (mut entries, mut last) = (entries.into_sorted()?, None);
    let batches =
        std::iter::from_fn(|| entries.peek().is_some().then(|| next_batch(&mut entries, &mut last)));
    let start = |batch: Result<_>| async {
        control.check()?;
        Ok::<_, crate::Error>(spawn(importer.clone().import(batch?)).await?)
    };
    let mut fates = futures::stream::iter(batches).map(start).buffered(BATCHES_AT_ONCE).boxed();
    while let Some(fates) = fates.next().await {
        let fates = fates?;
        control.advance(fates.len());
        fates.into_iter().try_for_each(|fate| imported.count(fate, &mut protected))?;
    }

    // Only a table with most of the pointers can vouch that other keys are unused.
    if let Some(began) = began
        && found > 0
        && 2 * rows >= database.totals().await?.live
    {
        database.set(&LastImport(began)).await?;
    }
    let matched_nothing = found == 0 && imported.outdated == 0;
    imported.conclude(protected.into_sorted()?, matched_nothing.then(|| blobtend.place().to_string()))
}

/// `last` is the last row of the batch before.
fn next_batch(entries: &mut Sorted<Entry>, last: &mut Option<Entry>) -> Result<Vec<Entry>> {
    let mut batch = entries.next_groups(BATCH, ONE_OWNERS_BATCH, |last, next| last.owner == next.owner)?;
    // Rows for one slot are judged together, unless a wrong owner column has made them endless.
    while batch.len() < 2 * ONE_OWNERS_BATCH
        && let Some(entry) =
            entries.next_if(|next| batch.last().is_some_and(|last| is_same_slot(last, next)))?
    {
        batch.push(entry);
    }
    for entry in
        batch.iter_mut().take_while(|entry| last.as_ref().is_some_and(|last| is_same_slot(last, entry)))
    {
        let (value, keys) = entry.image.describe();
        entry.image = Image::Unusable {
            value,
            keys,
            reason: "thousands of rows name this slot; check the owner column".into(),
        };
    }
    *last = batch.last().cloned();
    Ok(batch)
}

fn is_same_slot(a: &Entry, b: &Entry) -> bool {
    a.owner == b.owner && a.slot == b.slot
}

impl Importer {
    async fn import(self, batch: Vec<Entry>) -> Result<Vec<Fate>, blobtend_reconciler::Error> {
        let mut fates = Vec::new();
        let entries: Vec<_> =
            batch.chunk_by(is_same_slot).filter_map(|rows| settle_repeats(rows, &mut fates)).collect();
        let owners = || entries.chunk_by(|a, b| a.owner == b.owner);
        let request = |entries: &[&Entry]| {
            let command = Command::Import { rows: entries.iter().map(|entry| entry.row()).collect() };
            Some(Request {
                owner: entries.first()?.owner.clone(),
                command,
                metadata: self.metadata.clone(),
                once: None,
            })
        };
        let requests: Vec<_> = owners().filter_map(request).collect();
        // Without a match, clearing is all that the commands could do.
        let outcomes = if self.is_dry || !self.may_clear {
            self.database.rehearse(&requests).await?
        } else {
            self.database.execute(&requests).await.into_iter().collect::<Result<_, _>>()?
        };
        for (entries, outcome) in owners().zip(outcomes) {
            // A slot's first event says whether it had an image.
            let had_image: BTreeMap<_, _> = outcome.events.iter().rev().filter_map(moved_slot).collect();
            let fate = |entry: &&Entry| match (had_image.get(&entry.slot), &entry.image) {
                (None, _) => entry.fate_if_unmoved(&outcome),
                (Some(_), Image::None) if self.may_clear => Fate::Cleared,
                (Some(_), Image::None) => {
                    entry.refused("it would clear its slot, but no row of this table matches")
                }
                (Some(true), _) => Fate::Replaced,
                (Some(false), _) => Fate::Imported,
            };
            fates.extend(entries.iter().map(fate));
        }
        let keys = fates
            .iter()
            .flat_map(|fate| if let Fate::Refused(_, keys) = fate { keys.clone() } else { Vec::new() });
        self.protect(&keys.collect::<Vec<_>>()).await?;
        Ok(fates)
    }

    async fn protect(&self, keys: &[ObjectKey]) -> Result<(), blobtend_projections::Error> {
        if self.is_dry { Ok(()) } else { self.database.protect(keys).await }
    }
}

fn moved_slot(event: &Event) -> Option<(&Slot, bool)> {
    match event {
        Event::Superseded { slot, .. } => Some((slot, true)),
        Event::Selected { slot, .. } => Some((slot, false)),
        _ => None,
    }
}
