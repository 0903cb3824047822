//! Setting a database up, and leaving alone what is not ours.

use blobtend_projections::{Database, Error};
use futures::future::join_all;

use crate::commands::*;
use crate::site::Site;

on_both!(
    many_processes_starting_at_once_get_one_log,
    a_newer_schema_is_refused,
    open_existing_creates_nothing
);

const APPLICATION: &str = "CREATE TABLE events (name text); INSERT INTO events VALUES ('party');
                           CREATE TABLE migrations (name text); INSERT INTO migrations VALUES ('theirs')";

async fn many_processes_starting_at_once_get_one_log(site: Site) {
    let databases = join_all((0..8).map(|_| site.open())).await;
    for database in &databases {
        assert_eq!(database.head().await.unwrap(), databases[0].head().await.unwrap());
    }
    assert_eq!(site.texts("SELECT id FROM blobtend.log").await.len(), 1);
}

async fn a_newer_schema_is_refused(site: Site) {
    let running = site.open().await;
    site.run("INSERT INTO blobtend.migrations VALUES (999)").await;
    for error in [
        Database::open(&site.location()).await.unwrap_err(),
        Database::open_existing(&site.location()).await.unwrap_err(),
        running.head().await.unwrap_err(),
    ] {
        assert!(matches!(error, Error::NewerSchema { found: 999, .. }), "{error}");
    }
}

async fn open_existing_creates_nothing(site: Site) {
    assert!(Database::open_existing(&site.location()).await.unwrap().is_none());
    let created = match &site {
        Site::Sqlite(folder) => folder.path().read_dir().unwrap().count(),
        Site::Postgres(_) | Site::PgBouncer(_) => {
            site.texts("SELECT nspname::text FROM pg_namespace WHERE nspname = 'blobtend'").await.len()
        }
    };
    assert_eq!(created, 0);
    let head = site.open().await.head().await.unwrap();
    assert_eq!(Database::open_existing(&site.location()).await.unwrap().unwrap().head().await.unwrap(), head);
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server of .ci/services"]
async fn an_applications_own_tables_are_untouched() {
    let site = Site::postgres();
    site.run(APPLICATION).await;
    execute(&site.open().await, &[upload("ann", "a/1", at(0)), erase("ann")]).await;
    assert_eq!(
        site.texts("SELECT e::text || m::text FROM public.events e, public.migrations m").await,
        ["(party)(theirs)"]
    );
    let public = "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1";
    assert_eq!(site.texts(public).await, ["events", "migrations"]);
}

#[tokio::test]
async fn a_foreign_file_is_refused_and_untouched() {
    let site = Site::sqlite();
    site.run(APPLICATION).await;
    let path = std::path::PathBuf::from(site.location().to_string());
    for content in [std::fs::read(&path).unwrap(), b"a letter, and no database at all\n".repeat(9)] {
        std::fs::write(&path, &content).unwrap();
        for error in [
            Database::open(&site.location()).await.unwrap_err(),
            Database::open_existing(&site.location()).await.unwrap_err(),
        ] {
            assert!(error.to_string().contains("is not a"), "{error}");
        }
        assert_eq!(std::fs::read(&path).unwrap(), content);
        assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);
    }
}
