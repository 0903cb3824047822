//! A world's database, and what a test may do to it behind blobtend's back.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use blobtend_testkit::Postgres;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, Executor, PgConnection, Row, SqliteConnection};

use super::block_on;

#[derive(Clone, Copy)]
pub enum Engine {
    Sqlite,
    Postgres,
}

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Rc<Postgres>),
}

impl Database {
    pub(super) fn new(engine: Engine, folder: &Path) -> Self {
        match engine {
            Engine::Sqlite => Self::Sqlite(folder.join(format!("{:08x}.db", rand::random::<u32>()))),
            // The usual collation, and unlike a store's order of keys.
            Engine::Postgres => Self::Postgres(Postgres::create_en_us().into()),
        }
    }

    pub fn engine(&self) -> Engine {
        match self {
            Self::Sqlite(_) => Engine::Sqlite,
            Self::Postgres(_) => Engine::Postgres,
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Sqlite(path) => path.display().to_string(),
            Self::Postgres(postgres) => postgres.url(),
        }
    }

    /// Whether blobtend has left anything: a file, or a schema.
    pub fn exists(&self) -> bool {
        match self {
            Self::Sqlite(path) => path.exists(),
            Self::Postgres(_) => self.try_sql("SELECT 'blobtend'::regnamespace").is_ok(),
        }
    }

    /// Runs statements, which name blobtend's tables without a schema.
    pub fn sql(&self, statements: impl AsRef<str>) {
        self.try_sql(statements.as_ref()).unwrap();
    }

    /// Every row of these tables, as sorted lines of text.
    pub fn dump(&self, tables: &[&str]) -> Vec<String> {
        let mut lines = Vec::new();
        block_on(async {
            match self {
                Self::Sqlite(path) => {
                    let options = SqliteConnectOptions::new().filename(path);
                    let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
                    for table in tables {
                        for row in connection.fetch_all(&*format!("SELECT * FROM {table}")).await.unwrap() {
                            let cells = (0..row.len()).map(|n| row.get_unchecked::<Option<String>, _>(n));
                            lines.push(format!("{table} {:?}", Vec::from_iter(cells)));
                        }
                    }
                    connection.close().await.unwrap();
                }
                Self::Postgres(postgres) => {
                    let mut connection = PgConnection::connect(&postgres.url()).await.unwrap();
                    for table in tables {
                        let sql = format!("SELECT '{table} ' || it::text FROM blobtend.{table} AS it");
                        lines.extend(
                            connection
                                .fetch_all(&*sql)
                                .await
                                .unwrap()
                                .iter()
                                .map(|row| row.get::<String, _>(0)),
                        );
                    }
                    connection.close().await.unwrap();
                }
            }
        });
        lines.sort();
        lines
    }

    pub fn projections(&self) -> Vec<String> {
        self.dump(&["pointers", "objects", "totals"])
    }

    pub fn empty_projections(&self) {
        self.sql("DELETE FROM pointers; DELETE FROM objects; DELETE FROM totals");
    }

    /// Sets the database's clock this many days off the true time.
    pub fn shift_clock(&self, days: i64) {
        block_on(async {
            blobtend_projections::Database::open(&self.url().parse().unwrap()).await.unwrap().close().await;
        });
        let now = match self {
            Self::Sqlite(_) => format!("strftime('%Y-%m-%dT%H:%M:%f000Z', 'now', '{days} days')"),
            Self::Postgres(_) => format!("statement_timestamp() + interval '{days} days'"),
        };
        self.sql(format!("BEGIN; DROP VIEW clock; CREATE VIEW clock AS SELECT {now} AS now; COMMIT"));
    }

    /// An exact copy at another address.
    pub fn copy(&self) -> Self {
        match self {
            Self::Sqlite(path) => {
                let copy = Self::new(Engine::Sqlite, path.parent().unwrap());
                copy.restore(self);
                copy
            }
            Self::Postgres(postgres) => Self::Postgres(Postgres::clone_of(postgres).into()),
        }
    }

    /// Puts a [`copy`](Self::copy) in this database's place.
    pub fn restore(&self, backup: &Self) {
        match (self, backup) {
            (Self::Sqlite(path), Self::Sqlite(from)) => {
                for ending in ["db", "db-wal", "db-shm"] {
                    fs::remove_file(path.with_extension(ending)).ok();
                    if from.with_extension(ending).exists() {
                        fs::copy(from.with_extension(ending), path.with_extension(ending)).unwrap();
                    }
                }
            }
            (Self::Postgres(postgres), Self::Postgres(backup)) => postgres.restore(backup),
            _ => panic!("a backup is restored on its own engine"),
        }
    }

    /// Makes reads fail while `action` runs. SQLite has no connection to lose, so it loses a table.
    pub fn failing<T>(&self, action: impl FnOnce() -> T) -> T {
        match self {
            Self::Sqlite(_) => self.sql("ALTER TABLE objects RENAME TO unreadable"),
            Self::Postgres(postgres) => postgres.go_down(),
        }
        let result = action();
        match self {
            Self::Sqlite(_) => self.sql("ALTER TABLE unreadable RENAME TO objects"),
            Self::Postgres(postgres) => postgres.come_back(),
        }
        result
    }

    fn try_sql(&self, statements: &str) -> sqlx::Result<()> {
        block_on(async {
            match self {
                Self::Sqlite(path) => {
                    let options = SqliteConnectOptions::new().filename(path);
                    let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
                    connection.execute(statements).await?;
                    connection.close().await
                }
                Self::Postgres(postgres) => {
                    let mut connection = PgConnection::connect(&postgres.url()).await.unwrap();
                    connection.execute("SET search_path = blobtend").await.unwrap();
                    connection.execute(statements).await?;
                    connection.close().await
                }
            }
        })
    }
}
