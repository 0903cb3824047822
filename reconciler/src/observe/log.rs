//! What the database says of some keys, beyond the projection's rows.

use std::collections::HashMap;

use blobtend_domain::{Event, ObjectKey, Time};
use blobtend_projections::Database;

use crate::error::Result;
use crate::judge::{Evidence, InLog, Matcher, Origin, Rules, is_built_on};

const ORIGINALS_AT_ONCE: usize = 20_000;

fn keys_of<'a>(evidence: impl IntoIterator<Item = &'a Evidence>) -> Vec<ObjectKey> {
    evidence.into_iter().filter_map(|key| key.name.parse().ok()).collect()
}

/// For names that have no row in the projection. It has none for a key that is deleted, and could have
/// lost one that is not, which is then disputed. `asked_at` is when the store was first asked.
pub(crate) async fn ask_the_log(
    database: &Database,
    evidence: &mut [Evidence],
    asked_at: Time,
) -> Result<()> {
    let keys = keys_of(&*evidence);
    let last_events = database.last_events(&keys.iter().collect::<Vec<_>>()).await?;
    let logged: Vec<_> = last_events.iter().map(|last| last.event.key()).collect();
    let entries = database.latest_removals(&logged).await?;
    let last_events: HashMap<_, _> =
        last_events.iter().map(|last| (last.event.key().as_str(), last)).collect();
    for key in evidence {
        let Some(last) = last_events.get(key.name.as_str()) else { continue };
        key.owner = Some(last.owner.clone());
        key.log = match last.event {
            Event::Deleted { reason, .. } => InLog::deleted(reason, entries.get(key.name.as_str()), asked_at),
            _ => InLog::Disputed,
        };
    }
    Ok(())
}

pub(crate) async fn add_protections(database: &Database, evidence: &mut [Evidence]) -> Result<()> {
    let keys = keys_of(&*evidence);
    let protected = database.protected_among(&keys.iter().collect::<Vec<_>>()).await?;
    evidence.iter_mut().for_each(|key| key.is_protected = protected.contains(&key.name));
    Ok(())
}

/// Replays the projected keys whose window has passed, unless the clock is evidence enough.
pub(crate) async fn add_origins(database: &Database, rules: &Rules, evidence: &mut [Evidence]) -> Result<()> {
    if rules.is_exclusive() {
        return Ok(());
    }
    let mut due = Vec::new();
    for Evidence { name, owner, log, .. } in &mut *evidence {
        if let (Some(owner), InLog::Unselected { since, origin, .. }) = (&*owner, log)
            && rules.retention.has_passed(*since, rules.now)
        {
            due.push((owner, name.parse::<ObjectKey>()?, origin));
        }
    }
    let objects =
        database.load_objects(&due.iter().map(|(owner, key, _)| (*owner, key)).collect::<Vec<_>>()).await?;
    for ((.., origin), object) in due.into_iter().zip(objects) {
        *origin = object.as_ref().map_or(Origin::NotAsked, Origin::of);
    }
    add_own_originals(database, rules, evidence).await
}

/// A table's wrong column may have recorded a thumbnail, which the right one then replaced.
pub(crate) async fn add_own_originals(
    database: &Database,
    rules: &Rules,
    evidence: &mut [Evidence],
) -> Result<()> {
    let is_dropped =
        |key: &&mut Evidence| matches!(key.log, InLog::Unselected { origin: Origin::DroppedByImport, .. });
    let dropped: Vec<_> = evidence.iter_mut().filter(is_dropped).collect();
    if dropped.is_empty() {
        return Ok(());
    }
    let mut selected = HashMap::<_, Vec<_>>::new();
    for (owner, key) in
        database.selected_by(&Vec::from_iter(dropped.iter().flat_map(|key| &key.owner))).await?
    {
        selected.entry(owner).or_default().push(key);
    }
    for key in dropped {
        let mut originals = key.owner.iter().filter_map(|owner| selected.get(owner)).flatten();
        key.built_on = originals.find(|original| is_built_on(&rules.prefix, &key.name, original)).cloned();
    }
    Ok(())
}

/// Offers every key that is recorded or protected. One that is no longer selected may be again, and
/// would then need its thumbnails.
pub(crate) async fn originals_among_recorded(database: &Database, matcher: &mut Matcher) -> Result<()> {
    let mut after = String::new();
    loop {
        let page = database.kept_keys(&after, ORIGINALS_AT_ONCE).await?;
        page.keys().try_for_each(|key| matcher.add_original(key))?;
        let Some(last) = page.keys().max() else { return Ok(()) };
        last.clone_into(&mut after);
    }
}
