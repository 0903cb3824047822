//! Given these commands, when this one comes, then these events follow.
#![cfg(test)]

use std::collections::BTreeMap;

use blobtend_domain::*;
use chrono::TimeDelta;
use cqrs_es::test::TestFramework;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// An owner's story so far.
#[derive(Default, Clone)]
struct Given {
    events: Vec<Event>,
    facts: Facts,
}

fn given(commands: impl IntoIterator<Item = Command>) -> Given {
    commands.into_iter().fold(Given::default(), Given::and)
}

impl Given {
    fn and(mut self, command: Command) -> Self {
        self.events.extend(self.when(command).events);
        self
    }

    fn days_later(mut self, days: i64) -> Self {
        self.facts.now += TimeDelta::days(days);
        self
    }

    fn taken(mut self, name: &str) -> Self {
        self.facts.taken.insert(key(name));
        self
    }

    fn dead(mut self, name: &str, is_free: bool) -> Self {
        self.facts.dead.insert(key(name), Dead { position: 1, is_free });
        self
    }

    fn avatar(&self) -> Avatar {
        self.events.iter().cloned().collect()
    }

    fn when(&self, command: Command) -> Decision {
        self.avatar().decide(command, &self.facts)
    }
}

trait Then {
    fn then(&self, events: &[&str]);
    fn then_refuses(&self, refusal: Refusal, events: &[&str]);
}

impl Then for Decision {
    #[track_caller]
    fn then(&self, events: &[&str]) {
        assert_eq!(self.refusal, None);
        assert_eq!(self.events.iter().map(brief).collect::<Vec<_>>(), events);
    }

    #[track_caller]
    fn then_refuses(&self, refusal: Refusal, events: &[&str]) {
        assert_eq!(self.refusal, Some(refusal));
        assert_eq!(self.events.iter().map(brief).collect::<Vec<_>>(), events);
    }
}

fn brief(event: &Event) -> String {
    let detail = match event {
        Event::Selected { revision, .. } => format!(" r{revision}"),
        Event::Superseded { revision, cause, .. } => format!(" r{revision} {cause:?}"),
        Event::Deleted { reason, .. } => format!(" {reason:?}"),
        _ => String::new(),
    };
    format!("{} {}{detail}", event.name(), event.key())
}

fn key(name: &str) -> ObjectKey {
    name.parse().unwrap()
}

fn at(revision: u64) -> Expected {
    Expected::Revision(Revision(revision))
}

fn banner() -> Slot {
    "banner".parse().unwrap()
}

fn conflict(expected: u64, current: u64) -> Refusal {
    Refusal::Conflict { slot: Slot::default(), expected: Revision(expected), current: Revision(current) }
}

fn read(name: &str, bytes: &str) -> Verification {
    let content =
        Content { content_type: "image/png".into(), width: 1, height: 1, sha256: Digest::of(bytes) };
    Verification { content: Some(content), ..seen(name) }
}

fn seen(name: &str) -> Verification {
    Verification { key: key(name), size: 10, etag: Some("one".into()), check: Check::Head, content: None }
}

fn upload_to(slot: Slot, name: &str, expected: Expected) -> Command {
    Command::Upload { object: read(name, "image"), slot, expected, erasures: 0 }
}

fn upload(name: &str, expected: Expected) -> Command {
    upload_to(Slot::default(), name, expected)
}

fn select(object: Verification, expected: Expected) -> Command {
    Command::Select { object, slot: Slot::default(), expected }
}

fn clear(expected: Expected) -> Command {
    Command::Clear { slot: Slot::default(), expected, legacy: None }
}

fn delete(names: &[&str], grounds: Grounds) -> Command {
    delete_under(Sharing::Exclusive, names, grounds)
}

fn delete_under(sharing: Sharing, names: &[&str], grounds: Grounds) -> Command {
    let nominee = |name: &&str| Nominee { key: key(name), size: 10, grounds, seen: true, etag: None };
    let nominees = names.iter().map(nominee).collect();
    Command::Delete { nominees, retention: Retention::default(), sharing, run: 1, judged_at: day(0) }
}

fn day(number: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::days(number)
}

fn known_on(number: i64) -> Sharing {
    Sharing::Shared { known_as_of: Some(day(number)) }
}

