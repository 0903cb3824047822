//! Settles the keys that a listing left in doubt, so that a race is never reported as damage.

use std::collections::HashMap;

use blobtend_domain::{Check, Command, Likeness, Object, ObjectKey, OwnerId, Standing, Verification};
use blobtend_projections::{Database, Request};
use blobtend_storage::{Listed, Spool, Store};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::run::{Context, Findings, Label, Phase, Steer};

const BATCH: usize = 500;
/// A check may read a whole image.
const CHECKS_AT_ONCE: usize = 16;

pub(crate) const MISSING: &str = "it is selected, and the store does not have it";
pub(crate) const CHANGED: &str = "it is selected, and not the bytes that were verified";

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Suspect {
    pub key: ObjectKey,
    pub owner: OwnerId,
    pub size: u64,
    pub doubt: Doubt,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Doubt {
    /// Selected, and not in the listing.
    Absent,
    /// Selected, and listed with another size or ETag than was verified.
    Differs,
    /// The projection and the log have said different things.
    Disputed,
}

enum Seen {
    NotAsked,
    Gone,
    Changed,
    /// With a fresh check, to record so that the next run need not make it again.
    Same(Verification),
}

pub(crate) fn differs(listed: &Listed, size: u64, etag: Option<&str>) -> bool {
    listed.size != size || listed.etag.is_some() && listed.etag.as_deref() != etag
}

/// With `records_checks`, an object that had to be read is verified anew, so that the next run need not.
pub(crate) async fn confirm(
    context: &Context<'_>,
    suspects: Spool<Suspect>,
    records_checks: bool,
    findings: &mut Findings,
) -> Result<()> {
    context.control.begin(Phase::Confirming);
    let mut suspects = suspects.into_sorted()?;
    while suspects.peek().is_some() {
        context.control.check()?;
        let batch = suspects.next_batch(BATCH)?;
        let fresh_checks = confirm_batch(context, &batch, findings).await?;
        if records_checks {
            context
                .database
                .execute(&fresh_checks)
                .await
                .into_iter()
                .try_for_each(|outcome| outcome.map(drop))?;
        }
        context.control.advance(batch.len());
    }
    Ok(())
}

async fn confirm_batch(
    context: &Context<'_>,
    suspects: &[Suspect],
    findings: &mut Findings,
) -> Result<Vec<Request>> {
    // The log is read before and after everything else. A key that got no event meanwhile stood
    // still, and whatever disagrees with it is really wrong. Its state would not show that: it
    // can be replaced and selected again.
    let Context { database, store, .. } = *context;
    let keys: Vec<_> = suspects.iter().map(|suspect| &suspect.key).collect();
    let first_positions = last_positions(database, &keys).await?;
    let owned: Vec<_> = suspects.iter().map(|suspect| (&suspect.owner, &suspect.key)).collect();
    let before = database.load_objects(&owned).await?;
    let looks: Vec<_> =
        suspects.iter().zip(&before).map(|(suspect, object)| look(store, suspect, object.as_ref())).collect();
    let seen: Vec<_> = futures::stream::iter(looks).buffered(CHECKS_AT_ONCE).try_collect().await?;
    let page = database.known_among(&keys).await?;
    // By owner, as the log was read: an import may just have given the key to another.
    let projected: HashMap<_, _> =
        page.rows()?.into_iter().map(|known| ((known.owner, known.key), known.standing)).collect();
    let after = database.load_objects(&owned).await?;
    let last_positions = last_positions(database, &keys).await?;

    let mut fresh_checks = Vec::new();
    for ((suspect, seen), after) in suspects.iter().zip(seen).zip(after) {
        let standing = after.as_ref().map(|object| object.standing);
        let alive = standing.filter(|standing| *standing != Standing::Deleted);
        let row = projected.get(&(suspect.owner.as_str(), suspect.key.as_str()));
        let stood_still = first_positions.get(&suspect.key) == last_positions.get(&suspect.key);
        if stood_still && alive != row.copied() {
            findings.note_drift(&suspect.key, Some(&suspect.owner))?;
        }
        settle(suspect, standing, &seen, findings)?;
        if let (Seen::Same(object), Doubt::Differs) = (seen, &suspect.doubt) {
            let (owner, metadata) = (suspect.owner.clone(), context.metadata.clone());
            fresh_checks.push(Request { owner, command: Command::Verify { object }, metadata, once: None });
        }
    }
    Ok(fresh_checks)
}

async fn last_positions(database: &Database, keys: &[&ObjectKey]) -> Result<HashMap<ObjectKey, u64>> {
    let events = database.last_events(keys).await?;
    Ok(events.into_iter().map(|last| (last.event.key().clone(), last.position)).collect())
}

fn settle(suspect: &Suspect, standing: Option<Standing>, seen: &Seen, findings: &mut Findings) -> Result<()> {
    let (label, reason) = match (standing, seen, &suspect.doubt) {
        (Some(Standing::Selected), Seen::Gone, _) => (Label::Missing, MISSING),
        (_, _, Doubt::Absent) => return Ok(()),
        (Some(Standing::Selected), Seen::Changed, _) => (Label::Changed, CHANGED),
        (Some(Standing::Selected), ..) => {
            findings.counts.live += 1;
            return Ok(());
        }
        _ => (Label::Retained, "the log does not agree that it is an orphan; the next run looks again"),
    };
    findings.note(label, suspect.key.as_str(), Some(&suspect.owner), suspect.size, reason)
}

/// Asks the store about a selected object, and reads it only if nothing less will tell.
async fn look(store: &Store, suspect: &Suspect, object: Option<&Object>) -> Result<Seen> {
    let verified = object
        .filter(|object| object.standing == Standing::Selected)
        .and_then(|object| object.verified.as_ref());
    let Some(verified) = verified.filter(|_| suspect.doubt != Doubt::Disputed) else {
        return Ok(Seen::NotAsked);
    };
    Ok(match store.recheck(verified).await? {
        None => Seen::Gone,
        Some((Likeness::Same, fresh)) if fresh.etag == verified.etag && fresh.check == Check::Head => {
            Seen::NotAsked
        }
        Some((Likeness::Same, fresh)) => Seen::Same(fresh),
        Some(_) => Seen::Changed,
    })
}
