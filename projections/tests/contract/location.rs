//! Naming a database, without ever repeating its password.

use blobtend_projections::{Database, DatabaseLocation};
use blobtend_testkit::Postgres;

#[test]
fn a_path_is_a_sqlite_file() {
    for path in ["events.db", "./data/my events.db", "/srv/a@b/events.db"] {
        assert!(matches!(path.parse(), Ok(DatabaseLocation::Sqlite(found)) if found.as_os_str() == path));
    }
}

#[test]
fn a_url_prints_without_its_password() {
    for url in [
        "postgres://app:hunter2@127.0.0.1:5433/main",
        "postgresql://app:hunter2%2F%40@127.0.0.1:5433/main?sslmode=require",
        "postgres://app:a@hunter2@127.0.0.1:5433/main",
        "postgres://127.0.0.1:5433/main?user=app&password=hunter2",
    ] {
        let location: DatabaseLocation = url.parse().unwrap();
        assert_eq!(
            [format!("{location}"), format!("{location:?}")],
            ["postgres://app@127.0.0.1:5433/main"; 2]
        );
    }
}

#[test]
fn anything_else_is_refused_without_being_repeated() {
    for text in [
        " ",
        ":memory:",
        "sqlite:events.db",
        "mysql://app:hunter2@127.0.0.1/main",
        "postgres:/app:hunter2@127.0.0.1/main",
        "app:hunter2@127.0.0.1/main",
        "host=127.0.0.1 password=hunter2",
        "user=app password=hunter2",
        "Server=127.0.0.1;Database=main;Password=hunter2",
        "Server=127.0.0.1;Uid=app;Pwd = hunter2",
        "postgres://app@127.0.0.1/main&password=hunter2",
        "postgres://app@127.0.0.1/main password=hunter2",
        "postgres://127.0.0.1;password=hunter2",
        "postgres://127.0.0.1/main?user=app;password=hunter2",
        "postgres://app@127.0.0.1/main?sslmode=require?password=hunter2",
        "postgres://app%3Ahunter2@127.0.0.1/main",
        "postgres://app:hunter2@127.0.0.1:port/main",
        "postgres://app:12/hunter2@127.0.0.1/main",
        "postgres://app:12#hunter2@127.0.0.1/main",
        "postgres://app:12?hunter2@127.0.0.1/main",
        "postgres://app:hunter2@127.0.0.1/main?sslmod=require",
        "postgres://app:hunter2@127.0.0.1/main?sslmode=maybe",
    ] {
        let error = text.parse::<DatabaseLocation>().expect_err(text);
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs the PostgreSQL server of .ci/services"]
async fn neither_a_handle_nor_a_failure_to_open_shows_the_password() {
    let server = Postgres::create();
    let database = Database::open(&server.url().parse().unwrap()).await.unwrap();
    let error = Database::open(&format!("{}_absent", server.url()).parse().unwrap()).await.unwrap_err();
    assert!(error.to_string().contains("does not exist"), "{error}");
    let shown = format!("{database:?} {} {error} {error:?}", database.address().await.unwrap());
    assert!(!shown.contains(Postgres::PASSWORD));
}