fn a_then_b() -> Given {
    given([upload("a", at(0)), upload("b", at(1))])
}

const ERASE: Command = Command::Erase { run: None, legacy: None };
const UNRECORDED: Grounds = Grounds::Unrecorded { modified: Time::UNIX_EPOCH };

fn record(name: &str) -> Command {
    Command::Record { key: key(name), size: 10, erasures: 0 }
}

fn discard(name: &str) -> Command {
    Command::Discard { key: key(name), retention: Retention::default() }
}

#[test]
fn a_recorded_key_can_be_selected_only_once_it_is_verified() {
    given([]).when(record("a")).then(&["Uploaded a"]);
    let recorded = given([record("a")]);
    recorded.when(select(seen("a"), at(0))).then_refuses(Refusal::Unverified(key("a")), &[]);
    let verified = recorded.and(Command::Verify { object: read("a", "image") });
    verified.when(select(seen("a"), at(0))).then(&["Verified a", "Selected a r1"]);
}

#[test]
fn recording_meets_the_same_fences_as_an_upload() {
    a_then_b().when(record("a")).then_refuses(Refusal::AlreadyRecorded(key("a")), &[]);
    given([]).taken("a").when(record("a")).then_refuses(Refusal::AlreadyRecorded(key("a")), &[]);
    given([record("a"), discard("a")]).when(record("a")).then_refuses(Refusal::Deleted(key("a")), &[]);

    let mut erased = given([]);
    erased.facts.erasures = 1;
    erased.when(record("a")).then_refuses(Refusal::Erased, &["Uploaded a", "Deleted a Erased"]);
    erased.facts.protected.insert(key("a"));
    erased.when(record("a")).then_refuses(Refusal::Erased, &["Uploaded a"]);
}

#[test]
fn a_key_that_was_never_selected_is_discarded_at_once_and_only_once() {
    given([record("a")]).when(discard("a")).then(&["Deleted a NeverSelected"]);
    given([record("a"), discard("a")]).when(discard("a")).then(&[]);
}

#[test]
fn a_superseded_key_is_discarded_only_after_the_window() {
    let retained = Refusal::Retained { key: key("a"), until: Time::UNIX_EPOCH + TimeDelta::days(7) };
    a_then_b().days_later(6).when(discard("a")).then_refuses(retained, &[]);
    a_then_b().days_later(7).when(discard("a")).then(&["Deleted a Superseded"]);
}

#[test]
fn a_selected_protected_or_unknown_key_is_never_discarded() {
    let mut later = a_then_b().days_later(99);
    later.facts.protected.insert(key("a"));
    later.when(discard("a")).then_refuses(Refusal::Protected(key("a")), &[]);
    later.when(discard("b")).then_refuses(Refusal::InUse(key("b")), &[]);
    later.when(discard("z")).then_refuses(Refusal::Unknown(key("z")), &[]);
}

#[test]
fn a_first_upload_is_selected() {
    given([]).when(upload("a", at(0))).then(&["Uploaded a", "Verified a", "Selected a r1"]);
}

#[test]
fn a_second_upload_supersedes_the_first() {
    let events = ["Uploaded b", "Verified b", "Superseded a r2 Replaced", "Selected b r2"];
    given([upload("a", at(0))]).when(upload("b", at(1))).then(&events);
    given([upload("a", at(0))]).when(upload("b", Expected::Any)).then(&events);
}

#[test]
fn a_stale_upload_is_recorded_and_loses() {
    a_then_b().when(upload("c", at(1))).then_refuses(conflict(1, 2), &["Uploaded c", "Verified c"]);
}

#[test]
fn each_slot_has_its_own_revision() {
    a_then_b().when(upload_to(banner(), "c", at(0))).then(&["Uploaded c", "Verified c", "Selected c r1"]);
}

#[test]
fn a_key_is_recorded_once_for_one_owner() {
    let refusal = Refusal::AlreadyRecorded(key("a"));
    a_then_b().when(upload("a", at(2))).then_refuses(refusal.clone(), &[]);
    given([]).taken("a").when(upload("a", at(0))).then_refuses(refusal, &[]);
}

