//! Has each owner's aggregate admit its rows. Every batch commits on its own, and a row that is
//! already in changes nothing, so an import that was cut off can simply be run again.

use std::collections::BTreeMap;

use blobtend_domain::{Command, Event, Slot, Time};
use blobtend_projections::{Database, Doubtful, Imports, Metadata, Request};
use blobtend_reconciler::{Control, Phase, Steer, spawn};
use blobtend_storage::{Sorted, Spool, Store};
use futures::StreamExt;

use super::entry::{Entry, Image, Table};
use super::heal::look_again;
use super::outcome::{RowOutcome, settle_repeats};
use super::report::Imported;
use crate::{Blobtend, Result};

/// Rows in one commit. An owner's rows stay together up to the larger bound.
const BATCH: usize = 1_000;
const ONE_OWNERS_BATCH: usize = 25_000;
/// Others load and decide while one commits.
const BATCHES_AT_ONCE: usize = 3;

#[derive(Clone)]
struct Importer {
    database: Database,
    store: Store,
    metadata: Metadata,
    /// Before the listing, by the database's clock.
    began_at: Time,
    is_dry: bool,
    may_clear: bool,
}

pub(super) async fn commit(
    blobtend: &Blobtend,
    table: Table,
    began_at: Time,
    so_far: Imported,
    control: &Control,
) -> Result<Imported> {
    let (database, may_clear) = (blobtend.db(), table.may_clear());
    let Table { entries, faulty, to_protect, rows, found, .. } = table;
    let (store, metadata, is_dry) = (blobtend.store().await?.clone(), blobtend.metadata(), so_far.dry_run);
    let importer = Importer { database: database.clone(), store, metadata, began_at, is_dry, may_clear };
    let mut imported = Imported { rows, refusals: faulty, ..so_far };

    // What makes cleanup more careful goes first, in case this is cut off.
    let mut protected = Spool::default();
    if !is_dry {
        database.set_once(&Imports::default()).await?;
        database.end_exclusivity().await?;
    }
    let mut to_protect = to_protect.into_sorted()?;
    while to_protect.peek().is_some() {
        let files = to_protect.next_batch(BATCH)?;
        importer.protect(&files).await?;
        files.into_iter().try_for_each(|file| protected.push(file.key))?;
    }

    control.begin(Phase::Importing);
    let (mut entries, mut last) = (entries.into_sorted()?, None);
    let batches =
        std::iter::from_fn(|| entries.peek().is_some().then(|| next_batch(&mut entries, &mut last)));
    let start = |batch: Result<_>| async {
        control.check()?;
        Ok::<_, crate::Error>(spawn(importer.clone().import(batch?)).await?)
    };
    let mut outcomes = futures::stream::iter(batches).map(start).buffered(BATCHES_AT_ONCE).boxed();
    while let Some(outcomes) = outcomes.next().await {
        let outcomes = outcomes?;
        control.advance(outcomes.len());
        outcomes.into_iter().try_for_each(|outcome| imported.count(outcome, &mut protected))?;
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
    async fn import(self, mut batch: Vec<Entry>) -> Result<Vec<RowOutcome>, blobtend_reconciler::Error> {
        if !self.is_dry {
            look_again(&self.store, &mut batch).await?;
        }
        let mut outcomes = Vec::new();
        let entries: Vec<_> =
            batch.chunk_by(is_same_slot).filter_map(|rows| settle_repeats(rows, &mut outcomes)).collect();
        let owners = || entries.chunk_by(|a, b| a.owner == b.owner);
        let request = |entries: &[&Entry]| {
            let command = Command::Import {
                rows: entries.iter().map(|entry| entry.row()).collect(),
                seen_at: self.began_at,
            };
            Some(Request {
                owner: entries.first()?.owner.clone(),
                command,
                metadata: self.metadata.clone(),
                once: None,
            })
        };
        let requests: Vec<_> = owners().filter_map(request).collect();
        // Without a match, clearing is all that the commands could do.
        let results = if self.is_dry || !self.may_clear {
            self.database.rehearse(&requests).await?
        } else {
            self.database.execute(&requests).await.into_iter().collect::<Result<_, _>>()?
        };
        for (entries, result) in owners().zip(results) {
            // A slot's first event says whether it had an image.
            let had_image: BTreeMap<_, _> = result.events.iter().rev().filter_map(moved_slot).collect();
            let outcome = |entry: &&Entry| match (had_image.get(&entry.slot), &entry.image) {
                (None, _) => entry.outcome_if_unmoved(&result),
                (Some(_), _) if !self.may_clear => {
                    entry.refused("it would clear its slot, but no row of this table matches")
                }
                (Some(_), Image::None) => RowOutcome::Cleared,
                (Some(_), _) if result.avatar.slot(&entry.slot).key.is_none() => entry.elsewhere(true),
                (Some(true), _) => RowOutcome::Replaced,
                (Some(false), _) => RowOutcome::Imported,
            };
            outcomes.extend(entries.iter().map(outcome));
        }
        self.protect(&outcomes.iter().flat_map(RowOutcome::to_protect).cloned().collect::<Vec<_>>()).await?;
        Ok(outcomes)
    }

    async fn protect(&self, files: &[Doubtful]) -> Result<(), blobtend_projections::Error> {
        if self.is_dry { Ok(()) } else { self.database.protect_doubtful(files, self.began_at).await }
    }
}

fn moved_slot(event: &Event) -> Option<(&Slot, bool)> {
    match event {
        Event::Superseded { slot, .. } => Some((slot, true)),
        Event::Selected { slot, .. } => Some((slot, false)),
        _ => None,
    }
}
