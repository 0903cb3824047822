//! Leases on jobs, and counters.

use std::time::Duration;

use blobtend_projections::Counter;
use chrono::TimeDelta;

use crate::commands::day;
use crate::site::Site;

on_both!(of_two_takers_one_gets_the_lease, a_lease_lasts_from_its_last_heartbeat, counters_add_up);

const LEASE: Duration = Duration::from_secs(30);

async fn of_two_takers_one_gets_the_lease(site: Site) {
    let (one, other) = (site.open().await, site.open().await);
    let (seen, also_seen) = tokio::try_join!(one.job("sweep"), other.job("sweep")).unwrap();
    let taken = tokio::try_join!(one.take_lease(&seen, LEASE), other.take_lease(&also_seen, LEASE)).unwrap();
    let [lease] = Vec::from_iter(taken.0.into_iter().chain(taken.1)).try_into().unwrap();

    // A look from before that run must not lead to a second one after it.
    one.end_lease(&lease, 0).await.unwrap();
    assert!(other.take_lease(&seen, LEASE).await.unwrap().is_none());
}

async fn a_lease_lasts_from_its_last_heartbeat(site: Site) {
    let database = site.open().await;
    let at = async |seconds| site.set_clock(day(0) + TimeDelta::seconds(seconds)).await;
    let take = async || database.take_lease(&database.job("sweep").await.unwrap(), LEASE).await.unwrap();
    at(0).await;
    let first = take().await.unwrap();
    at(20).await;
    assert!(database.renew_lease(&first).await.unwrap());
    at(49).await;
    assert!(take().await.is_none());

    at(50).await;
    assert_eq!(take().await.unwrap().attempts, 2);
    assert!(!database.renew_lease(&first).await.unwrap());
    database.end_lease(&first, 0).await.unwrap();
    assert!(database.job("sweep").await.unwrap().is_held());
}

async fn counters_add_up(site: Site) {
    let database = site.open().await;
    for _ in 0..20 {
        database.add_to(Counter::Conflicts, 2).await.unwrap();
    }
    assert_eq!(database.counter(Counter::Conflicts).await.unwrap(), 40);
    assert_eq!(database.counter(Counter::FailedRemovals).await.unwrap(), 0);
}
