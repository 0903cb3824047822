//! Events, projections, totals and the queue change together or not at all.

use blobtend_domain::{Command, Expected, Grounds, Refusal, Scope, Slot, Standing, Verification};
use blobtend_projections::{Database, Pointer, Totals};

use crate::commands::*;
use crate::site::Site;

on_both!(
    projections_totals_and_queue_follow_each_commit,
    a_statement_that_fails_changes_nothing,
    a_loser_is_recorded_and_not_selected,
    an_upload_begun_before_an_erase_is_deleted,
    a_deleted_key_is_never_accepted_again,
    a_wrong_projection_cannot_get_a_selected_key_deleted,
    a_narrow_replay_agrees_with_a_whole_one,
    a_delete_does_not_hold_the_rest_of_its_owner,
    names_that_look_like_json_or_sql_are_kept_as_they_are,
);

async fn projections_totals_and_queue_follow_each_commit(site: Site) {
    let database = site.open().await;
    site.set_clock(day(0)).await;
    execute(&database, &[upload("ann", "a/1", at(0))]).await;
    site.set_clock(day(1)).await;
    let outcomes = execute(&database, &[upload("ann", "a/2", at(1))]).await;

    let (ann, slot) = (owner("ann"), Slot::default());
    assert_eq!(database.pointer(&ann, &slot).await.unwrap(), Pointer::of(&ann, &slot, &outcomes[0].avatar));
    assert_eq!(pointer(&database, "ann").await, ("a/2".into(), 2));
    let mut live = Totals::default();
    (live.live, live.live_bytes) = (1, SIZE);
    let mut both = live.clone();
    (both.unselected, both.unselected_bytes, both.oldest_unselected) = (1, SIZE, Some(day(1)));
    assert_eq!(database.totals().await.unwrap(), both);
    assert_eq!(queued(&database).await, [""; 0]);

    execute(&database, &[delete("ann", &["a/1", "a/2"], Grounds::Unselected)]).await;
    assert_eq!(database.totals().await.unwrap(), live);
    assert_eq!(queued(&database).await, ["a/1"]);
    let page = database.known_between("", "z").await.unwrap();
    let rows: Vec<_> = page.rows().unwrap().iter().map(|row| (row.key, row.standing)).collect();
    assert_eq!(rows, [("a/2", Standing::Selected)]);
    let names: Vec<_> = log(&database).await.iter().map(|recorded| recorded.event.name()).collect();
    assert_eq!(names.join(" "), "Uploaded Verified Selected Uploaded Verified Superseded Selected Deleted");
}

async fn everything(database: &Database) -> String {
    let erasures = database.load(&owner("bob"), Scope::Whole, &[]).await.unwrap().facts.erasures;
    let page = database.known_between("", "z").await.unwrap();
    let pointers = [pointer(database, "ann").await, pointer(database, "bob").await];
    let (head, totals) = (database.head().await.unwrap(), database.totals().await.unwrap());
    format!(
        "{:?}",
        (head, log(database).await, page.rows(), pointers, totals, queued(database).await, erasures)
    )
}

async fn a_statement_that_fails_changes_nothing(site: Site) {
    let database = site.open().await;
    execute(&database, &[upload("ann", "a/1", at(0)), upload("bob", "b/1", at(0))]).await;
    let (before, batch) = (everything(&database).await, [upload("ann", "a/2", at(1)), erase("bob")]);
    for (change, table) in [
        ("INSERT", "events"),
        ("UPDATE", "log"),
        ("INSERT", "objects"),
        ("UPDATE", "objects"),
        ("DELETE", "objects"),
        ("INSERT", "removals"),
        ("UPDATE", "pointers"),
        ("INSERT", "erasures"),
        ("UPDATE", "totals"),
    ] {
        let allow = site.forbid(change, table).await;
        for answer in database.execute(&batch).await {
            assert!(answer.unwrap_err().to_string().contains("forbidden"), "{change} {table}");
        }
        assert_eq!(everything(&database).await, before, "{change} {table}");
        site.run(&allow).await;
    }
    execute(&database, &batch).await;
    assert!(log(&database).await.iter().map(|recorded| recorded.position).eq(1..=12));
}

async fn a_loser_is_recorded_and_not_selected(site: Site) {
    let database = site.open().await;
    let outcomes = execute(&database, &[upload("ann", "a/1", at(0)), upload("ann", "a/2", at(0))]).await;
    assert!(matches!(outcomes[1].refusal, Some(Refusal::Conflict { .. })));
    assert_eq!(pointer(&database, "ann").await, ("a/1".into(), 1));
    assert_eq!(database.totals().await.unwrap().unselected, 1);
}

