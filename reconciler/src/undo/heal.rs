//! Restores the files that a slot points at and the store has lost, if the trash has them.

use std::collections::BTreeMap;

use blobtend_projections::TrashFilter;
use blobtend_storage::Spool;

use super::put_back::{PutBack, put_back};
use crate::error::Result;
use crate::judge::Rules;
use crate::observe::{Doubt, Suspect};
use crate::remove::Pace;
use crate::run::{Context, Findings};

const BATCH: usize = 2_000;

/// Gives the suspects back. One that could not be healed is then found missing.
pub(crate) async fn heal(
    context: &Context<'_>,
    rules: &Rules,
    suspects: Spool<Suspect>,
    findings: &mut Findings,
) -> Result<Spool<Suspect>> {
    let database = context.database;
    let (mut suspects, mut all) = (suspects.into_sorted()?, Spool::default());
    let has_trash = suspects.peek().is_some()
        && !database.trash(TrashFilter::Restorable(None), None, 1).await?.is_empty();
    let (mut pace, mut example) = (Pace::new(context, Default::default()), None);
    while suspects.peek().is_some() {
        let batch = suspects.next_batch(BATCH)?;
        let absent = batch.iter().filter(|suspect| has_trash && suspect.doubt == Doubt::Absent);
        let entries = database.removals_of(&Vec::from_iter(absent.map(|suspect| &suspect.key))).await?;
        let copies = entries.into_iter().filter(|entry| entry.restorable_since.is_some());
        let latest: BTreeMap<_, _> = copies.map(|entry| (entry.key.clone(), entry)).collect();
        for (key, answer) in put_back(context, rules, latest.into_values().collect(), &mut pace).await? {
            if answer == PutBack::Restored {
                findings.counts.restored += 1;
                example.get_or_insert(key);
            }
        }
        batch.into_iter().try_for_each(|suspect| all.push(suspect))?;
    }
    if has_trash {
        database.release_restored().await?;
    }
    findings.needs.extend(example.map(|key| {
        format!(
            "{} in use and missing, and restored from the trash, such as {key}; find out what removed them",
            findings.counts.restored
        )
    }));
    Ok(all)
}