#[test]
fn a_deleted_key_is_never_accepted_again() {
    let fenced = given([]).days_later(7).and(delete(&["a"], UNRECORDED));
    for command in [upload("a", at(0)), select(seen("a"), at(0)), Command::Verify { object: seen("a") }] {
        fenced.when(command).then_refuses(Refusal::Deleted(key("a")), &[]);
    }
}

#[test]
fn a_superseded_key_can_be_selected_again() {
    a_then_b().days_later(99).when(select(seen("a"), at(2))).then(&[
        "Verified a",
        "Superseded b r3 Replaced",
        "Selected a r3",
    ]);
}

#[test]
fn selecting_the_current_key_changes_nothing() {
    a_then_b().when(select(seen("b"), at(2))).then(&[]);
}

#[test]
fn selecting_and_clearing_check_the_revision() {
    a_then_b().when(select(seen("a"), at(1))).then_refuses(conflict(1, 2), &[]);
    a_then_b().when(clear(at(3))).then_refuses(conflict(3, 2), &[]);
}

#[test]
fn only_the_owners_own_keys_can_be_selected() {
    a_then_b().when(select(seen("z"), at(2))).then_refuses(Refusal::Unknown(key("z")), &[]);
}

#[test]
fn a_key_serves_one_slot_only() {
    let elsewhere = Command::Select { object: seen("a"), slot: banner(), expected: at(0) };
    a_then_b().when(elsewhere).then_refuses(Refusal::OtherSlot { key: key("a"), slot: Slot::default() }, &[]);
}

#[test]
fn an_object_that_changed_cannot_be_selected() {
    let new_etag = |object| Verification { etag: Some("two".into()), ..object };
    for object in [Verification { size: 11, ..seen("a") }, read("a", "other"), new_etag(seen("a"))] {
        a_then_b().when(select(object, at(2))).then_refuses(Refusal::Changed(key("a")), &[]);
    }
    a_then_b().when(Command::Verify { object: new_etag(read("a", "image")) }).then(&["Verified a"]);
}

#[test]
fn a_check_that_reads_nothing_does_not_forget_the_hash() {
    let checked = a_then_b().and(Command::Verify { object: seen("a") });
    checked.when(select(read("a", "other"), at(2))).then_refuses(Refusal::Changed(key("a")), &[]);
}

#[test]
fn clearing_supersedes_once() {
    a_then_b().when(clear(at(2))).then(&["Superseded b r3 Cleared"]);
    a_then_b().and(clear(at(2))).when(clear(at(3))).then(&[]);
}

#[test]
fn erasing_clears_every_slot_and_deletes_every_key_at_once() {
    a_then_b().and(upload_to(banner(), "c", at(0))).when(ERASE).then(&[
        "Superseded c r2 Erased",
        "Superseded b r3 Erased",
        "Deleted a Erased",
        "Deleted b Erased",
        "Deleted c Erased",
    ]);
    a_then_b().and(ERASE).when(ERASE).then(&[]);
}

#[test]
fn a_revision_does_not_go_back_after_an_erase() {
    a_then_b().and(ERASE).when(upload("c", at(3))).then(&["Uploaded c", "Verified c", "Selected c r4"]);
}

#[test]
fn an_upload_that_began_before_an_erase_is_deleted_too() {
    let mut erased = given([]);
    erased.facts.erasures = 1;
    erased
        .when(upload("a", Expected::Any))
        .then_refuses(Refusal::Erased, &["Uploaded a", "Verified a", "Deleted a Erased"]);
}

#[test]
fn the_window_counts_from_when_a_key_was_superseded() {
    let replaced = given([upload("a", at(0))]).days_later(365).and(upload("b", at(1)));
    replaced.clone().days_later(6).when(delete(&["a"], Grounds::Unselected)).then(&[]);
    replaced.days_later(7).when(delete(&["a"], Grounds::Unselected)).then(&["Deleted a Superseded"]);
}

#[test]
fn a_loser_is_deleted_after_the_window() {
    let lost = a_then_b().and(upload("c", at(0)));
    lost.when(delete(&["c"], Grounds::Unselected)).then(&[]);
    lost.days_later(7).when(delete(&["c"], Grounds::Unselected)).then(&["Deleted c NeverSelected"]);
}