async fn an_upload_begun_before_an_erase_is_deleted(site: Site) {
    let database = site.open().await;
    // An empty owner's erase leaves no event to tell by.
    let outcomes = execute(&database, &[erase("ann"), upload("ann", "a/1", Expected::Any)]).await;
    assert_eq!((outcomes[0].events.len(), &outcomes[1].refusal), (0, &Some(Refusal::Erased)));
    assert_eq!(queued(&database).await, ["a/1"]);
    assert_eq!(database.totals().await.unwrap(), Totals::default());

    let later =
        Command::Upload { object: object("a/2"), slot: Slot::default(), expected: at(0), erasures: 1 };
    execute(&database, &[request("ann", later)]).await;
    assert_eq!(pointer(&database, "ann").await, ("a/2".into(), 1));
}

async fn a_deleted_key_is_never_accepted_again(site: Site) {
    let database = site.open().await;
    execute(&database, &[delete_unrecorded("ann", &["a/1"])]).await;
    let attempts = [upload("ann", "a/1", at(0)), select("ann", "a/1"), upload("bob", "a/1", at(0))];
    let refusals: Vec<_> =
        execute(&database, &attempts).await.into_iter().map(|it| it.refusal.unwrap()).collect();
    let deleted = Refusal::Deleted(key("a/1"));
    assert_eq!(refusals, [deleted.clone(), deleted, Refusal::AlreadyRecorded(key("a/1"))]);
    assert_eq!(log(&database).await.len(), 1);
}

async fn a_wrong_projection_cannot_get_a_selected_key_deleted(site: Site) {
    let database = site.open().await;
    execute(&database, &[upload("ann", "a/1", at(0))]).await;
    site.run("DELETE FROM blobtend.objects; DELETE FROM blobtend.pointers").await;
    let attempts = [
        delete("ann", &["a/1"], Grounds::Unselected),
        delete_unrecorded("ann", &["a/1"]),
        delete_unrecorded("bob", &["a/1"]),
        delete("bob", &["a/1"], Grounds::Erased),
    ];
    assert!(execute(&database, &attempts).await.iter().all(|outcome| outcome.events.is_empty()));
    assert_eq!(queued(&database).await, [""; 0]);
}

async fn a_narrow_replay_agrees_with_a_whole_one(site: Site) {
    let database = site.open().await;
    let (ann, slots) = (owner("ann"), [Slot::default(), "banner".parse().unwrap()]);
    let banner = |name| {
        let slot = slots[1].clone();
        request("ann", Command::Upload { object: object(name), slot, expected: Expected::Any, erasures: 0 })
    };
    let recheck = Verification { content: None, ..object("a/1") };
    for step in [
        upload("ann", "a/1", at(0)),
        banner("a/2"),
        upload("ann", "a/3", at(1)),
        select("ann", "a/1"),
        request("ann", Command::Verify { object: recheck }),
        banner("a/4"),
        delete("ann", &["a/2", "a/3"], Grounds::Unselected),
        clear("ann"),
        erase("ann"),
    ] {
        assert_ne!(database.execute_one(step).await.unwrap().events, []);
        let whole = database.load(&ann, Scope::Whole, &[]).await.unwrap().avatar;
        for slot in &slots {
            assert_eq!(database.pointer(&ann, slot).await.unwrap(), Pointer::of(&ann, slot, &whole));
            for key in ["a/1", "a/2", "a/3", "a/4"].map(key) {
                let narrow = database.load(&ann, Scope::Narrow(Some(slot)), &[&key]).await.unwrap().avatar;
                assert_eq!((narrow.slot(slot), narrow.object(&key)), (whole.slot(slot), whole.object(&key)));
            }
        }
    }
}

async fn a_delete_does_not_hold_the_rest_of_its_owner(site: Site) {
    let database = site.open().await;
    execute(&database, &Vec::from_iter((0..20).map(|n| upload("ann", &format!("a/{n}"), at(n))))).await;

    let outcome = database.execute_one(delete("ann", &["a/3", "a/19"], Grounds::Unselected)).await.unwrap();

    assert_eq!(Vec::from_iter(outcome.events.iter().map(|event| event.key().as_str())), ["a/3"]);
    assert_eq!(Vec::from_iter(outcome.avatar.objects().map(|(key, _)| key.as_str())), ["a/19", "a/3"]);
}

async fn names_that_look_like_json_or_sql_are_kept_as_they_are(site: Site) {
    let database = site.open().await;
    let names = ["42", "042", "null", "[1]", "{\"a\":1}", "\"", "\\u0000", "'; --", "blobtend.x", "é😀", " "];
    execute(&database, &names.map(|name| upload(name, name, at(0)))).await;
    for name in names {
        assert_eq!(pointer(&database, name).await, (name.into(), 1));
        execute(&database, &[erase(name)]).await;
        assert_eq!(
            database.still_queued(&[entry(name)]).await.unwrap()[0].life,
            blobtend_projections::Life::Over
        );
        assert_eq!(finish(&database, &[entry(name)], "removed", 1).await, (1, SIZE));
    }
}
