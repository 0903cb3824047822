//! Copies to the trash what is removed on inference: record the place, copy, check, and record that.
//!
//! Nothing here removes a byte. An original goes only once its key has a [`Copy::Checked`].

use std::collections::HashMap;

use blobtend_domain::{ObjectKey, TrashPeriod};
use blobtend_projections::{CheckedCopy, Due, QueueEntry};
use blobtend_storage::{Copied, Removal, Store};
use futures::{StreamExt, TryStreamExt};

use crate::error::Result;
use crate::judge::{Evidence, InLog, InStore, Rules, Ruling, judge};
use crate::own::Ownership;
use crate::run::{Context, Steer};

/// What became of the attempt to copy one key.
pub(super) enum Copy {
    Checked(CheckedCopy),
    /// There is no copy, so this stands in for the store's answer to a removal.
    None(Removal),
}

/// Has an entry for each key of the batch that needs a copy. It has none if the trash is off.
#[derive(Default)]
pub(super) struct Copies(HashMap<ObjectKey, Copy>);

impl Copies {
    pub async fn make(context: &Context<'_>, rules: &Rules, batch: &[Due]) -> Result<Self> {
        let Context { database, store, .. } = *context;
        let mut wanted: Vec<_> = batch.iter().filter(|due| due.to_trash).collect();
        if wanted.is_empty() || database.setting().await? == Some(TrashPeriod::Off) {
            return Ok(Self::default());
        }
        let mut copies = HashMap::new();
        let permit = Ownership::of(context).permit(wanted.iter().map(|due| &due.key)).await?;
        wanted.retain(|due| {
            let evidence = Evidence {
                log: InLog::Queued(Default::default()),
                ..Evidence::new(due.key.to_string(), InStore::NotAsked)
            };
            let refusal = match (judge(rules, &evidence), &permit.legacy_refusal) {
                (Ruling::Keep(why), _) => why.to_string(),
                (_, Some(refusal)) if !rules.prefix.contains(&due.key) => refusal.to_string(),
                _ => return true,
            };
            copies.insert(due.key.clone(), Copy::None(Removal::Failed(refusal)));
            false
        });

        // It leaves out the entries that have ended meanwhile, and the erased, which need no copy.
        let mut entries = Vec::new();
        for chunk in wanted.chunks(Store::REMOVAL_BATCH) {
            entries.extend(database.begin_copies(chunk, &context.trash_folder).await?);
        }
        let attempts: Vec<_> = entries.iter().map(|entry| copy(context, rules, entry)).collect();
        let made: Vec<_> =
            futures::stream::iter(attempts).buffer_unordered(store.copies_at_once()).try_collect().await?;
        for chunk in made.chunks(Store::REMOVAL_BATCH) {
            database
                .record_copies(&Vec::from_iter(chunk.iter().filter_map(|(_, copy)| copy.checked())))
                .await?;
        }
        copies.extend(made);
        Ok(Self(copies))
    }

    /// Puts back the files whose removals were called off when the request was already on its way.
    pub async fn take_back<'a>(
        &self,
        context: &Context<'_>,
        sent: impl Iterator<Item = &'a Due>,
    ) -> Result<()> {
        let sent: HashMap<_, _> =
            sent.filter(|due| self.0.contains_key(&due.key)).map(|due| (&due.key, due.round)).collect();
        let mut entries = context.database.removals_of(&Vec::from_iter(sent.keys().copied())).await?;
        entries.retain(|entry| {
            entry.withdrawn && entry.restorable_since.is_some() && sent.get(&entry.key) == Some(&entry.round)
        });
        let copy_back = |entry: QueueEntry| async move {
            let Some(Ok(copy)) = entry.trash_key().map(ObjectKey::try_from) else { return Ok(()) };
            match context.store.copy_back(&copy, &entry.key, entry.was_public).await? {
                Copied::Whole(_) | Copied::Taken => {}
                _ => {
                    tracing::warn!(key = %entry.key, "its removal was called off too late; `blobtend restore` puts it back")
                }
            }
            Result::<_>::Ok(())
        };
        futures::stream::iter(entries)
            .map(copy_back)
            .buffer_unordered(context.store.copies_at_once())
            .try_collect()
            .await
    }

    pub fn of(&self, key: &ObjectKey) -> Option<&Copy> {
        self.0.get(key)
    }
}

impl Copy {
    pub fn checked(&self) -> Option<&CheckedCopy> {
        if let Self::Checked(copy) = self { Some(copy) } else { None }
    }
}

async fn copy(context: &Context<'_>, rules: &Rules, entry: &QueueEntry) -> Result<(ObjectKey, Copy)> {
    context.control.check()?;
    let (store, key) = (context.store, entry.key.clone());
    let checked = |size, etag, was_public| {
        Copy::Checked(CheckedCopy { key: key.clone(), round: entry.round, size, etag, was_public })
    };
    let Some(Ok(to)) = entry.trash_key().map(ObjectKey::try_from) else {
        let why =
            "its key is too long to fit in the trash; remove it yourself, or turn the trash off for one run";
        return Ok((key, Copy::None(Removal::Failed(why.into()))));
    };
    // An earlier attempt may have removed the original already.
    if entry.copied_at.is_some()
        && store.head(&to).await.ok().flatten().is_some_and(|seen| seen.size == entry.size)
    {
        return Ok((key.clone(), checked(entry.size, entry.etag.clone(), entry.was_public)));
    }
    let meant = entry.etag.as_deref().filter(|_| rules.is_open_to_others(key.as_str()));
    let copy = match store.copy_to_trash(&key, &to, meant).await? {
        Copied::Whole(original) => checked(original.size, original.etag, original.is_public),
        Copied::Absent => Copy::None(Removal::Absent),
        Copied::Changed => Copy::None(Removal::Changed),
        Copied::Throttled | Copied::Taken => Copy::None(Removal::Throttled),
        Copied::Failed(why) => {
            Copy::None(Removal::Failed(format!("it cannot be copied to the trash: {why}")))
        }
    };
    Ok((key, copy))
}
