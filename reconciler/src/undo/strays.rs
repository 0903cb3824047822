//! Compares what a listing showed of the trash with the database's record.

use std::collections::HashMap;

use blobtend_domain::ObjectKey;
use blobtend_storage::Spool;

use crate::error::Result;
use crate::run::{Context, Findings};

const BATCH: usize = 2_000;

/// A copy without a record may be the only one of a file that a lost database had moved, so it is kept.
/// One that was purged already is the late write of a run that stalled, and is purged again.
pub(crate) async fn account_for_trash(
    context: &Context<'_>,
    names: Spool<String>,
    findings: &mut Findings,
) -> Result<()> {
    let (database, prefix) = (context.database, context.store.prefix());
    let (mut names, mut example) = (names.into_sorted()?, None);
    while names.peek().is_some() {
        let batch = names.next_batch(BATCH)?;
        let copies: Vec<_> = batch
            .iter()
            .filter(|name| !name.ends_with('/'))
            .filter_map(|name| prefix.split_trash(name))
            .collect();
        let keys: Vec<ObjectKey> = copies.iter().filter_map(|(_, key)| key.parse().ok()).collect();
        let entries = database.removals_of(&keys.iter().collect::<Vec<_>>()).await?;
        let recorded: HashMap<_, _> = entries
            .iter()
            .filter_map(|entry| Some(((entry.trash_folder.as_deref()?, entry.key.as_str()), entry)))
            .collect();
        let mut late = Vec::new();
        for copy @ (folder, key) in copies {
            match recorded.get(&copy) {
                Some(entry) => late.extend(entry.purged_at.map(|_| *entry)),
                None => {
                    findings.counts.stray_trash += 1;
                    example.get_or_insert_with(|| format!("{folder}{key}"));
                }
            }
        }
        if context.stamp.is_some() {
            database.purge_again(&late, context.started_at).await?;
        }
    }
    findings.needs.extend(example.map(|example| {
        format!(
            "{} in the trash that this database has no record of, such as {example}, as after a restored backup. \
             They are kept: copy back those that are missing, and then remove them from the store",
            findings.counts.stray_trash
        )
    }));
    Ok(())
}
