//! An empty place for a database, and SQL that goes round the code under test.

use blobtend_domain::Time;
use blobtend_projections::{Database, DatabaseLocation, rfc3339};
use blobtend_testkit::Postgres;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor};
use tempfile::TempDir;

pub enum Site {
    Sqlite(TempDir),
    Postgres(Postgres),
    PgBouncer(Postgres),
}

impl Site {
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    /// It does not sort by bytes, so any statement that relies on the default order shows.
    pub fn postgres() -> Self {
        Self::Postgres(Postgres::create_en_us())
    }

    pub fn pgbouncer() -> Self {
        Self::PgBouncer(Postgres::create_en_us())
    }

    pub fn location(&self) -> DatabaseLocation {
        match self {
            Self::PgBouncer(server) => server.pooled_url().parse().unwrap(),
            _ => self.back_door(),
        }
    }

    fn back_door(&self) -> DatabaseLocation {
        match self {
            Self::Sqlite(folder) => DatabaseLocation::Sqlite(folder.path().join("events.db")),
            Self::Postgres(server) | Self::PgBouncer(server) => server.url().parse().unwrap(),
        }
    }

    /// Each handle has its own connections, as another process would.
    pub async fn open(&self) -> Database {
        Database::open(&self.location()).await.unwrap()
    }

    pub async fn run(&self, script: &str) {
        match self.back_door() {
            DatabaseLocation::Sqlite(path) => {
                let options = SqliteConnectOptions::new().filename(path).create_if_missing(true);
                let mut connection = options.connect().await.unwrap();
                connection.execute(script.replace("blobtend.", "").as_str()).await.unwrap();
                connection.close().await.unwrap();
            }
            DatabaseLocation::Postgres(options) => {
                options.connect().await.unwrap().execute(script).await.unwrap();
            }
        }
    }

    /// The one text column of every row.
    pub async fn texts(&self, query: &str) -> Vec<String> {
        match self.back_door() {
            DatabaseLocation::Sqlite(path) => {
                let mut connection = SqliteConnectOptions::new().filename(path).connect().await.unwrap();
                let query = query.replace("blobtend.", "");
                sqlx::query_scalar(&query).fetch_all(&mut connection).await.unwrap()
            }
            DatabaseLocation::Postgres(options) => {
                sqlx::query_scalar(query).fetch_all(&mut options.connect().await.unwrap()).await.unwrap()
            }
        }
    }

    /// Waits for a row: a PostgreSQL session reports what it did a moment after it ends.
    pub async fn statistic(&self, query: &str) -> String {
        for _ in 0..200 {
            if let Some(text) = self.texts(query).await.pop() {
                return text;
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        panic!("no row came of {query}");
    }

    /// Stops the database's clock at this time.
    pub async fn set_clock(&self, now: Time) {
        let cast = if matches!(self, Self::Sqlite(_)) { "" } else { "::timestamptz" };
        let now = rfc3339(now);
        self.run(&format!(
            "DROP VIEW blobtend.clock; CREATE VIEW blobtend.clock AS SELECT '{now}'{cast} AS now"
        ))
        .await;
    }

    /// Makes every such change to a table fail, until the returned script is run.
    pub async fn forbid(&self, change: &str, table: &str) -> String {
        let trigger = format!("CREATE TRIGGER forbid BEFORE {change} ON blobtend.{table} FOR EACH ROW");
        if matches!(self, Self::Sqlite(_)) {
            self.run(&format!("{trigger} BEGIN SELECT RAISE(ABORT, 'forbidden'); END")).await;
            return "DROP TRIGGER forbid".to_owned();
        }
        let function = "CREATE FUNCTION forbid() RETURNS trigger LANGUAGE plpgsql
                        AS $$ BEGIN RAISE 'forbidden'; END $$";
        self.run(&format!("{function}; {trigger} EXECUTE FUNCTION forbid()")).await;
        "DROP FUNCTION forbid CASCADE".to_owned()
    }
}
