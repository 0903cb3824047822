//! Restores the files that a table still names, and that a cleanup has moved to the trash.

use blobtend_domain::{Admission, Command, Time};
use blobtend_projections::{Database, Request, TrashFilter};
use blobtend_reconciler::Control;
use blobtend_storage::{Spool, Store};
use futures::{StreamExt, TryStreamExt};

use super::entry::{Entry, Image, Object};
use super::report::Imported;
use crate::{Blobtend, Error, Result};

const BATCH: usize = 2_000;

/// What the trash could put back, as a listing would show it.
pub(super) async fn restorable(database: &Database) -> Result<Spool<Object>> {
    let (mut objects, mut last) = (Spool::default(), None);
    let mut latest: Option<Object> = None;
    loop {
        let page = database.trash(TrashFilter::Restorable(None), last.as_ref(), BATCH).await?;
        last = page.last().cloned();
        for entry in page {
            let next =
                Object { key: entry.key, size: entry.size, etag: None, trashed_for: Some(entry.owner) };
            // A key's copies come oldest first, and a restore takes the latest.
            latest.take_if(|earlier| earlier.key != next.key).map(|done| objects.push(done)).transpose()?;
            latest = Some(next);
        }
        if last.is_none() {
            latest.map(|done| objects.push(done)).transpose()?;
            return Ok(objects);
        }
    }
}

/// A row that a command has overtaken is no reference. One whose file stays away is refused later.
pub(super) async fn restore_named(
    blobtend: &Blobtend,
    rows: Spool<Entry>,
    seen_at: Time,
    imported: &mut Imported,
    control: &Control,
) -> Result<()> {
    let (mut rows, mut keys) = (rows.into_sorted()?, None::<Spool<_>>);
    while rows.peek().is_some() {
        let batch = rows.next_batch(BATCH)?;
        let request = |entry: &Entry| {
            let command = Command::Import { rows: Vec::new(), seen_at };
            Request { owner: entry.owner.clone(), command, metadata: blobtend.metadata(), once: None }
        };
        let owners = blobtend.db().rehearse(&batch.iter().map(request).collect::<Vec<_>>()).await?;
        for (entry, owner) in batch.iter().zip(owners) {
            if let Image::Found(Object { key, .. }) = &entry.image
                && owner.facts.erasures == 0
                && owner.avatar.admit(&entry.row(), &owner.facts) != Admission::Outdated
            {
                keys.get_or_insert_default().push(key.clone())?;
            }
        }
    }
    let Some(keys) = keys else { return Ok(()) };
    match blobtend.restore_keys(keys, imported.dry_run, control).await {
        Ok(restored) => imported.restored = restored.run.counts.restored,
        Err(error @ Error::Stopped(_)) => {
            imported.needs.push(format!("files in the trash were not restored: {error}"))
        }
        Err(error) => return Err(error),
    }
    if imported.restored > 0 {
        let (count, were) = (imported.restored, if imported.dry_run { "would be" } else { "have been" });
        imported.needs.push(format!(
            "{count} that the table names had been moved to the trash, and {were} restored; find out why an earlier \
             export lacked them"
        ));
    }
    Ok(())
}

/// Replaces what the trash said of each row's file with what the store shows now.
pub(super) async fn look_again(store: &Store, entries: &mut [Entry]) -> Result<(), blobtend_storage::Error> {
    let trashed = entries
        .iter_mut()
        .filter(|entry| matches!(&entry.image, Image::Found(it) if it.trashed_for.is_some()));
    let looks: Vec<_> = trashed.map(|entry| look(store, entry)).collect();
    futures::stream::iter(looks).buffer_unordered(store.copies_at_once()).try_collect().await
}

async fn look(store: &Store, entry: &mut Entry) -> Result<(), blobtend_storage::Error> {
    let Image::Found(Object { key, .. }) = entry.image.clone() else { return Ok(()) };
    entry.image = match store.head(&key).await? {
        Some(seen) => Image::Found(Object { key, size: seen.size, etag: seen.etag, trashed_for: None }),
        None => Image::in_the_trash(key),
    };
    Ok(())
}
