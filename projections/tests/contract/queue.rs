//! The removal queue.

use blobtend_domain::{Grounds, Time};
use blobtend_projections::{Database, Due, Failure, Life, QueueCounts};

use crate::commands::*;
use crate::site::Site;

on_both!(
    a_finished_entry_stays_as_evidence,
    a_failure_backs_off_or_parks_until_it_is_retried,
    a_key_is_queued_again_only_if_seen_after_its_removal,
    an_entry_without_a_deleted_event_is_told_apart,
    two_runs_at_once_count_each_entry_once,
);

async fn with_queue(site: &Site, names: &[&str]) -> Database {
    let database = site.open().await;
    site.set_clock(day(0)).await;
    execute(&database, &[delete_unrecorded("ann", names)]).await;
    database
}

/// The queue is empty most of the time, so that is what its statistics say when a large run comes.
#[tokio::test]
#[ignore = "needs the PostgreSQL server of .ci/services"]
async fn a_queue_that_was_empty_when_analysed_is_not_read_whole_for_a_few_keys() {
    let site = Site::postgres();
    let database = with_queue(&site, &["old"]).await;
    finish(&database, &[entry("old")], "removed", 1).await;
    site.run("ALTER TABLE blobtend.removals SET (autovacuum_enabled = false)").await;
    site.run("VACUUM ANALYZE blobtend.removals").await;
    let names: Vec<_> = (0..5_000).map(|n| format!("a/{n}")).collect();
    execute(&database, &[delete_unrecorded("bob", &Vec::from_iter(names.iter().map(String::as_str)))]).await;

    let keys: Vec<_> = names[..20].iter().map(|name| entry(name)).collect();
    let failures: Vec<_> = names[20..40].iter().map(|name| first_failure(name, None)).collect();
    assert_eq!(finish(&database, &keys, "removed", 2).await.0, 20);
    database.fail_removals(&failures).await.unwrap();
    database.close().await;

    let read = "SELECT (seq_tup_read + idx_tup_fetch)::text FROM pg_stat_user_tables
                WHERE relname = 'removals' AND n_tup_upd = 41";
    let rows_read: u64 = site.statistic(read).await.parse().unwrap();
    assert!(rows_read < 1_000, "{rows_read} rows were read");
}

fn first_failure(name: &str, next_attempt_at: Option<Time>) -> Failure {
    Failure { key: key(name), error: "no\0way".into(), attempts: 1, next_attempt_at }
}

async fn due(database: &Database, of: Option<&str>) -> Vec<String> {
    let due = database.due_removals(of.map(owner).as_ref(), "", 99).await.unwrap();
    due.iter().map(|Due { key, attempts, .. }| format!("{key}:{attempts}")).collect()
}

async fn a_finished_entry_stays_as_evidence(site: Site) {
    let database = with_queue(&site, &["a", "b"]).await;
    site.set_clock(day(1)).await;
    assert_eq!(finish(&database, &[entry("a"), entry("z")], "hidden", 7).await, (1, SIZE));
    assert_eq!(finish(&database, &[entry("a")], "removed", 8).await, (0, 0));
    database.fail_removals(&[first_failure("a", None)]).await.unwrap();

    assert_eq!(due(&database, None).await, ["b:0"]);
    let entry = database.removals_of(&[&key("a")]).await.unwrap().remove(0);
    assert_eq!((entry.queued_at, entry.removed_at, entry.removed_by), (day(0), Some(day(1)), Some(7)));
    assert_eq!((entry.answer.as_deref(), entry.parked), (Some("hidden"), false));
}

