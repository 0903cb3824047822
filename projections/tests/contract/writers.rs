//! Writers at once, each with its own connections.

use blobtend_domain::{Expected, Grounds, Refusal};
use blobtend_projections::{Database, Outcome, Request};
use futures::future::join_all;

use crate::commands::*;
use crate::site::Site;

const ROUNDS: usize = 20;

on_both!(
    of_many_writers_from_one_revision_one_wins,
    positions_become_visible_in_order_without_gaps,
    a_key_is_selected_or_deleted_and_never_both,
    an_upload_never_outlives_a_simultaneous_erase,
);

async fn at_once(databases: &[Database], requests: impl IntoIterator<Item = Request>) -> Vec<Outcome> {
    let start = |(database, request): (Database, Request)| {
        tokio::spawn(async move { database.execute_one(request).await.unwrap() })
    };
    let tasks = databases.iter().cloned().cycle().zip(requests).map(start);
    join_all(tasks).await.into_iter().map(Result::unwrap).collect()
}

async fn of_many_writers_from_one_revision_one_wins(site: Site) {
    let databases = [site.open().await, site.open().await];
    let outcomes = at_once(&databases, (0..16).map(|n| upload("ann", &format!("a/{n}"), at(0)))).await;
    let is_loser = |outcome: &Outcome| matches!(outcome.refusal, Some(Refusal::Conflict { .. }));
    assert_eq!(outcomes.iter().filter(|outcome| is_loser(outcome)).count(), 15);
    let winner = outcomes.iter().position(|outcome| outcome.refusal.is_none()).unwrap();
    assert_eq!(pointer(&databases[0], "ann").await, (format!("a/{winner}"), 1));
    assert_eq!(databases[0].totals().await.unwrap().unselected, 15);
}

async fn positions_become_visible_in_order_without_gaps(site: Site) {
    let (databases, reader) = ([site.open().await, site.open().await], site.open().await);
    let uploads = (0..40).map(|n| upload(&format!("owner{n}"), &format!("k/{n}"), at(0)));
    let follow = async {
        let mut seen = 0;
        while seen < 3 * 40 {
            for recorded in reader.events_after(seen, 7).await.unwrap() {
                seen += 1;
                assert_eq!(recorded.position, seen);
            }
        }
    };
    tokio::join!(at_once(&databases, uploads), follow);
    assert_eq!(reader.head().await.unwrap().position, 3 * 40);
}

async fn a_key_is_selected_or_deleted_and_never_both(site: Site) {
    let databases = [site.open().await, site.open().await];
    for round in 0..ROUNDS {
        let [id, old, new, stray] = ["owner", "old", "new", "stray"].map(|name| format!("{name}{round}"));
        execute(&databases[0], &[upload(&id, &old, at(0)), clear(&id)]).await;
        for (name, race) in [
            (&old, [select(&id, &old), delete(&id, &[&old], Grounds::Unselected)]),
            (&new, [upload(&id, &new, Expected::Any), delete_unrecorded(&id, &[&new])]),
            (&stray, [upload(&id, &stray, Expected::Any), delete_unrecorded("another", &[&stray])]),
        ] {
            at_once(&databases, race).await;
            let is_selected = pointer(&databases[0], &id).await.0 == *name;
            assert_ne!(is_selected, queued(&databases[0]).await.contains(name), "{name}");
        }
    }
}

async fn an_upload_never_outlives_a_simultaneous_erase(site: Site) {
    let databases = [site.open().await, site.open().await];
    for round in 0..ROUNDS {
        let id = format!("owner{round}");
        at_once(&databases, [erase(&id), upload(&id, &id, Expected::Any)]).await;
        assert_eq!(pointer(&databases[0], &id).await.0, "");
    }
    assert_eq!(queued(&databases[0]).await.len(), ROUNDS);
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server and the PgBouncer of .ci/services"]
async fn writers_take_turns_in_a_database_that_defaults_to_serializable() {
    for site in [Site::postgres(), Site::pgbouncer()] {
        let name = site.texts("SELECT current_database()::text").await.remove(0);
        site.run(&format!("ALTER DATABASE {name} SET default_transaction_isolation = serializable")).await;
        of_many_writers_from_one_revision_one_wins(site).await;
    }
}
