use blobtend_domain::{Grounds, Reason, Retirement, Sharing, Time};
use chrono::TimeDelta;

use super::Ruling::{Go, Keep};
use super::*;

const OWN: &str = "avatars/42/0123456789abcdef0123456789abcdef.jpg";
const THEIRS: &str = "avatars/42/me.jpg";

fn day(number: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::days(number)
}

fn exclusive() -> Rules {
    Rules {
        now: day(100),
        sharing: Sharing::Exclusive,
        backlog: Some(Backlog::default()),
        ..Rules::default()
    }
}

fn shared(known_on: i64) -> Rules {
    Rules { sharing: Sharing::Shared { known_as_of: Some(day(known_on)) }, ..exclusive() }
}

fn erasing(rules: Rules) -> Rules {
    Rules { task: Task::Erase { owner: "42".parse().unwrap(), written_by: None }, ..rules }
}

fn file(name: &str, written_on: i64, log: InLog) -> Evidence {
    let store = InStore::File { size: 5, modified: Some(day(written_on)), etag: Some("e".into()) };
    Evidence { log, ..Evidence::new(name.into(), store) }
}

fn unselected(on: i64, origin: Origin) -> InLog {
    InLog::Unselected { since: day(on), size: 5, etag: Some("e".into()), origin }
}

fn removed(reason: Reason) -> InLog {
    InLog::Deleted { reason, fate: Fate::Removed }
}

fn held(hold: Hold) -> Ruling {
    Keep(Why::Held(hold))
}

#[test]
fn nothing_that_is_referenced_or_anothers_goes_under_any_task() {
    let retire = Task::Retire { even_if_overwritten: true, template_since: 0 };
    for rules in [exclusive(), erasing(exclusive()), Rules { task: retire, ..exclusive() }] {
        let below = Neighbours { above: None, below: ["avatars/42".parse().unwrap()].into() };
        let queued = InLog::Queued(Queued { judged_at: Some(day(50)), ..Queued::default() });
        for log in [InLog::Unknown, removed(Reason::Erased), queued] {
            let retirement = matches!(rules.task, Task::Retire { .. }).then_some(Retirement::Due);
            let key = Evidence { retirement, ..file(OWN, 0, log) };
            let is_returned_legacy = retirement.is_some() && matches!(key.log, InLog::Deleted { .. });
            assert_eq!(matches!(judge(&rules, &key), Go(_)), !is_returned_legacy, "{key:?}");
            for kept in [
                Evidence { log: InLog::Selected, ..key.clone() },
                Evidence { log: InLog::Disputed, ..key.clone() },
                Evidence { is_protected: true, ..key.clone() },
                Evidence { built_on: THEIRS.parse().ok(), ..key.clone() },
                Evidence { store: InStore::Link, ..key.clone() },
            ] {
                assert!(matches!(judge(&rules, &kept), Keep(_)), "{kept:?}");
            }
            assert!(matches!(judge(&Rules { neighbours: below.clone(), ..rules.clone() }, &key), Keep(_)));
        }
    }
}

#[test]
fn a_known_key_ages_by_its_event_and_not_by_its_file() {
    let since = |on| judge(&shared(0), &file(OWN, 0, unselected(on, Origin::Uploaded)));
    assert_eq!(since(94), Keep(Why::Window { until: Some(day(101)), is_recorded: true }));
    assert_eq!(since(93), Go(Grounds::Unselected));
}

#[test]
fn a_key_that_an_import_dropped_waits_for_an_import_a_window_later() {
    for origin in [Origin::DroppedByImport, Origin::NotAsked] {
        let key = file(THEIRS, 0, unselected(90, origin));
        assert_eq!(judge(&shared(96), &key), Keep(Why::AwaitsImport { from: day(97) }));
        assert_eq!(judge(&Rules { now: day(104), ..shared(96) }, &key), held(Hold::ImportOverdue));
        assert_eq!(judge(&shared(97), &key), Go(Grounds::Unselected));
        assert_eq!(judge(&exclusive(), &key), Go(Grounds::Unselected));
    }
    assert_eq!(
        judge(&shared(0), &file(THEIRS, 0, unselected(90, Origin::Imported))),
        Go(Grounds::Unselected)
    );
}