#[test]
fn a_selected_key_is_spared_on_any_grounds() {
    let staged = Grounds::Staged { modified: Time::UNIX_EPOCH };
    for grounds in [Grounds::Unselected, UNRECORDED, staged, Grounds::Erased, Grounds::Reappeared] {
        a_then_b().days_later(99).when(delete(&["b"], grounds)).then(&[]);
        given([]).taken("b").days_later(99).when(delete(&["b"], grounds)).then(&[]);
    }
}

#[test]
fn an_unrecorded_key_is_deleted_by_its_date() {
    given([]).days_later(6).when(delete(&["x"], UNRECORDED)).then(&[]);
    given([]).days_later(7).when(delete(&["x"], UNRECORDED)).then(&["Deleted x Unrecorded"]);
}

#[test]
fn a_staged_object_is_deleted_once_its_link_has_expired() {
    let staged = delete(&["x"], Grounds::Staged { modified: Time::UNIX_EPOCH });
    given([]).when(staged.clone()).then(&[]);
    given([]).days_later(1).when(staged).then(&["Deleted x Staged"]);
}

#[test]
fn grounds_that_do_not_fit_the_log_delete_nothing() {
    a_then_b().when(delete(&["a"], Grounds::Erased)).then(&[]);
    a_then_b().days_later(99).when(delete(&["a"], UNRECORDED)).then(&[]);
    a_then_b().days_later(99).when(delete(&["x"], Grounds::Unselected)).then(&[]);
    a_then_b().days_later(99).when(delete(&["x"], Grounds::Reappeared)).then(&[]);
}

#[test]
fn a_key_is_deleted_once_and_no_revision_moves() {
    let old = a_then_b().days_later(7);
    old.when(delete(&["a", "b", "a"], Grounds::Unselected)).then(&["Deleted a Superseded"]);
    let cleaned = old.and(delete(&["a"], Grounds::Unselected));
    cleaned.when(delete(&["a"], Grounds::Unselected)).then(&[]);
    assert_eq!(cleaned.avatar().slot(&Slot::default()).revision, Revision(2));
}

fn import(name: Option<&str>) -> ImportRow {
    ImportRow { slot: Slot::default(), image: name.map_or(RowImage::None, |name| RowImage::Seen(seen(name))) }
}

fn imports(name: Option<&str>) -> Command {
    Command::Import { rows: vec![import(name)], seen_at: day(0) }
}

#[test]
fn an_import_moves_what_an_import_set() {
    given([]).when(imports(Some("a"))).then(&["Uploaded a", "Verified a", "Selected a r1"]);
    let imported = given([imports(Some("a"))]);
    imported.when(imports(Some("a"))).then(&[]);
    imported.when(imports(None)).then(&["Superseded a r2 Withdrawn"]);
    imported.and(imports(None)).when(imports(Some("a"))).then(&["Verified a", "Selected a r3"]);
}

#[test]
fn an_import_never_moves_what_a_command_set() {
    let mut erased = given([]);
    erased.facts.erasures = 1;
    for story in [a_then_b(), given([imports(Some("a")), clear(at(1))]), erased] {
        story.when(imports(None)).then(&[]);
        story.when(imports(Some("z"))).then(&[]);
        assert_eq!(
            story.avatar().admit(&import(Some("z")), &story.facts),
            Admission::Refused(Refusal::SetByCommand)
        );
    }
    assert_eq!(a_then_b().avatar().admit(&import(Some("a")), &Facts::default()), Admission::Outdated);
}

#[test]
fn an_import_records_only_what_was_seen_and_is_nobody_elses() {
    given([]).taken("a").when(imports(Some("a"))).then(&[]);
    given([])
        .when(Command::Import {
            rows: vec![ImportRow { image: RowImage::Unseen(Some(key("a"))), ..import(None) }],
            seen_at: day(0),
        })
        .then(&[]);
    given([]).days_later(7).and(delete(&["a"], UNRECORDED)).when(imports(Some("a"))).then(&[]);
    let rows = vec![import(Some("a")), import(Some("b")), ImportRow { slot: banner(), ..import(Some("a")) }];
    given([]).when(Command::Import { rows, seen_at: day(0) }).then(&[
        "Uploaded a",
        "Verified a",
        "Selected a r1",
    ]);
}

