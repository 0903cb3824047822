//! The one answer to "may this key go?". Pure: no I/O and no clock.
//!
//! Planning, the last look before a removal, `explain` and receipts all ask [`judge`]. It keeps three
//! rules:
//!
//! 1. **Evidence.** blobtend knows first-hand only what its commands did. Any other file is unused only
//!    on evidence that is whole, and that was gathered after the file's window had passed (`cleanup`).
//! 2. **One place, one database.** Nothing goes from a folder that another database has marked (here).
//! 3. **An erase takes only what is surely the owner's** (`erase`).
//!
//! The aggregate then checks the key's own events again, and trusts nothing that was said here.

mod cleanup;
mod derived;
mod erase;
mod evidence;
mod legacy;
mod patterns;
mod rules;
mod ruling;
#[cfg(test)]
mod tests;

use blobtend_domain::{Grounds, Shape};

pub use derived::may_heal;
pub(crate) use derived::{Matcher, is_built_on};
pub(crate) use evidence::{Evidence, Fate, InLog, InStore, Origin, Queued};
pub use patterns::{KeyPattern, KeyPatterns};
pub(crate) use rules::{Backlog, Neighbours, Rules, Task};
pub(crate) use ruling::{Foreign, Hold, Ruling, Why, when};

pub(crate) fn judge(rules: &Rules, key: &Evidence) -> Ruling {
    if let Some(why) = untouchable(rules, key).or_else(|| referenced(key)) {
        return Ruling::Keep(why);
    }
    match (&key.log, &rules.task) {
        (InLog::Queued(entry), _) => queued(rules, key, entry),
        (_, Task::Cleanup) => cleanup::judge(rules, key),
        (_, Task::Erase { owner, written_by }) => erase::judge(rules, key, owner, *written_by),
        (_, Task::Retire { even_if_overwritten, template_since }) => {
            legacy::judge(rules, key, *even_if_overwritten, *template_since)
        }
    }
}

/// What is no file, or not this database's to judge.
fn untouchable(rules: &Rules, key: &Evidence) -> Option<Why> {
    let shape = rules.prefix.shape_of(&key.name);
    Some(if shape == Shape::Bookkeeping {
        Why::Bookkeeping
    } else if shape == Shape::Trash {
        Why::Trash
    } else if key.store == InStore::Link {
        Why::Foreign(Foreign::Link)
    } else if key.name.ends_with('/') {
        Why::Foreign(Foreign::FolderMarker)
    } else {
        let folder = rules.neighbours.holding(&key.name).filter(|_| key.log != InLog::Selected)?;
        Why::Foreign(Foreign::AnotherDatabase(folder.clone()))
    })
}

/// A file is kept while anything references it.
fn referenced(key: &Evidence) -> Option<Why> {
    match (&key.log, &key.built_on) {
        (InLog::Selected, _) => Some(Why::Selected),
        (InLog::Disputed, _) => Some(Why::Disputed),
        _ if key.is_protected => Some(Why::Foreign(Foreign::Protected)),
        (_, Some(original)) => Some(Why::Derived(original.clone())),
        (_, None) => None,
    }
}

/// A key that is deleted goes, unless what lies under its name now is not the file that was meant.
fn queued(rules: &Rules, key: &Evidence, entry: &Queued) -> Ruling {
    let is_another_file = |modified, etag: Option<&String>| {
        modified > entry.judged_at.map(|at| rules.by_the_earlier_clock(at))
            || etag.zip(entry.etag.as_ref()).is_some_and(|(now, then)| now != then)
    };
    Ruling::Keep(match &key.store {
        _ if entry.awaits_hook => Why::AwaitsHook,
        InStore::Absent => return Ruling::Go(Grounds::Queued),
        _ if rules.has_left(&key.name) => Why::Held(Hold::FormerPrefix),
        _ if let Some(above) = rules.neighbours.above.as_ref().filter(|_| rules.is_reusable(&key.name)) => {
            Why::Held(Hold::DatabaseAbove(above.clone()))
        }
        InStore::File { modified, etag, .. }
            if rules.is_open_to_others(&key.name) && is_another_file(*modified, etag.as_ref()) =>
        {
            Why::Held(Hold::Rewritten)
        }
        _ => return Ruling::Go(Grounds::Queued),
    })
}
