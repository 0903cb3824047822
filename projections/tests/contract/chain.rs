//! Hashes, the chain, and events that this build does not know.

use blobtend_projections::Error;
use sha2::{Digest, Sha256};

use crate::commands::*;
use crate::site::Site;

on_both!(
    hashes_and_chain_follow_from_the_stored_columns,
    a_gap_in_the_log_breaks_the_chain,
    an_unknown_event_version_is_an_error_and_never_skipped,
);

async fn hashes_and_chain_follow_from_the_stored_columns(site: Site) {
    let database = site.open().await;
    site.set_clock(day(0)).await;
    execute(&database, &[upload("zoë", "z/\"1\"", at(0)), upload("ann", "a/1", at(0)), erase("zoë")]).await;
    let contents = "
        SELECT concat_ws('\n', aggregate_type, aggregate_id, sequence, event_type, event_version,
                         '2030-01-01T00:00:00.123456Z', payload, metadata)
        FROM blobtend.events ORDER BY position";
    let (contents, log, head) =
        (site.texts(contents).await, log(&database).await, database.head().await.unwrap());
    assert_eq!((contents.len(), log.len(), head.position), (8, 8, 8));

    let (mut chain, mut stepwise) = (Sha256::digest(&head.log), head.genesis());
    for (content, recorded) in contents.iter().zip(log) {
        let (hash, position) = (Sha256::digest(content), recorded.position);
        assert_eq!((recorded.hash.to_string(), recorded.time), (hex::encode(hash), day(0)));
        assert_eq!(database.hash_at(&head, position).await.unwrap(), Some(recorded.hash));
        chain = Sha256::digest([chain, hash].concat());
        stepwise = database.extend_chain(stepwise, position - 1, position).await.unwrap();
        assert_eq!(stepwise.to_string(), hex::encode(chain));
    }
    assert_eq!(database.extend_chain(head.genesis(), 0, 8).await.unwrap(), stepwise);
    assert_eq!(database.hash_at(&head, 0).await.unwrap(), Some(head.genesis()));
    assert_eq!(database.hash_at(&head, 9).await.unwrap(), None);
}

async fn a_gap_in_the_log_breaks_the_chain(site: Site) {
    let database = site.open().await;
    execute(&database, &[upload("ann", "a/1", at(0))]).await;
    site.run("DELETE FROM blobtend.events WHERE position = 2").await;
    let genesis = database.head().await.unwrap().genesis();
    assert!(matches!(database.extend_chain(genesis, 0, 3).await, Err(Error::Corrupt(_))));
}

async fn an_unknown_event_version_is_an_error_and_never_skipped(site: Site) {
    let database = site.open().await;
    execute(&database, &[upload("ann", "a/1", at(0))]).await;
    site.run("UPDATE blobtend.events SET event_version = '2' WHERE position = 3").await;
    for error in [
        database.head().await.unwrap_err(),
        database.execute_one(delete_unrecorded("ann", &["a/1"])).await.unwrap_err(),
        database.execute_one(delete_unrecorded("bob", &["a/1"])).await.unwrap_err(),
        database.history(&owner("ann"), 0, 9).await.unwrap_err(),
        database.events_after(0, 9).await.unwrap_err(),
        database.last_events(&[&key("a/1")]).await.unwrap_err(),
    ] {
        assert!(matches!(error, Error::UnknownEvent { position: 3, .. }), "{error}");
    }
}
