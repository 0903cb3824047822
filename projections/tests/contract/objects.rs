//! The read model of keys: its order, its pages, and its cross-check.

use blobtend_domain::Standing;
use blobtend_projections::KnownPage;

use crate::commands::*;
use crate::site::Site;

on_both!(
    keys_come_in_byte_order,
    pages_neither_skip_nor_repeat_a_key,
    only_keys_unselected_by_the_cutoff_are_due,
    the_log_still_knows_a_deleted_key,
    projections_that_disagree_are_found,
);

fn keys(page: &KnownPage) -> Vec<&str> {
    page.rows().unwrap().iter().map(|row| row.key).collect()
}

async fn keys_come_in_byte_order(site: Site) {
    let database = site.open().await;
    let sorted = ["B", "Z", "_", "a", "a-b", "a/b", "a=b", "ab", "é", "\u{ff5e}", "😀"];
    let uploads: Vec<_> = sorted.iter().rev().map(|name| upload(name, name, at(0))).collect();
    execute(&database, &uploads).await;

    let end = char::MAX.to_string();
    assert_eq!(database.every_nth_key("", &end, 1, 99).await.unwrap(), sorted);
    assert_eq!(database.every_nth_key("", &end, 1, 2).await.unwrap(), sorted[..2]);
    assert_eq!(database.every_nth_key("B", "é", 3, 99).await.unwrap(), ["a", "a=b"]);
    assert_eq!(keys(&database.known_between("Z", "a/b").await.unwrap()), sorted[2..6]);
    assert_eq!(keys(&database.known_between("Z\0z", "a\0z").await.unwrap()), ["_", "a"]);
    execute(&database, &sorted.map(erase)).await;
    assert_eq!(queued(&database).await, sorted);
    let due = database.due_removals(None, "Z", 2).await.unwrap();
    assert_eq!(Vec::from_iter(due.iter().map(|due| due.key.as_str())), ["_", "a"]);
}

async fn pages_neither_skip_nor_repeat_a_key(site: Site) {
    let database = site.open().await;
    let count = KnownPage::FULL + 50;
    site.run(&format!(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         INSERT INTO blobtend.objects (key, owner, size, selected, since)
         SELECT concat('k/', n), 'ann', 1, false, n % 3 FROM numbers"
    ))
    .await;
    let mut all: Vec<_> = (1..=count).map(|n| format!("k/{n}")).collect();
    all.sort();

    let first = database.known_between("", "z").await.unwrap();
    let rest = database.known_between(keys(&first)[KnownPage::FULL - 1], "z").await.unwrap();
    assert_eq!([keys(&first), keys(&rest)].concat(), all);
    let landmarks: Vec<_> = all.iter().skip(999).step_by(1_000).cloned().collect();
    assert_eq!(database.every_nth_key("", "z", 1_000, 99).await.unwrap(), landmarks);

    let first = database.unselected_by(day(0), None, None).await.unwrap();
    let cursors = first.rows().unwrap().into_iter().filter_map(|row| match row.standing {
        Standing::Unselected { since } => Some((since, row.key)),
        _ => None,
    });
    let rest = database.unselected_by(day(0), cursors.max(), None).await.unwrap();
    let mut due = [keys(&first), keys(&rest)].concat();
    due.sort_unstable();
    assert_eq!(keys(&first).len(), KnownPage::FULL);
    assert_eq!(due, all);
}

async fn only_keys_unselected_by_the_cutoff_are_due(site: Site) {
    let database = site.open().await;
    for n in 0..3 {
        site.set_clock(day(n as i64)).await;
        execute(&database, &[upload("ann", &format!("a/{n}"), at(n))]).await;
    }
    for (cutoff, due) in [(0, &[][..]), (1, &["a/0"]), (9, &["a/0", "a/1"])] {
        assert_eq!(keys(&database.unselected_by(day(cutoff), None, None).await.unwrap()), due);
    }
    execute(&database, &[select("ann", "a/0")]).await;
    assert_eq!(keys(&database.unselected_by(day(9), None, None).await.unwrap()), ["a/1", "a/2"]);
    assert_eq!(keys(&database.unselected_by(day(9), None, Some("a/1")).await.unwrap()), ["a/2"]);
}

async fn the_log_still_knows_a_deleted_key(site: Site) {
    let database = site.open().await;
    execute(&database, &[upload("ann", "a/1", at(0)), upload("bob", "b/1", at(0)), erase("ann")]).await;
    let asked = [&key("a/1"), &key("unknown"), &key("b/1")];
    assert_eq!(keys(&database.known_among(&asked).await.unwrap()), ["b/1"]);
    let last = database.last_events(&asked).await.unwrap();
    let last: Vec<_> = last.iter().map(|last| (last.owner.as_str(), last.event.name())).collect();
    assert_eq!(last, [("ann", "Deleted"), ("bob", "Selected")]);
}

async fn projections_that_disagree_are_found(site: Site) {
    let database = site.open().await;
    execute(&database, &["a", "b", "c", "d", "e"].map(|name| upload(name, name, at(0)))).await;
    execute(&database, &[clear("e")]).await;
    assert_eq!(database.inconsistent_keys(9).await.unwrap(), []);
    site.run(
        "DELETE FROM blobtend.objects WHERE key = 'a';
         UPDATE blobtend.objects SET selected = false WHERE key = 'b';
         DELETE FROM blobtend.pointers WHERE key = 'c'",
    )
    .await;
    let mut found = database.inconsistent_keys(9).await.unwrap();
    found.sort();
    assert_eq!(found, ["a", "b", "c"].map(key));
    assert_eq!(database.inconsistent_keys(2).await.unwrap().len(), 2);
}