#[test]
fn a_key_that_an_import_dropped_waits_for_an_import_a_window_later() {
    let dropped = given([imports(Some("a")), imports(Some("b"))]).days_later(99);
    dropped.when(delete_under(Sharing::default(), &["a"], Grounds::Unselected)).then(&[]);
    dropped.when(delete_under(known_on(6), &["a"], Grounds::Unselected)).then(&[]);
    dropped.when(delete_under(known_on(8), &["a"], Grounds::Unselected)).then(&["Deleted a Superseded"]);
    dropped.when(discard("a")).then_refuses(Refusal::Imported(key("a")), &[]);
}

#[test]
fn a_key_that_a_command_superseded_needs_no_import() {
    let story = a_then_b().days_later(8);
    story.when(delete_under(Sharing::default(), &["a"], Grounds::Unselected)).then(&["Deleted a Superseded"]);
}

#[test]
fn an_unrecorded_key_must_be_a_window_older_than_what_is_known() {
    let story = given([]).days_later(99);
    story.when(delete_under(known_on(6), &["a"], UNRECORDED)).then(&[]);
    story.when(delete_under(known_on(8), &["a"], UNRECORDED)).then(&["Deleted a Unrecorded"]);
}

#[test]
fn a_name_alone_or_a_rewritten_file_condemns_only_where_nothing_else_writes() {
    let story = a_then_b().days_later(99);
    for (name, grounds, event) in [
        ("z", Grounds::NamedForErased, "Deleted z Erased"),
        ("a", Grounds::Rewritten, "Deleted a Superseded"),
    ] {
        story.when(delete_under(known_on(99), &[name], grounds)).then(&[]);
        story.when(delete(&[name], grounds)).then(&[event]);
    }
}

#[test]
fn an_import_gives_a_free_name_another_life_and_an_upload_never_does() {
    let own = given([]).days_later(7).and(delete(&["a"], UNRECORDED));
    for story in [own, given([]).taken("a")] {
        story.clone().dead("a", false).when(imports(Some("a"))).then(&[]);
        let free = story.dead("a", true);
        free.when(imports(Some("a"))).then(&["Uploaded a", "Verified a", "Selected a r1"]);
        assert!(free.when(upload("a", at(0))).events.is_empty());
    }
}

#[test]
fn a_removed_name_that_is_back_is_news_for_a_slot_that_a_command_set() {
    let story = a_then_b().days_later(7).and(delete(&["z"], UNRECORDED));
    let admit = |story: Given| story.avatar().admit(&import(Some("z")), &story.facts);
    assert_eq!(admit(story.clone().dead("z", false)), Admission::Outdated);
    assert_eq!(admit(story.dead("z", true)), Admission::Refused(Refusal::SetByCommand));
}

#[test]
fn other_bytes_under_an_imported_name_begin_another_life() {
    let row = ImportRow { image: RowImage::Seen(Verification { size: 11, ..seen("a") }), ..import(None) };
    let again = Command::Import { rows: vec![row], seen_at: day(0) };
    let story = given([imports(Some("a"))]);
    let events =
        ["Superseded a r2 Withdrawn", "Deleted a Overwritten", "Uploaded a", "Verified a", "Selected a r3"];
    story.when(again.clone()).then(&events);
    let story = story.and(again.clone());
    story.when(again).then(&[]);
    assert_eq!(first_breach("ann", &story.events), None);
}

#[test]
fn a_row_whose_image_is_not_the_owners_own_clears_the_slot() {
    let row = ImportRow { image: RowImage::Elsewhere(None), ..import(None) };
    let story = given([imports(Some("a"))]);
    story.when(Command::Import { rows: vec![row], seen_at: day(0) }).then(&["Superseded a r2 Withdrawn"]);
    story.taken("z").when(imports(Some("z"))).then(&["Superseded a r2 Withdrawn"]);
}

#[test]
fn only_what_is_removed_on_inference_goes_to_the_trash() {
    let story = given([imports(Some("i")), upload("a", at(1)), upload("b", at(2))]).days_later(9);
    let story =
        story.and(delete(&["i", "a"], Grounds::Unselected)).and(delete(&["u"], UNRECORDED)).and(ERASE);
    let avatar = story.avatar();
    let trashed = avatar.objects().filter(|(_, object)| object.goes_to_trash());
    assert_eq!(Vec::from_iter(trashed.map(|(key, _)| key.as_str())), ["i", "u"]);
}

