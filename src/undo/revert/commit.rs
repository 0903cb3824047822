//! Checks each image in the store, and asks its aggregate to go back to it.

use blobtend_domain::{
    Check, Command, Likeness, Object, ObjectKey, Refusal, Reversal, Standing, Time, Verification,
};
use blobtend_projections::{Database, Request};
use blobtend_reconciler::{Control, Phase, Steer};
use blobtend_storage::{Spool, Store};
use futures::{StreamExt, TryStreamExt};

use super::moves::Cut;
use super::plan::Step;
use super::report::Reverted;
use crate::{Blobtend, Result};

const BATCH: usize = 1_000;
/// A check may read a whole image.
const CHECKS_AT_ONCE: usize = 64;

pub(super) async fn commit(
    blobtend: &Blobtend,
    steps: Spool<Step>,
    cut: &Cut,
    restores_began_at: Time,
    done: &mut Reverted,
    control: &Control,
) -> Result<()> {
    control.begin(Phase::Reverting);
    let (database, metadata, mut steps) = (blobtend.db(), blobtend.metadata(), steps.into_sorted()?);
    while steps.peek().is_some() {
        control.check()?;
        let (mut batch, seen_at) = (steps.next_batch(BATCH)?, database.now().await?);
        control.advance(batch.len());
        if !done.dry_run {
            skip_unrestored(database, &mut batch, restores_began_at, done).await?;
        }
        let mut images = check_images(blobtend, &batch, done.dry_run).await?.into_iter();
        let mut requests = Vec::new();
        for Step { owner, slot, image, imported, expected, .. } in batch {
            match image.and_then(|_| images.next()).transpose() {
                Ok(image) => {
                    let command = Command::Revert(Reversal {
                        slot,
                        image,
                        imported,
                        as_of: cut.time,
                        expected,
                        seen_at,
                    });
                    requests.push(Request { owner, command, metadata: metadata.clone(), once: None });
                }
                Err(reason) => done.skip(owner, slot, reason)?,
            }
        }
        let outcomes = if done.dry_run {
            database.rehearse(&requests).await?
        } else {
            blobtend.leave_mark().await?;
            database.execute(&requests).await.into_iter().collect::<Result<_, _>>()?
        };
        for (Request { owner, command, .. }, outcome) in requests.into_iter().zip(outcomes) {
            let Command::Revert(Reversal { slot, image, .. }) = command else { continue };
            // Only a real run has called a removal off by now.
            match outcome.refusal.filter(|refusal| !(done.dry_run && *refusal == Refusal::BeingRemoved)) {
                Some(Refusal::Conflict { .. }) => done.skip(owner, slot, "someone has just changed it")?,
                Some(refusal) => done.skip(owner, slot, refusal)?,
                None => {
                    (done.reverted, done.cleared) =
                        (done.reverted + 1, done.cleared + u64::from(image.is_none()))
                }
            }
        }
    }
    if !done.dry_run {
        database.release_restored().await?;
    }
    Ok(())
}

async fn skip_unrestored(
    database: &Database,
    steps: &mut Vec<Step>,
    since: Time,
    done: &mut Reverted,
) -> Result<()> {
    let deleted =
        steps.iter().filter(|step| step.needs_restore).filter_map(|step| Some(&step.image.as_ref()?.0));
    let entries = database.latest_removals(&deleted.collect::<Vec<_>>()).await?;
    let is_back = |key: &ObjectKey| entries.get(key).is_some_and(|entry| entry.restored_at >= Some(since));
    let is_away =
        |step: &mut Step| step.needs_restore && !step.image.as_ref().is_some_and(|(key, _)| is_back(key));
    steps.extract_if(.., is_away).try_for_each(|Step { owner, slot, image, .. }| {
        let key = image.map(|(key, _)| key.to_string()).unwrap_or_default();
        done.skip(
            owner,
            slot,
            format!("its image {key} could not be restored; `blobtend restore KEY` says why"),
        )
    })
}

/// For each step that has an image: a fresh check of it, or why the slot cannot show it.
async fn check_images(
    blobtend: &Blobtend,
    steps: &[Step],
    is_dry: bool,
) -> Result<Vec<Result<Verification, String>>> {
    let store = blobtend.store().await?;
    let images: Vec<_> = steps.iter().filter_map(|step| Some((&step.owner, step.image.as_ref()?))).collect();
    let owned: Vec<_> = images.iter().map(|(owner, (key, _))| (*owner, key)).collect();
    let objects = blobtend.db().load_objects(&owned).await?;
    let checks =
        images.iter().zip(objects).map(|((_, (key, size)), object)| check(store, key, *size, object, is_dry));
    futures::stream::iter(checks.collect::<Vec<_>>()).buffered(CHECKS_AT_ONCE).try_collect().await
}

async fn check(
    store: &Store,
    key: &ObjectKey,
    size: u64,
    object: Option<Object>,
    is_dry: bool,
) -> Result<Result<Verification, String>> {
    let is_dead = object.as_ref().is_none_or(|object| object.standing == Standing::Deleted);
    let by_size = Verification { key: key.clone(), size, etag: None, check: Check::Head, content: None };
    let earlier = object.and_then(|object| object.verified).filter(|it| it.size == size).unwrap_or(by_size);
    Ok(match store.recheck(&earlier).await? {
        Some((Likeness::Same, fresh)) => Ok(fresh),
        Some(_) => Err(format!("its image {key} has been overwritten")),
        None if is_dead && is_dry => Ok(earlier),
        None => Err(format!("the store does not have its image {key}")),
    })
}
