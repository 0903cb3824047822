//! What each changed slot showed then, and whether that image is still to be had.

use std::collections::HashMap;

use blobtend_domain::{Cause, Event, LegacyTemplate, ObjectKey, OwnerId, Reason, Revision, Slot};
use blobtend_projections::{Database, QueueEntry, Recorded};
use blobtend_reconciler::{Control, Steer};
use blobtend_storage::{Sorted, Spool};
use serde::{Deserialize, Serialize};

use super::moves::Move;
use super::report::Reverted;
use crate::Result;

const BATCH: usize = 1_000;

#[derive(Default)]
pub(super) struct Plan {
    pub steps: Spool<Step>,
    /// `None` if no image has to be restored.
    pub in_trash: Option<Spool<ObjectKey>>,
}

/// One slot's way back.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Step {
    pub owner: OwnerId,
    pub slot: Slot,
    /// With its size.
    pub image: Option<(ObjectKey, u64)>,
    pub imported: bool,
    /// Its key was deleted since, so only a restore can vouch for what lies under the name.
    pub needs_restore: bool,
    pub expected: Revision,
}

/// A slot's moves since the cut, taken together.
struct Changed {
    first_sequence: u64,
    last: Move,
    is_wanted: bool,
    by_another: Option<String>,
}

pub(super) async fn make(
    database: &Database,
    mut moves: Sorted<Move>,
    done: &mut Reverted,
    control: &Control,
) -> Result<Plan> {
    let (mut plan, legacy) = (Plan::default(), database.setting::<LegacyTemplate>().await?);
    while moves.peek().is_some() {
        control.check()?;
        let slots = std::iter::from_fn(|| next_slot(&mut moves).transpose()).take(BATCH);
        let mut slots = slots.collect::<Result<Vec<_>>>()?;
        slots.retain(|slot| slot.is_wanted);

        let asked: Vec<_> =
            slots.iter().map(|it| (&it.last.owner, &it.last.slot, it.first_sequence)).collect();
        let then = database.settled_before(&asked).await?;
        let keys: Vec<_> = then.iter().map(|recorded| recorded.event.key().clone()).collect();
        let mut deaths = HashMap::<_, Vec<_>>::new();
        for recorded in database.events_of(&keys).await? {
            if let Event::Deleted { key, reason, .. } = recorded.event {
                deaths.entry(key).or_default().push((recorded.position, reason));
            }
        }
        let entries = database.latest_removals(&deaths.keys().collect::<Vec<_>>()).await?;
        let then: HashMap<_, _> =
            then.iter().filter_map(|it| Some(((&it.owner, it.event.slot()?), it))).collect();

        for Changed { last: Move { owner, slot, revision, key: shown, .. }, by_another, .. } in slots {
            let then = then.get(&(&owner, &slot)).copied();
            let (image, imported) = state_after(then);
            let key = image.as_ref().map(|(key, _)| key);
            let deaths = key.and_then(|key| deaths.get(key)).into_iter().flatten();
            let deaths: Vec<_> = deaths
                .filter(|(at, _)| Some(*at) > then.map(|it| it.position))
                .map(|(_, why)| *why)
                .collect();
            let may_have_fallen_back = then.is_none() && slot == Slot::default() && legacy.is_some();
            let obstacle = match by_another {
                _ if shown.as_ref() == key
                    && !may_have_fallen_back
                    && !deaths.contains(&Reason::Overwritten) =>
                {
                    done.unchanged += 1;
                    continue;
                }
                Some(actor) => Some(format!("`{actor}` has changed it too")),
                None if may_have_fallen_back => {
                    Some("it had never been set, so it may have shown a legacy image".into())
                }
                None => key.and_then(|key| {
                    why_gone(&deaths, entries.get(key), &owner).map(|why| format!("its image {key} {why}"))
                }),
            };
            if let Some(reason) = obstacle {
                done.skip(owner, slot, reason)?;
                continue;
            }
            if let Some(key) = key.filter(|_| !deaths.is_empty()) {
                plan.in_trash.get_or_insert_default().push(key.clone())?;
            }
            plan.steps.push(Step {
                owner,
                slot,
                image,
                imported,
                needs_restore: !deaths.is_empty(),
                expected: revision,
            })?;
        }
    }
    Ok(plan)
}

fn next_slot(moves: &mut Sorted<Move>) -> Result<Option<Changed>> {
    let Some(first) = moves.next().transpose()? else { return Ok(None) };
    let (is_wanted, by_another) = (first.by_another.is_none(), first.by_another.clone());
    let mut slot = Changed { first_sequence: first.sequence, last: first, is_wanted, by_another };
    while let Some(next) =
        moves.next_if(|next| (&next.owner, &next.slot) == (&slot.last.owner, &slot.last.slot))?
    {
        slot.is_wanted |= next.by_another.is_none();
        slot.by_another = next.by_another.clone().or(slot.by_another);
        slot.last = next;
    }
    Ok(Some(slot))
}

/// The image with its size, and whether an import could move the slot.
fn state_after(event: Option<&Recorded>) -> (Option<(ObjectKey, u64)>, bool) {
    match event.map(|recorded| &recorded.event) {
        Some(Event::Selected { key, size, imported, .. }) => (Some((key.clone(), *size)), *imported),
        Some(Event::Superseded { cause: Cause::Cleared | Cause::Erased, .. }) => (None, false),
        _ => (None, true),
    }
}

/// `deaths` are the key's since the slot showed it, and `entry` is its latest in the queue.
fn why_gone(deaths: &[Reason], entry: Option<&QueueEntry>, owner: &OwnerId) -> Option<&'static str> {
    let can_come_back = |entry: &QueueEntry| {
        entry.to_trash
            && entry.owner == *owner
            && (entry.restorable_since.is_some() || entry.restored_at.is_some() || entry.removed_at.is_none())
    };
    match deaths {
        [] => None,
        _ if deaths.contains(&Reason::Erased) => Some("has been erased"),
        _ if deaths.contains(&Reason::Overwritten) => Some("has been overwritten"),
        [_] if entry.is_some_and(can_come_back) => None,
        _ => Some("has been removed, and is not in the trash"),
    }
}
