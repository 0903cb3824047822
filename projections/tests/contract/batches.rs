//! One call with many commands.

use blobtend_domain::Refusal;
use blobtend_projections::Error;

use crate::commands::*;
use crate::site::Site;

on_both!(
    each_command_succeeds_or_fails_alone,
    one_owners_commands_run_in_order,
    a_key_claimed_by_two_owners_goes_to_the_first,
);

async fn each_command_succeeds_or_fails_alone(site: Site) {
    let database = site.open().await;
    execute(&database, &[upload("bad", "x/1", at(0))]).await;
    site.run("UPDATE blobtend.events SET payload = '{}' WHERE position = 3").await;
    let batch =
        [upload("ann", "a/1", at(0)), clear("bad"), select("bob", "b/1"), upload("cat", "c/1", at(0))];
    let answers = database.execute(&batch).await;

    assert!(matches!(answers[1], Err(Error::Corrupt(_))));
    assert_eq!(answers[2].as_ref().unwrap().refusal, Some(Refusal::Unknown(key("b/1"))));
    assert_eq!(pointer(&database, "ann").await, ("a/1".into(), 1));
    assert_eq!(pointer(&database, "cat").await, ("c/1".into(), 1));
    assert_eq!(database.head().await.unwrap().position, 9);
}

async fn one_owners_commands_run_in_order(site: Site) {
    let database = site.open().await;
    let batch = [
        upload("ann", "a/1", at(0)),
        upload("ann", "a/2", at(1)),
        upload("bob", "b/1", at(0)),
        clear("ann"),
        select("ann", "a/1"),
    ];
    assert!(execute(&database, &batch).await.iter().all(|outcome| outcome.refusal.is_none()));
    assert_eq!(pointer(&database, "ann").await, ("a/1".into(), 4));
    let history = database.history(&owner("ann"), 2, 5).await.unwrap();
    assert!(history.iter().map(|recorded| recorded.sequence).eq(3..=7));
}

async fn a_key_claimed_by_two_owners_goes_to_the_first(site: Site) {
    let database = site.open().await;
    let batch = [upload("ann", "k", at(0)), upload("bob", "k", at(0)), delete_unrecorded("cat", &["k"])];
    let outcomes = execute(&database, &batch).await;
    assert_eq!(outcomes[1].refusal, Some(Refusal::AlreadyRecorded(key("k"))));
    assert!(log(&database).await.iter().all(|recorded| recorded.owner == owner("ann")));
    assert_eq!(pointer(&database, "ann").await, ("k".into(), 1));
}