fn revert(image: Option<&str>, expected: u64) -> Command {
    let (slot, image, expected) = (Slot::default(), image.map(seen), Revision(expected));
    Command::Revert(Reversal { slot, image, imported: true, as_of: day(1), expected, seen_at: day(1) })
}

#[test]
fn a_revert_gives_a_pointer_back_to_imports() {
    let story = given([imports(Some("a")), upload("b", at(1))]);
    story.when(revert(Some("a"), 1)).then_refuses(conflict(1, 2), &[]);
    for image in [Some("a"), None] {
        let reverted = story.clone().and(revert(image, 2)).and(imports(Some("c")));
        assert_eq!(reverted.avatar().slot(&Slot::default()).key, Some(key("c")));
        assert_eq!(first_breach("ann", &reverted.events), None);
    }
}

#[test]
fn a_revert_never_undoes_an_erase() {
    let mut erased = given([imports(Some("a")), ERASE]).dead("a", true);
    erased.facts.erased_at = Some(day(2));
    erased.when(revert(Some("a"), 2)).then_refuses(Refusal::ErasedSince, &[]);
}

#[test]
fn a_legacy_key_that_an_import_left_waits_for_another_import() {
    let story = given([]).days_later(1).and(imports(Some("a"))).days_later(99);
    let grounds = Grounds::Retired { modified: day(0), even_if_overwritten: false, template_since: 0 };
    story.when(delete_under(known_on(2), &["old"], grounds)).then(&[]);
    story.when(delete_under(known_on(9), &["old"], grounds)).then(&["Deleted old Retired"]);
}

#[test]
fn nothing_deletes_a_protected_key() {
    let mut story = a_then_b().days_later(99);
    story.facts.protected.extend([key("a"), key("x")]);
    story.when(delete(&["a"], Grounds::Unselected)).then(&[]);
    story.when(delete(&["x"], UNRECORDED)).then(&[]);
    story.when(ERASE).then(&["Superseded b r3 Erased", "Deleted b Erased"]);
}

#[test]
fn clearing_a_slot_that_falls_back_records_the_legacy_key() {
    let clear = |expected| Command::Clear { slot: Slot::default(), expected, legacy: Some(seen("old")) };
    given([]).when(clear(at(0))).then(&[
        "Uploaded old",
        "Verified old",
        "Selected old r0",
        "Superseded old r1 Cleared",
    ]);
    given([]).taken("old").when(clear(at(0))).then(&[]);
    a_then_b().when(clear(at(2))).then(&["Superseded b r3 Cleared"]);
}

#[test]
fn a_legacy_key_is_retired_a_full_window_after_the_pointer_first_moved() {
    let retire = |days, even_if_overwritten| {
        delete(&["old"], Grounds::Retired { modified: day(days), even_if_overwritten, template_since: 0 })
    };
    given([]).days_later(99).when(retire(0, true)).then(&[]);
    let moved = given([]).days_later(10).and(upload("a", at(0))).days_later(6).and(upload("b", at(1)));
    moved.when(retire(0, true)).then(&[]);
    let later = moved.days_later(2);
    later.when(retire(0, false)).then(&["Deleted old Retired"]);
    later.when(retire(11, false)).then(&[]);
    later.when(retire(11, true)).then(&["Deleted old Retired"]);
    later.when(retire(12, true)).then(&[]);
}

#[test]
fn a_slot_that_moved_before_the_template_was_set_retires_nothing() {
    let mut moved = given([]).days_later(1).and(upload("a", at(0))).days_later(99);
    moved.facts.first_move = Some(5);
    let retire = |template_since| {
        delete(&["old"], Grounds::Retired { modified: day(0), even_if_overwritten: true, template_since })
    };
    moved.when(retire(5)).then(&[]);
    moved.when(retire(4)).then(&["Deleted old Retired"]);
}

#[test]
fn the_aggregate_runs_under_cqrs_es() {
    let given = || TestFramework::<Avatar>::with(Facts::default()).given(a_then_b().events);
    given().when(clear(at(2))).then_expect_events(a_then_b().when(clear(at(2))).events);
    given().when(clear(at(0))).then_expect_error(conflict(0, 2));
}

