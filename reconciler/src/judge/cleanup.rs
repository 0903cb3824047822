//! Rule 1, for a key that nothing references: is there enough evidence that it is unused?

use blobtend_domain::{Grounds, Reason, Retention, Shape, Time};
use chrono::TimeDelta;

use super::evidence::{Evidence, Fate, InLog, InStore, Origin};
use super::rules::{Backlog, Rules};
use super::ruling::Ruling::{Go, Keep};
use super::ruling::{Foreign, Hold, Ruling, Why};

/// Writers die, so a few unknown files are normal. More than both of these may be someone's images.
const ALWAYS_PLAUSIBLE: u64 = 10;
const PLAUSIBLE_PERCENT: u64 = 1;
/// Waiting for the next nightly or weekly import is no cause for alarm.
const IMPORT_OVERDUE_AFTER: TimeDelta = TimeDelta::days(7);

pub(super) fn judge(rules: &Rules, key: &Evidence) -> Ruling {
    match &key.log {
        _ if rules.is_legacy(&key.name) => Keep(Why::Foreign(Foreign::Legacy)),
        InLog::Unselected { since, size, etag, origin } => {
            let is_new = matches!(&key.store, InStore::File { size: its_size, modified, etag: its_etag }
                if its_size != size || its_etag.is_some() && its_etag != etag || *modified > Some(*since));
            match still_kept(rules, key, *since, *origin) {
                Some(why) => Keep(why),
                None if !(is_new && rules.is_reusable(&key.name)) => Go(Grounds::Unselected),
                None if rules.is_exclusive() => Go(Grounds::Rewritten),
                None => Keep(Why::Held(Hold::Rewritten)),
            }
        }
        InLog::Deleted { reason, fate } => deleted(rules, key, *reason, fate),
        InLog::Unknown => unknown(rules, key),
        InLog::Selected | InLog::Queued(_) | InLog::Disputed => Keep(Why::Disputed),
    }
}

/// For a recorded key. It ages by its event: a year-old image that is replaced today gets the whole
/// window.
pub(super) fn still_kept(rules: &Rules, key: &Evidence, since: Time, origin: Origin) -> Option<Why> {
    let end = rules.retention.end(since);
    let is_first_hand = matches!(origin, Origin::Uploaded | Origin::Imported);
    if rules.now < end {
        Some(Why::Window { until: Some(end), is_recorded: true })
    } else if rules.has_left(&key.name) && key.store != InStore::Absent {
        Some(Why::Held(Hold::FormerPrefix))
    } else if let Some(above) = rules.neighbours.above.as_ref().filter(|_| origin != Origin::Uploaded) {
        Some(Why::Held(Hold::DatabaseAbove(above.clone())))
    } else if is_first_hand || rules.sharing.vouches_for(since, rules.retention) {
        None
    } else {
        Some(awaits_import(rules, end))
    }
}

pub(super) fn awaits_import(rules: &Rules, from: Time) -> Why {
    if rules.now - from < IMPORT_OVERDUE_AFTER {
        Why::AwaitsImport { from }
    } else {
        Why::Held(Hold::ImportOverdue)
    }
}

/// A name that is back was put there by someone, unless a late write of blobtend's own explains it.
fn deleted(rules: &Rules, key: &Evidence, reason: Reason, fate: &Fate) -> Ruling {
    let (is_reusable, was_removed) = (rules.is_reusable(&key.name), *fate != Fate::Stayed);
    match reason {
        _ if rules.has_left(&key.name) => Keep(Why::Held(Hold::FormerPrefix)),
        _ if let Fate::Spared { at, is_erased, .. } = *fate
            && fate.is_still(&key.store) =>
        {
            spared(rules, reason, at, is_erased)
        }
        _ if !was_removed && rules.is_open_to_others(&key.name) => Keep(Why::Held(Hold::Rewritten)),
        // Like any file that the log never knew, it may be built on one that is in use.
        Reason::Unrecorded if !was_removed && is_reusable => in_backlog(rules, Grounds::Reappeared, None),
        _ if !was_removed => Go(Grounds::Reappeared),
        Reason::Erased | Reason::NeverSelected | Reason::Staged if !is_reusable => Go(Grounds::Reappeared),
        Reason::Unrecorded if !is_reusable && rules.is_exclusive() => {
            in_backlog(rules, Grounds::Reappeared, None)
        }
        _ => Keep(Why::Held(Hold::Returned)),
    }
}

/// With its protection lifted, it is an unknown file that was last needed when it was spared.
fn spared(rules: &Rules, reason: Reason, at: Time, is_erased: bool) -> Ruling {
    if is_erased && (reason != Reason::Unrecorded || rules.is_exclusive()) {
        Go(Grounds::Erased)
    } else if rules.retention.has_passed(at, rules.now) {
        in_backlog(rules, Grounds::Reappeared, Some(at))
    } else {
        Keep(Why::Window { until: Some(rules.retention.end(at)), is_recorded: true })
    }
}

fn unknown(rules: &Rules, key: &Evidence) -> Ruling {
    let is_staged = matches!(rules.prefix.shape_of(&key.name), Shape::Staged(_));
    let window = if is_staged { Retention::STAGING } else { rules.retention };
    match key.modified() {
        _ if rules.owner_named_by(&key.name).is_none() => Keep(Why::Foreign(Foreign::AnotherShape)),
        // What stands in for a character that XML or UTF-8 cannot carry.
        _ if key.name.contains(char::REPLACEMENT_CHARACTER) => Keep(Why::Foreign(Foreign::Misspelt)),
        Some(modified) if window.has_passed(modified, rules.now) && is_staged => {
            Go(Grounds::Staged { modified })
        }
        Some(modified) if window.has_passed(modified, rules.now) => {
            in_backlog(rules, Grounds::Unrecorded { modified }, Some(modified))
        }
        modified => {
            Keep(Why::Window { until: modified.map(|modified| window.end(modified)), is_recorded: false })
        }
    }
}

/// For an old file that the log cannot account for.
fn in_backlog(rules: &Rules, grounds: Grounds, unused_since: Option<Time>) -> Ruling {
    let Some(Backlog { unknown, listed, allowed, has_linked_keys }) = rules.backlog else {
        return Keep(Why::Undecided);
    };
    let is_newer = unused_since.is_some_and(|since| !rules.sharing.vouches_for(since, rules.retention));
    let is_implausible = unknown > ALWAYS_PLAUSIBLE && unknown * 100 > listed * PLAUSIBLE_PERCENT;
    Keep(Why::Held(match &rules.neighbours.above {
        Some(above) => Hold::DatabaseAbove(above.clone()),
        None if has_linked_keys => Hold::MaybeLinked,
        None if is_newer => Hold::NewerThanEvidence,
        None if allowed.is_some_and(|allowed| unknown <= allowed) => return Go(grounds),
        None if !rules.is_exclusive() => Hold::NotExclusive { unknown },
        None if is_implausible => Hold::TooMany { unknown },
        None => return Go(grounds),
    }))
}