async fn a_failure_backs_off_or_parks_until_it_is_retried(site: Site) {
    let database = with_queue(&site, &["a", "b", "c"]).await;
    database.fail_removals(&[first_failure("a", Some(day(1))), first_failure("b", None)]).await.unwrap();
    let QueueCounts { waiting, retrying, parked, awaiting_hook, .. } =
        database.queue_counts(None).await.unwrap();
    assert_eq!((waiting, retrying, parked, awaiting_hook), (1, 1, 1, 0));
    assert_eq!(database.queue_counts(Some(&owner("bob"))).await.unwrap(), QueueCounts::default());
    assert_eq!(database.queue("a", 1).await.unwrap()[0].last_error.as_deref(), Some("no way"));
    assert_eq!(due(&database, None).await, ["c:0"]);
    assert_eq!(due(&database, Some("ann")).await, ["a:1", "b:1", "c:0"]);
    assert_eq!(due(&database, Some("bob")).await, [""; 0]);

    site.set_clock(day(1)).await;
    assert_eq!(due(&database, None).await, ["a:1", "c:0"]);
    assert_eq!(database.retry_removals(Some(&key("b"))).await.unwrap(), 1);
    assert_eq!(due(&database, None).await, ["a:1", "b:0", "c:0"]);
    assert_eq!(database.retry_removals(None).await.unwrap(), 1);
}

async fn a_key_is_queued_again_only_if_seen_after_its_removal(site: Site) {
    let database = with_queue(&site, &["a"]).await;
    let (ann, a, again) = (owner("ann"), key("a"), nominee("a", 5, Grounds::Reappeared));
    database.requeue(&[(&ann, &again, true)], 1, day(0)).await.unwrap();
    site.set_clock(day(2)).await;
    assert_eq!(finish(&database, &[entry("a")], "removed", 1).await, (1, SIZE));
    database.requeue(&[(&ann, &again, true)], 1, day(1)).await.unwrap();
    assert_eq!(queued(&database).await, [""; 0]);

    database.requeue(&[(&ann, &again, true)], 1, day(3)).await.unwrap();
    let entries = database.removals_of(&[&a]).await.unwrap();
    let rounds: Vec<_> = entries.iter().map(|entry| (entry.size, entry.removed_at)).collect();
    assert_eq!(rounds, [(SIZE, Some(day(2))), (5, None)]);
}

async fn an_entry_without_a_deleted_event_is_told_apart(site: Site) {
    let database = with_queue(&site, &["dead", "done"]).await;
    execute(&database, &[upload("ann", "live", at(0))]).await;
    database
        .requeue(&[(&owner("ann"), &nominee("live", SIZE, Grounds::Reappeared), true)], 1, day(0))
        .await
        .unwrap();
    finish(&database, &[entry("done")], "removed", 1).await;
    let asked = ["dead", "done", "live", "unknown"].map(entry);
    let answers = database.still_queued(&asked).await.unwrap();
    let answers = Vec::from_iter(answers.iter().map(|it| (it.key.as_str(), it.life)));
    assert_eq!(answers, [("dead", Life::Over), ("live", Life::First)]);
}

async fn two_runs_at_once_count_each_entry_once(site: Site) {
    let names: Vec<_> = (0..300).map(|n| format!("k/{n}")).collect();
    let one = with_queue(&site, &names.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let (other, ann) = (site.open().await, owner("ann"));
    // Opposite orders, which would deadlock if rows were locked as they are given.
    let keys: Vec<_> = names.iter().map(|name| key(name)).collect();
    let (up, down): (Vec<_>, Vec<_>) = (keys.iter().collect(), keys.iter().rev().collect());

    let [ups, downs] = [&up, &down]
        .map(|keys| keys.iter().map(|key| first_failure(key.as_str(), Some(day(0)))).collect::<Vec<_>>());
    tokio::try_join!(one.fail_removals(&ups), other.fail_removals(&downs)).unwrap();
    assert!(one.queue("", 999).await.unwrap().iter().map(|entry| entry.attempts).eq([1; 300]));

    let [ups, downs] = [&up, &down].map(|keys| Vec::from_iter(keys.iter().map(|key| entry(key.as_str()))));
    let (first, second) =
        tokio::join!(finish(&one, &ups, "removed", 1), finish(&other, &downs, "removed", 2));
    assert_eq!((first.0 + second.0, first.1 + second.1), (300, 300 * SIZE));

    let again: Vec<_> = names.iter().map(|name| nominee(name, SIZE, Grounds::Reappeared)).collect();
    let ups: Vec<_> = again.iter().map(|it| (&ann, it, true)).collect();
    let downs: Vec<_> = ups.iter().rev().copied().collect();
    tokio::try_join!(one.requeue(&ups, 1, day(1)), other.requeue(&downs, 2, day(1))).unwrap();
    assert_eq!(one.removals_of(&up).await.unwrap().len(), 600);
}
