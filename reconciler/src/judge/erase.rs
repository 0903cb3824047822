//! Rule 3, for a file that may be an erased owner's and that the erase's own commit did not delete.

use blobtend_domain::{Grounds, OwnerId, Reason, Retirement, Shape, Time};

use super::evidence::{Evidence, Fate, InLog};
use super::rules::Rules;
use super::ruling::Ruling::{Go, Keep};
use super::ruling::{Foreign, Hold, Ruling, Why};

pub(super) fn judge(rules: &Rules, key: &Evidence, owner: &OwnerId, written_by: Option<Time>) -> Ruling {
    let is_newer = written_by.is_some_and(|limit| key.modified().is_none_or(|written| written > limit));
    let is_anothers = key.owner.as_ref().is_some_and(|logged| logged != owner);
    let is_named_for_them = rules.owner_named_by(&key.name).as_ref() == Some(owner);
    match (&key.log, key.retirement, rules.prefix.shape_of(&key.name)) {
        _ if is_newer => Keep(Why::Window { until: None, is_recorded: false }),
        (InLog::Unselected { .. }, ..) => Keep(Why::Foreign(Foreign::AnotherOwner)),
        _ if is_anothers => Keep(Why::Foreign(Foreign::NotSurelyTheirs)),
        (_, Some(Retirement::Unrelated), _) => Keep(Why::Foreign(Foreign::UnrelatedLegacy)),
        (_, Some(_), _) => Go(Grounds::Erased),
        // Only blobtend writes these.
        (.., Shape::Staged(_)) if is_named_for_them => Go(Grounds::Erased),
        (InLog::Deleted { reason, .. }, _, Shape::Upload(_)) if *reason != Reason::Unrecorded => {
            Go(Grounds::Erased)
        }
        (InLog::Deleted { reason, fate }, ..) if fate.is_still(&key.store) => match reason {
            Reason::Unrecorded if !rules.is_exclusive() => Keep(Why::Foreign(Foreign::NotSurelyTheirs)),
            _ => Go(Grounds::Erased),
        },
        (InLog::Deleted { fate: Fate::Stayed, .. }, _, Shape::Foreign) => Keep(Why::Held(Hold::Rewritten)),
        (InLog::Deleted { .. }, _, Shape::Foreign) => Keep(Why::Held(Hold::Returned)),
        // Where another program writes, `2027` in a name may be a year and not this owner.
        _ if is_named_for_them && rules.is_exclusive() => Go(Grounds::NamedForErased),
        _ => Keep(Why::Foreign(Foreign::NotSurelyTheirs)),
    }
}
