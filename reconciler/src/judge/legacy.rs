//! For an object that fits the legacy template: has a pointer moved away from that very object?

use blobtend_domain::{Grounds, Retirement};

use super::cleanup::{awaits_import, still_kept};
use super::evidence::{Evidence, Fate, InLog};
use super::rules::Rules;
use super::ruling::Ruling::{Go, Keep};
use super::ruling::{Foreign, Hold, Ruling, Why};

pub(super) fn judge(rules: &Rules, key: &Evidence, even_if_overwritten: bool, template_since: u64) -> Ruling {
    if let InLog::Unselected { since, origin, .. } = key.log
        && let Some(why) = still_kept(rules, key, since, origin)
    {
        return Keep(why);
    }
    Keep(match (key.retirement, key.modified()) {
        (Some(Retirement::Serving), _) => Why::Selected,
        (Some(Retirement::Kept) | None, _) => Why::Foreign(Foreign::AnotherOwner),
        (Some(Retirement::Unrelated), _) => Why::Foreign(Foreign::UnrelatedLegacy),
        _ if let InLog::Deleted { fate, .. } = &key.log
            && *fate != Fate::Stayed
            && !fate.is_still(&key.store) =>
        {
            Why::Held(Hold::Returned)
        }
        (Some(Retirement::Waiting), _) | (_, None) => Why::Retiring,
        _ if let Some(moved) =
            key.left_by_import.filter(|at| !rules.sharing.vouches_for(*at, rules.retention)) =>
        {
            awaits_import(rules, rules.retention.end(moved))
        }
        (Some(Retirement::Overwritten), _) if !even_if_overwritten => Why::Held(Hold::OverwrittenLegacy),
        (Some(Retirement::Overwritten | Retirement::Due), Some(modified)) => {
            return Go(Grounds::Retired { modified, even_if_overwritten, template_since });
        }
    })
}
