//! The log as other cqrs-es programs see it.

use std::sync::{Arc, Mutex};

use blobtend_domain::{Avatar, Event, Facts, Scope};
use blobtend_projections::Database;
use cqrs_es::persist::{PersistedEventRepository, PersistedEventStore, PersistenceError, QueryReplay};
use cqrs_es::{CqrsFramework, EventEnvelope, EventStore, Query};
use postgres_es::PostgresEventRepository;

use crate::commands::*;
use crate::site::Site;

on_both!(
    the_framework_decides_nothing_on_an_unknown_event_version,
    a_frameworks_old_clock_does_not_shorten_the_window,
    the_framework_writes_events_and_projections_together,
    events_decided_on_an_old_state_are_refused,
    a_replay_sees_every_event_in_position_order,
);

fn framework(
    database: &Database,
    facts: Facts,
) -> CqrsFramework<Avatar, PersistedEventStore<Database, Avatar>> {
    CqrsFramework::new(PersistedEventStore::new_event_store(database.clone()), Vec::new(), facts)
}

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Event>>>);

#[async_trait::async_trait]
impl Query<Avatar> for Collector {
    async fn dispatch(&self, _: &str, events: &[EventEnvelope<Avatar>]) {
        self.0.lock().unwrap().extend(events.iter().map(|event| event.payload.clone()));
    }
}

async fn the_framework_writes_events_and_projections_together(site: Site) {
    let database = site.open().await;
    let framework = framework(&database, Facts { now: database.now().await.unwrap(), ..Facts::default() });
    framework.execute("ann", upload("ann", "a/1", at(0)).command).await.unwrap();
    execute(&database, &[upload("ann", "a/2", at(1))]).await;
    framework.execute("ann", upload("ann", "a/3", at(2)).command).await.unwrap();
    // The framework cannot know that the key is another owner's. The append does.
    framework.execute("bob", upload("bob", "a/3", at(0)).command).await.unwrap_err();
    // Nor does it know of protection or ownership, so it may not delete.
    framework.execute("bob", delete_unrecorded("bob", &["b/1"]).command).await.unwrap_err();

    assert_eq!(pointer(&database, "ann").await, ("a/3".into(), 3));
    assert_eq!(database.totals().await.unwrap().unselected, 2);
    assert_eq!(queued(&database).await, [""; 0]);
}

async fn events_decided_on_an_old_state_are_refused(site: Site) {
    let database = site.open().await;
    execute(&database, &[upload("ann", "a/1", at(0)), clear("ann")]).await;
    let last = database.get_last_events::<Avatar>("ann", 3).await.unwrap();
    assert_eq!(last.len(), 1);
    let again = database.persist::<Avatar>(&last, None).await;
    assert!(matches!(again, Err(PersistenceError::OptimisticLockError)));
    assert_eq!(log(&database).await.len(), 4);
}

async fn a_replay_sees_every_event_in_position_order(site: Site) {
    let database = site.open().await;
    // More events than one page.
    let uploads: Vec<_> = (0..340).map(|n| upload(&n.to_string(), &n.to_string(), at(0))).collect();
    execute(&database, &uploads).await;
    let (all, one) = (Collector::default(), Collector::default());
    QueryReplay::new(database.clone(), all.clone()).replay_all().await.unwrap();
    QueryReplay::new(database.clone(), one.clone()).replay("1").await.unwrap();

    let events: Vec<_> = log(&database).await.into_iter().map(|recorded| recorded.event).collect();
    assert_eq!(*all.0.lock().unwrap(), events);
    assert_eq!(*one.0.lock().unwrap(), events[3..6]);
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server of .ci/services"]
async fn a_stock_postgres_es_program_reads_the_log() {
    let server = blobtend_testkit::Postgres::create();
    let database = Database::open(&server.url().parse().unwrap()).await.unwrap();
    execute(&database, &[upload("ann", "a/1", at(0)), erase("ann"), upload("bob", "b/1", at(0))]).await;

    let pool = sqlx::PgPool::connect(&server.url()).await.unwrap();
    let stock = || PostgresEventRepository::new(pool.clone()).with_tables("blobtend.events", "snapshots");
    let store = PersistedEventStore::<_, Avatar>::new_event_store(stock());
    let ours = database.load(&owner("ann"), Scope::Whole, &[]).await.unwrap().avatar;
    assert_eq!(store.load_aggregate("ann").await.unwrap().aggregate, ours);
    assert_eq!(store.load_events("ann").await.unwrap()[4].metadata["actor"], "tester");
    let all = Collector::default();
    QueryReplay::new(stock(), all.clone()).replay_all().await.unwrap();
    assert_eq!(all.0.lock().unwrap().len(), 8);
}

async fn a_frameworks_old_clock_does_not_shorten_the_window(site: Site) {
    let database = site.open().await;
    site.set_clock(day(0)).await;
    let framework = framework(&database, Facts::default());
    framework.execute("ann", upload("ann", "a/1", at(0)).command).await.unwrap();
    framework.execute("ann", clear("ann").command).await.unwrap();
    assert_eq!(database.totals().await.unwrap().oldest_unselected, Some(day(0)));
}

async fn the_framework_decides_nothing_on_an_unknown_event_version(site: Site) {
    let database = site.open().await;
    execute(&database, &[upload("ann", "a/1", at(0))]).await;
    site.run("UPDATE blobtend.events SET event_version = '2' WHERE position = 1").await;
    let answer = framework(&database, Facts::default()).execute("ann", clear("ann").command).await;
    assert!(answer.unwrap_err().to_string().contains("upgrade blobtend"));
}
