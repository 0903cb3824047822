//! What is particular to a pooler. The rest of the contract runs through PgBouncer too.

use blobtend_domain::{Avatar, Expected};
use blobtend_projections::{Database, DatabaseLocation};
use blobtend_testkit::Postgres;
use cqrs_es::persist::PersistedEventRepository;
use futures::future::join_all;
use sqlx::{ConnectOptions, Executor, PgConnection, Row};

use crate::commands::*;
use crate::site::Site;

/// The names that PgBouncer keeps for each client are left out.
const LEFT_IN_SESSION: &str = "
    SELECT name FROM pg_settings
    WHERE source = 'session' AND name NOT IN ('application_name', 'DateStyle', 'TimeZone', 'extra_float_digits')
    UNION ALL SELECT statement FROM pg_prepared_statements
    UNION ALL SELECT relname::text FROM pg_class WHERE relnamespace = pg_my_temp_schema()
    UNION ALL SELECT 'a lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";

/// Holds each of the pooler's sessions at once, as other clients' transactions.
async fn every_session(site: &Site) -> Vec<PgConnection> {
    let DatabaseLocation::Postgres(options) = site.location() else { unreachable!() };
    let sessions = "SELECT pid::text FROM pg_stat_activity
                    WHERE datname = current_database() AND application_name = 'blobtend'";
    let mut clients = Vec::new();
    for _ in site.texts(sessions).await {
        let mut client = options.clone().extra_float_digits(None).connect().await.unwrap();
        client.execute("BEGIN").await.unwrap();
        clients.push(client);
    }
    clients
}

async fn uploads_at_once(database: &Database, folder: &str) {
    let uploads = (0..20).map(|n| upload(&format!("owner{n}"), &format!("{folder}/{n}"), Expected::Any));
    for outcome in join_all(uploads.map(|upload| database.execute_one(upload))).await {
        assert_eq!(outcome.unwrap().refusal, None);
    }
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server and the PgBouncer of .ci/services"]
async fn only_a_pooler_is_taken_for_one() {
    assert!(!Site::postgres().open().await.is_behind_pooler());
    assert!(Site::pgbouncer().open().await.is_behind_pooler());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the PgBouncer of .ci/services"]
async fn nothing_is_left_in_the_sessions_that_other_clients_get() {
    let site = Site::pgbouncer();
    let database = site.open().await;
    uploads_at_once(&database, "a").await;
    assert_eq!(database.get_events::<Avatar>("owner1").await.unwrap().len(), 3);
    site.run("DELETE FROM blobtend.pointers").await;
    let corrected = database.draft_projections(|_| ()).await.unwrap().correct().await.unwrap();
    assert_eq!(corrected.commit().await.unwrap().pointers, 20);
    database.close().await;

    let sessions = every_session(&site).await;
    assert!(!sessions.is_empty());
    for mut session in sessions {
        let rows = session.fetch_all(LEFT_IN_SESSION).await.unwrap();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.get::<String, _>(0))), [""; 0]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the PgBouncer of .ci/services"]
async fn what_other_clients_leave_in_the_sessions_does_no_harm() {
    let site = Site::pgbouncer();
    let databases = [site.open().await, site.open().await];
    uploads_at_once(&databases[0], "a").await;
    for mut session in every_session(&site).await {
        let litter = "SET default_transaction_isolation = serializable; SET search_path = '';
                      PREPARE sqlx_s_1 AS SELECT 1; COMMIT";
        session.execute(litter).await.unwrap();
    }
    tokio::join!(uploads_at_once(&databases[0], "b"), uploads_at_once(&databases[1], "c"));
    assert_eq!(pointer(&databases[0], "owner7").await.1, 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the PgBouncer of .ci/services"]
async fn a_statement_that_is_dropped_beside_others_leaves_no_transaction_open() {
    let site = Site::pgbouncer();
    let database = site.open().await;
    // Only one statement has the connection at hand, so the others have pooled ones.
    let held_up = async || {
        let runs = join_all((0..4).map(|n| {
            let database = &database;
            async move { database.insert_run("sweep", "dropped", &n, None).await }
        }));
        let waiting = "SELECT 'all' FROM pg_stat_activity
                       WHERE datname = current_database() AND wait_event = 'relation' HAVING count(*) = 4";
        tokio::select! { _ = runs => panic!("the lock should hold them up"), _ = site.statistic(waiting) => {} }
    };
    let mut holder = every_session(&site).await.swap_remove(0);
    holder.execute("LOCK blobtend.runs").await.unwrap();
    held_up().await;
    holder.execute("COMMIT").await.unwrap();

    let none_open = "SELECT 'none' FROM pg_stat_activity WHERE datname = current_database()
                     AND application_name = 'blobtend' AND xact_start IS NOT NULL HAVING count(*) = 0";
    let idle_limit = std::time::Duration::from_secs(8);
    tokio::time::timeout(idle_limit, site.statistic(none_open)).await.expect("the transactions should end");
    assert!(join_all((0..8).map(|_| database.now())).await.iter().all(Result::is_ok));
    assert_eq!(site.texts("SELECT outcome FROM blobtend.runs").await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs the PgBouncer of .ci/services"]
async fn a_pooler_that_cannot_work_is_named_with_the_remedy() {
    let server = Postgres::create();
    for (url, remedy) in [
        (Postgres::statement_pool_url(), "set the pooler's pool_mode to transaction or session"),
        (format!("{}?options=-c%20work_mem%3D8MB", server.pooled_url()), "the pooler refuses `options`"),
    ] {
        let error = Database::open_existing(&url.parse().unwrap()).await.unwrap_err().to_string();
        assert!(error.contains(remedy) && !error.contains(Postgres::PASSWORD), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server of .ci/services"]
async fn a_session_that_loses_its_statements_is_blamed_on_a_pooler() {
    let site = Site::postgres();
    let database = site.open().await;
    site.run(
        "CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN DEALLOCATE ALL; RETURN NULL; END $$;
         CREATE TRIGGER forget AFTER INSERT ON blobtend.runs EXECUTE FUNCTION forget()",
    )
    .await;
    database.now().await.unwrap();
    database.insert_run("sweep", "done", &0, None).await.unwrap();
    let error = database.now().await.unwrap_err().to_string();
    assert!(error.contains("use that pooler's session mode"), "{error}");
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server and the PgBouncer of .ci/services"]
async fn a_statement_has_its_settings_with_a_pooler_or_without() {
    // Only behind a pooler can a stalled client hold a lock, so only there is its time limited.
    for (site, expected) in [(Site::postgres(), "off off 0"), (Site::pgbouncer(), "off off 10s")] {
        let database = site.open().await;
        site.run(
            "ALTER TABLE blobtend.runs ADD seen text DEFAULT concat_ws(' ', current_setting('jit'),
                 current_setting('enable_bitmapscan'), current_setting('idle_in_transaction_session_timeout'))",
        )
        .await;
        database.insert_run("sweep", "done", &0, None).await.unwrap();
        assert_eq!(site.texts("SELECT seen FROM blobtend.runs").await, [expected]);
    }
}