/// What is stored must stay readable, so a change to this text needs a new event version.
#[test]
fn events_keep_their_stored_form() {
    let story = given([upload("a", at(0)), ERASE]);
    let stored: Vec<_> = story.events.iter().map(|event| serde_json::to_string(event).unwrap()).collect();
    assert_eq!(
        stored,
        [
            r#"{"Uploaded":{"key":"a","size":10,"at":"1970-01-01T00:00:00Z"}}"#,
            r#"{"Verified":{"key":"a","size":10,"etag":"one","check":"head","content":{"content_type":"image/png","width":1,"height":1,"sha256":"6105d6cc76af400325e94d588ce511be5bfdbb73b437dc51eca43917d7a43e3d"}}}"#,
            r#"{"Selected":{"key":"a","size":10,"slot":"default","revision":1,"at":"1970-01-01T00:00:00Z"}}"#,
            r#"{"Superseded":{"key":"a","size":10,"slot":"default","revision":2,"cause":"erased","at":"1970-01-01T00:00:00Z"}}"#,
            r#"{"Deleted":{"key":"a","size":10,"reason":"erased","recorded":true,"run":null}}"#,
        ]
    );
}

fn any_command() -> impl Strategy<Value = Command> {
    let expected = prop_oneof![Just(Expected::Any), (0..4u64).prop_map(at)];
    (0..12, "[a-h]", any::<bool>(), expected).prop_map(|(kind, name, second, expected)| {
        let slot = if second { banner() } else { Slot::default() };
        match kind {
            0..4 => upload_to(slot, &name, expected),
            4..7 => Command::Select { object: seen(&name), slot, expected },
            7 => Command::Clear { slot, expected, legacy: None },
            8 | 9 => delete(&[&name], Grounds::Unselected),
            10 => delete(&[&name], UNRECORDED),
            _ => ERASE,
        }
    })
}

/// The events that the log loads for a command: those in its scope, and the owner's last.
fn in_scope(events: &[Event], command: &Command) -> Avatar {
    let Scope::Narrow(slot) = command.scope() else { return events.iter().cloned().collect() };
    let settled = events.iter().rposition(|event| slot.is_some() && event.settled_slot() == slot);
    let wanted = |(n, event): &(usize, &Event)| {
        Some(*n) == settled || n + 1 == events.len() || command.keys().contains(&event.key())
    };
    events.iter().enumerate().filter(wanted).map(|(_, event)| event.clone()).collect()
}

/// The first breach among one owner's events, and that event's index.
fn first_breach(owner: &str, events: &[Event]) -> Option<(usize, Breach)> {
    let owner: OwnerId = owner.parse().unwrap();
    let (mut keys, mut slots) = (BTreeMap::new(), BTreeMap::<_, SlotAudit>::new());
    let mut follow = |n: usize| {
        let event = &events[n];
        keys.entry(event.key())
            .or_insert_with(|| KeyAudit::new(owner.clone()))
            .follow(&owner, event.clone())?;
        if let Event::Selected { slot, .. } | Event::Superseded { slot, .. } = event {
            slots.entry(slot).or_default().follow(event)?;
        }
        event.check_sequel(events.get(n + 1))
    };
    let breach = (0..events.len()).find_map(|n| Some((n, follow(n).err()?)));
    breach.or_else(|| Some((events.len(), slots.values().find_map(|slot| slot.finish().err())?)))
}

