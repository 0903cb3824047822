//! Step 3: one verdict for each key. Pure: no I/O and no clock.

use blobtend_domain::{Grounds, LegacyTemplate, OwnerId, Prefix, Retention, Shape, Standing, Time};
use blobtend_projections::Known;
use blobtend_storage::Listed;
use serde::{Deserialize, Serialize};

use crate::KeyPatterns;

#[derive(Debug, Clone, Default)]
pub(crate) struct Policy {
    pub prefix: Prefix,
    pub patterns: KeyPatterns,
    pub legacy: Option<LegacyTemplate>,
    pub retention: Retention,
    pub now: Time,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Verdict {
    Live,
    /// Kept until then; for good if it has no date.
    Retained {
        until: Option<Time>,
        is_recorded: bool,
    },
    Orphan(Grounds),
    Foreign(&'static str),
    /// A listing alone cannot tell.
    Doubtful(Doubt),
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

pub(crate) const A_LINK: Verdict = Verdict::Foreign("it is a link or a device, not a file");
pub(crate) const ANOTHER_SHAPE: Verdict =
    Verdict::Foreign("the log does not know it, and its name is not in blobtend's shape");

impl Verdict {
    /// Whether nothing points at the key, so that [`Policy::exemption`] has the last word.
    pub fn is_unused(&self) -> bool {
        matches!(*self, Self::Orphan(_) | Self::Retained { .. } | ANOTHER_SHAPE)
    }
}

impl Policy {
    /// For a key that the projection knows. `None` if there is nothing to say or do.
    pub fn known(&self, known: &Known<'_>, listed: Option<&Listed>) -> Option<Verdict> {
        Some(match (known.standing, listed) {
            (_, Some(listed)) if !listed.is_regular => A_LINK,
            (Standing::Selected, None) => Verdict::Doubtful(Doubt::Absent),
            (Standing::Selected, Some(listed)) if differs(listed, known) => Verdict::Doubtful(Doubt::Differs),
            (Standing::Selected, Some(_)) => Verdict::Live,
            // By event time: a year-old image that is replaced today gets the whole window.
            (Standing::Unselected { since }, _) if self.retention.has_passed(since, self.now) => {
                let is_new = |listed: &Listed| differs(listed, known) || listed.modified > Some(since);
                let is_rewritten = listed.is_some_and(is_new) && self.is_reusable(known.key);
                Verdict::Orphan(if is_rewritten { Grounds::Rewritten } else { Grounds::Unselected })
            }
            (Standing::Unselected { since }, Some(_)) => {
                Verdict::Retained { until: Some(self.retention.end(since)), is_recorded: true }
            }
            (Standing::Unselected { .. } | Standing::Deleted, _) => return None,
        })
    }

    /// For a listed key that the log knows and the projection does not. A deleted one comes with the
    /// start of the run that deleted it.
    pub fn unprojected(&self, listed: &Listed, condemned_at: Option<Time>) -> Verdict {
        match condemned_at {
            _ if !listed.is_regular => A_LINK,
            // A listing's dates may be cut to the second.
            Some(at)
                if self.is_reusable(&listed.name)
                    && listed.modified.is_none_or(|modified| modified.timestamp() >= at.timestamp()) =>
            {
                Verdict::Orphan(Grounds::Rewritten)
            }
            Some(_) => Verdict::Orphan(Grounds::Reappeared),
            None => Verdict::Doubtful(Doubt::Disputed),
        }
    }

    /// Whether an application might write this name again, as it would `avatars/42.jpg`.
    pub fn is_reusable(&self, name: &str) -> bool {
        self.prefix.shape_of(name) == Shape::Foreign
    }

    pub fn is_legacy(&self, name: &str) -> bool {
        self.legacy.as_ref().is_some_and(|template| template.owner_of(name).is_some())
    }

    /// The last word on a key that nothing points at: some are not cleanup's to take.
    pub fn exemption(&self, name: &str, is_protected: bool) -> Option<Verdict> {
        if is_protected {
            Some(Verdict::Foreign(
                "it is protected: an import found it shared, or named by a row that it refused",
            ))
        } else {
            self.is_legacy(name)
                .then_some(Verdict::Foreign("it is a legacy key, which only `legacy retire` deletes"))
        }
    }

    /// For a listed name that the log does not know, with the owner that its shape gives it.
    /// `None` for marks and seals.
    pub fn unknown(&self, listed: &Listed) -> Option<(Option<OwnerId>, Verdict)> {
        let by_age = |window: Retention, grounds: fn(Time) -> Grounds| match listed.modified {
            Some(modified) if window.has_passed(modified, self.now) => Verdict::Orphan(grounds(modified)),
            modified => {
                Verdict::Retained { until: modified.map(|modified| window.end(modified)), is_recorded: false }
            }
        };
        let unrecorded = || by_age(self.retention, |modified| Grounds::Unrecorded { modified });
        Some(match self.prefix.shape_of(&listed.name) {
            Shape::Bookkeeping => return None,
            _ if !listed.is_regular => (None, A_LINK),
            Shape::Foreign if listed.name.ends_with('/') => (None, Verdict::Foreign("it is a folder marker")),
            Shape::Foreign => match self.patterns.owner_of(&listed.name) {
                Some(owner) => (Some(owner), unrecorded()),
                None => (None, ANOTHER_SHAPE),
            },
            Shape::Upload(owner) => (Some(owner), unrecorded()),
            Shape::Staged(owner) => {
                (Some(owner), by_age(Retention::STAGING, |modified| Grounds::Staged { modified }))
            }
        })
    }
}

fn differs(listed: &Listed, known: &Known<'_>) -> bool {
    listed.size != known.size || listed.etag.is_some() && listed.etag.as_deref() != known.etag
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    const KEY: &str = "avatars/42/0123456789abcdef0123456789abcdef.jpg";

    fn day(number: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::days(number)
    }

    fn policy() -> Policy {
        Policy { now: day(100), ..Policy::default() }
    }

    fn listed() -> Listed {
        Listed { name: KEY.into(), size: 5, modified: Some(day(0)), etag: Some("e".into()), is_regular: true }
    }

    fn known(standing: Standing, listed: Option<Listed>) -> Option<Verdict> {
        policy().known(&Known { key: KEY, owner: "42", size: 5, etag: Some("e"), standing }, listed.as_ref())
    }

    fn unknown(listed: Listed) -> Option<Verdict> {
        policy().unknown(&listed).map(|(_, verdict)| verdict)
    }

    #[test]
    fn a_selected_key_is_live_or_in_doubt_and_never_an_orphan() {
        let selected = |listed| known(Standing::Selected, listed).unwrap();
        assert_eq!(selected(Some(listed())), Verdict::Live);
        assert_eq!(selected(Some(Listed { etag: None, ..listed() })), Verdict::Live);
        assert_eq!(selected(None), Verdict::Doubtful(Doubt::Absent));
        assert_eq!(selected(Some(Listed { size: 6, ..listed() })), Verdict::Doubtful(Doubt::Differs));
        assert_eq!(
            selected(Some(Listed { etag: Some("f".into()), ..listed() })),
            Verdict::Doubtful(Doubt::Differs)
        );
    }

    #[test]
    fn a_known_key_ages_by_its_event_and_not_by_its_file() {
        let since = |number| Standing::Unselected { since: day(number) };
        assert_eq!(
            known(since(94), Some(listed())),
            Some(Verdict::Retained { until: Some(day(101)), is_recorded: true })
        );
        assert_eq!(known(since(93), Some(listed())), Some(Verdict::Orphan(Grounds::Unselected)));
        assert_eq!(known(since(93), None), Some(Verdict::Orphan(Grounds::Unselected)));
        assert_eq!(known(since(94), None), None);
    }

    #[test]
    fn an_unknown_key_ages_by_its_date_and_is_kept_without_one() {
        let dated = |modified| unknown(Listed { modified, ..listed() }).unwrap();
        assert_eq!(dated(Some(day(93))), Verdict::Orphan(Grounds::Unrecorded { modified: day(93) }));
        assert_eq!(dated(Some(day(94))), Verdict::Retained { until: Some(day(101)), is_recorded: false });
        assert_eq!(dated(None), Verdict::Retained { until: None, is_recorded: false });
    }

    #[test]
    fn a_link_is_foreign_whatever_its_name_or_record() {
        let link = Listed { is_regular: false, ..listed() };
        assert_eq!(known(Standing::Unselected { since: day(0) }, Some(link.clone())), Some(A_LINK));
        assert_eq!(policy().unprojected(&link, Some(day(0))), A_LINK);
        assert_eq!(unknown(link), Some(A_LINK));
    }

    #[test]
    fn marks_and_seals_get_no_verdict() {
        assert_eq!(unknown(Listed { name: "avatars/.blobtend/marks/a".into(), ..listed() }), None);
    }
}
