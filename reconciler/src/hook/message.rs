//! Which events make a message, and what it says.

use blobtend_domain::{Cause, Event, OwnerId, Reason, Revision};
use blobtend_projections::{Recorded, rfc3339};
use serde_json::json;

/// Follows from the log alone, so every attempt by any process sends the same.
#[derive(Debug)]
pub(super) struct Message {
    pub owner: OwnerId,
    /// The position before its first event.
    pub after: u64,
    /// That of its last.
    pub position: u64,
    pub id: String,
    pub body: String,
}

/// The messages in a page of the log or of an owner's history, and the last event that they cover.
pub(super) fn messages(page: &[Recorded]) -> (Vec<Message>, Option<&Recorded>) {
    // A replacement is two events, which a page may have parted.
    let page = page.split_last().filter(|(last, _)| is_replaced(last)).map_or(page, |(_, rest)| rest);
    let earlier = [None].into_iter().chain(page.iter().map(Some));
    let message =
        |(recorded, before): (_, Option<&Recorded>)| message(recorded, before.filter(|it| is_replaced(it)));
    (page.iter().zip(earlier).filter_map(message).collect(), page.last())
}

fn is_replaced(recorded: &Recorded) -> bool {
    matches!(recorded.event, Event::Superseded { cause: Cause::Replaced, .. })
}

fn message(recorded: &Recorded, replaced: Option<&Recorded>) -> Option<Message> {
    let Recorded { owner, position, time, hash, event, .. } = recorded;
    let change = |slot, revision, key, previous_key| {
        json!({
            "owner": owner, "slot": slot, "revision": revision,
            "key": key, "previous_key": previous_key, "position": position,
        })
    };
    let (kind, data) = match event {
        // Revision 0 only writes down the legacy key that the slot already showed.
        Event::Selected { revision: Revision(0), .. } | Event::Uploaded { .. } | Event::Verified(_) => {
            return None;
        }
        Event::Selected { key, slot, revision, .. } => {
            ("avatar.selected", change(slot, revision, Some(key), replaced.map(|old| old.event.key())))
        }
        Event::Superseded { key, slot, revision, cause, .. } => {
            let kind = match cause {
                Cause::Replaced => return None,
                Cause::Cleared | Cause::Withdrawn | Cause::Reverted => "avatar.cleared",
                Cause::Erased => "avatar.erased",
            };
            (kind, change(slot, revision, None, Some(key)))
        }
        Event::Deleted { key, reason: Reason::Erased, .. } => {
            ("key.erased", json!({ "owner": owner, "key": key, "position": position }))
        }
        Event::Deleted { .. } => return None,
    };
    Some(Message {
        owner: owner.clone(),
        after: replaced.unwrap_or(recorded).position.saturating_sub(1),
        position: *position,
        // Not the position, which a database restored from a backup gives out again.
        id: format!("msg_{hash}"),
        body: json!({ "type": kind, "timestamp": rfc3339(*time), "data": data }).to_string(),
    })
}