#[test]
fn an_unknown_key_ages_by_its_date_and_is_kept_without_one() {
    assert_eq!(
        judge(&exclusive(), &file(OWN, 93, InLog::Unknown)),
        Go(Grounds::Unrecorded { modified: day(93) })
    );
    let young = Why::Window { until: Some(day(101)), is_recorded: false };
    assert_eq!(judge(&exclusive(), &file(OWN, 94, InLog::Unknown)), Keep(young));
    let undated = Evidence::new(OWN.into(), InStore::File { size: 5, modified: None, etag: None });
    assert_eq!(judge(&exclusive(), &undated), Keep(Why::Window { until: None, is_recorded: false }));
    assert_eq!(
        judge(&Rules { backlog: None, ..exclusive() }, &file(OWN, 0, InLog::Unknown)),
        Keep(Why::Undecided)
    );
}

fn in_backlog(rules: Rules, (unknown, listed): (u64, u64), allowed: Option<u64>) -> Option<Hold> {
    let backlog = Some(Backlog { unknown, listed, allowed, has_linked_keys: false });
    match judge(&Rules { backlog, ..rules }, &file(OWN, 50, InLog::Unknown)) {
        Keep(Why::Held(hold)) => Some(hold),
        Go(_) => None,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_exclusive_claim_holds_more_than_both_ten_and_one_percent() {
    assert_eq!(in_backlog(exclusive(), (10, 10), None), None);
    assert_eq!(in_backlog(exclusive(), (11, 1_100), None), None);
    assert_eq!(in_backlog(exclusive(), (11, 1_099), None), Some(Hold::TooMany { unknown: 11 }));
}

#[test]
fn the_flag_lets_through_at_most_its_number_and_nothing_newer_than_the_evidence() {
    assert_eq!(in_backlog(exclusive(), (11, 11), Some(11)), None);
    assert_eq!(in_backlog(exclusive(), (11, 11), Some(10)), Some(Hold::TooMany { unknown: 11 }));
    assert_eq!(in_backlog(shared(57), (1, 1_000), Some(1)), None);
    assert_eq!(in_backlog(shared(57), (1, 1_000), None), Some(Hold::NotExclusive { unknown: 1 }));
    assert_eq!(in_backlog(shared(56), (1, 1_000), Some(9)), Some(Hold::NewerThanEvidence));
}

#[test]
fn a_name_that_is_back_goes_only_if_a_late_write_of_blobtends_explains_it() {
    let back = |rules: Rules, name, reason| judge(&rules, &file(name, 0, removed(reason)));
    for reason in [Reason::Erased, Reason::NeverSelected, Reason::Unrecorded] {
        assert_eq!(back(exclusive(), OWN, reason), Go(Grounds::Reappeared));
        assert_eq!(back(exclusive(), THEIRS, reason), held(Hold::Returned));
    }
    assert_eq!(back(exclusive(), OWN, Reason::Superseded), held(Hold::Returned));
    assert_eq!(back(shared(100), OWN, Reason::Unrecorded), held(Hold::Returned));
}

#[test]
fn a_queued_name_stays_if_another_file_has_it_now() {
    let entry = |etag: &str| {
        InLog::Queued(Queued { judged_at: Some(day(50)), etag: Some(etag.into()), awaits_hook: false })
    };
    assert_eq!(judge(&shared(0), &file(THEIRS, 50, entry("e"))), Go(Grounds::Queued));
    assert_eq!(judge(&shared(0), &file(THEIRS, 51, entry("e"))), held(Hold::Rewritten));
    assert_eq!(judge(&shared(0), &file(THEIRS, 50, entry("other"))), held(Hold::Rewritten));
    assert_eq!(judge(&exclusive(), &file(THEIRS, 51, entry("other"))), Go(Grounds::Queued));
}

#[test]
fn an_erase_takes_an_unknown_file_only_where_nothing_else_writes() {
    let key = file(OWN, 99, InLog::Unknown);
    assert_eq!(judge(&erasing(exclusive()), &key), Go(Grounds::NamedForErased));
    assert_eq!(judge(&erasing(shared(100)), &key), Keep(Why::Foreign(Foreign::NotSurelyTheirs)));
    let staged = file("avatars/.staging/42/0123456789abcdef0123456789abcdef", 99, InLog::Unknown);
    assert_eq!(judge(&erasing(shared(100)), &staged), Go(Grounds::Erased));
}

#[test]
fn below_another_database_only_its_own_uploads_go() {
    let above = "/".parse().ok();
    let rules = Rules { neighbours: Neighbours { above, ..Neighbours::default() }, ..shared(100) };
    assert_eq!(judge(&rules, &file(OWN, 0, unselected(0, Origin::Uploaded))), Go(Grounds::Unselected));
    for log in [unselected(0, Origin::Imported), InLog::Unknown] {
        assert!(matches!(judge(&rules, &file(OWN, 0, log)), Keep(Why::Held(Hold::DatabaseAbove(_)))));
    }
}