#[test]
fn an_audit_refuses_what_no_command_gives() {
    let (size, at, slot) = (10, Time::default(), Slot::default);
    let selected = |name, slot, revision, imported| Event::Selected {
        key: key(name),
        size,
        slot,
        revision: Revision(revision),
        at,
        imported,
        reverted: false,
    };
    let superseded = |name, cause| Event::Superseded {
        key: key(name),
        size,
        slot: slot(),
        revision: Revision(3),
        cause,
        at,
    };
    let deleted =
        |name, size, reason, recorded| Event::Deleted { key: key(name), size, reason, recorded, run: None };
    let uploaded = |name| Event::Uploaded { key: key(name), size, at };
    let (cleared, gone) = (superseded("b", Cause::Cleared), deleted("a", 10, Reason::Superseded, true));
    for (forged, breach) in [
        (vec![uploaded("a")], Refusal::AlreadyRecorded(key("a")).into()),
        (vec![Event::Verified(read("a", "other"))], Refusal::Changed(key("a")).into()),
        (vec![uploaded("c"), selected("c", banner(), 1, false)], Refusal::Unverified(key("c")).into()),
        (vec![selected("a", banner(), 1, false)], Refusal::OtherSlot { key: key("a"), slot: slot() }.into()),
        (vec![gone, cleared.clone(), selected("a", slot(), 4, false)], Refusal::Deleted(key("a")).into()),
        (vec![selected("a", slot(), 3, false)], Breach::Occupied),
        (vec![cleared.clone(), selected("a", slot(), 3, false)], Breach::Revision(Revision(4))),
        (vec![cleared, selected("a", slot(), 4, true)], Breach::SetByCommand),
        (vec![superseded("b", Cause::Withdrawn)], Breach::SetByCommand),
        (vec![superseded("a", Cause::Cleared)], Breach::NotSelected),
        (vec![superseded("b", Cause::Replaced)], Breach::Unreplaced),
        (vec![deleted("b", 10, Reason::Erased, true)], Refusal::InUse(key("b")).into()),
        (vec![deleted("b", 10, Reason::Unrecorded, false)], Refusal::AlreadyRecorded(key("b")).into()),
        (vec![deleted("c", 10, Reason::Erased, true)], Refusal::Unknown(key("c")).into()),
        (vec![deleted("a", 11, Reason::Superseded, true)], Breach::Size(10)),
        (vec![deleted("a", 10, Reason::NeverSelected, true)], Breach::Reason),
    ] {
        let events = [a_then_b().events, forged].concat();
        assert_eq!(first_breach("42", &events), Some((events.len() - 1, breach)));
    }
    assert_eq!(first_breach("~unowned/000", &[uploaded("a")]), Some((0, Breach::Reserved)));
    let uncleared = [uploaded("a"), Event::Verified(seen("a")), selected("a", slot(), 0, false)];
    assert_eq!(first_breach("42", &uncleared), Some((3, Breach::Legacy)));
}

fn any_command_of_adoption() -> impl Strategy<Value = Command> {
    (0..7, "[a-h]", any::<bool>()).prop_map(|(kind, name, second)| {
        let slot = if second { banner() } else { Slot::default() };
        let import = |slot, image| Command::Import { rows: vec![ImportRow { slot, image }], seen_at: day(0) };
        match kind {
            0 => import(slot, RowImage::Seen(seen(&name))),
            1 => import(slot, RowImage::None),
            2 => Command::Clear { slot, expected: Expected::Any, legacy: Some(seen(&name)) },
            3 => Command::Erase { run: None, legacy: Some(seen(&name)) },
            4 => Command::Record { key: key(&name), size: 10, erasures: second.into() },
            5 => Command::Verify { object: seen(&name) },
            _ => Command::Discard { key: key(&name), retention: Retention::default() },
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn after_any_commands_each_pointer_names_a_verified_living_key(commands in prop::collection::vec(any_command(), 1..30)) {
        let mut story = given([]);
        for command in commands {
            let before = story.avatar();
            story = story.days_later(3).and(command);
            let after = story.avatar();
            for (slot, state) in after.slots() {
                let moved = u64::from(state.key != before.slot(slot).key);
                prop_assert_eq!(state.revision.0, before.slot(slot).revision.0 + moved);
                if let Some(object) = state.key.as_ref().map(|key| after.object(key).unwrap()) {
                    prop_assert!(object.standing == Standing::Selected && object.verified.is_some());
                }
            }
        }
    }

    #[test]
    fn an_audit_accepts_whatever_commands_give(commands in prop::collection::vec(prop_oneof![any_command(), any_command_of_adoption()], 1..40)) {
        let story = commands.into_iter().fold(given([]), |story, command| story.days_later(3).and(command));
        prop_assert_eq!(first_breach("42", &story.events), None);
    }

    #[test]
    fn a_commands_scope_decides_as_the_whole_history_does(commands in prop::collection::vec(any_command(), 1..30)) {
        let mut story = given([]);
        for command in commands {
            let narrow = in_scope(&story.events, &command).decide(command.clone(), &story.facts);
            prop_assert_eq!(narrow, story.when(command.clone()));
            story = story.and(command).days_later(3);
        }
    }
}
