//! A real SQLite file. Its one connection serves every seed, as preparing statements anew would
//! take longer than a seed does.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use blobtend::object_store::memory::InMemory;
use blobtend::{Blobtend, DatabaseLocation, Settings, Time};
use blobtend_projections::rfc3339;
use futures::executor::block_on;
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow, SqliteSynchronous};
use sqlx::{ConnectOptions, FromRow, SqliteConnection};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::ledger::WINDOW;
use crate::trash::TRASH_PERIOD;

pub const STORE: &str = "simulated";

/// The seed decides the time, and nothing in a hash is left to chance.
const SET_UP: &str = "
    UPDATE log SET id = 'simulated';
    CREATE TABLE simulated_clock (now TEXT); INSERT INTO simulated_clock VALUES ('');
    DROP VIEW clock; CREATE VIEW clock AS SELECT now FROM simulated_clock";
const TABLES: &str = "
    SELECT name, (SELECT json_group_array(name) FROM pragma_table_info(tables.name))
    FROM sqlite_schema AS tables WHERE type = 'table'";

pub struct Sites {
    pub original: Site,
    pub rival: Site,
    /// For work outside the schedule.
    pub runtime: Runtime,
    _folder: TempDir,
}

pub struct Site {
    path: PathBuf,
    pub connection: Option<SqliteConnection>,
    /// As `open` left it.
    pub pristine: Rows,
    dump: String,
    restore: String,
    clock: Option<Time>,
}

/// Every row of every table, as JSON.
#[derive(Clone, Default)]
pub struct Rows(String);

impl Sites {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let runtime = Builder::new_current_thread().enable_time().build().unwrap();
        let [original, rival] =
            ["original", "rival"].map(|name| Site::new(&folder.path().join(name), &runtime));
        Self { original, rival, runtime, _folder: folder }
    }
}

impl Site {
    fn new(path: &Path, runtime: &Runtime) -> Self {
        let (pristine, dump, restore) = Default::default();
        let mut site = Self { path: path.into(), connection: None, pristine, dump, restore, clock: None };
        let settings = site.settings().with_object_store(STORE, Arc::new(InMemory::new())).unwrap();
        runtime.block_on(async {
            let blobtend =
                Blobtend::open(Settings { allow_short_retention: true, ..settings }).await.unwrap();
            blobtend.set_trash(format!("{}s", TRASH_PERIOD.num_seconds()).parse().unwrap()).await.unwrap();
            blobtend.close().await;
        });
        let options = SqliteConnectOptions::new().filename(path).synchronous(SqliteSynchronous::Off);
        site.connection = Some(block_on(options.disable_statement_logging().connect()).unwrap());
        site.run(SET_UP, "");

        let mut dumps = Vec::new();
        for (n, (table, columns)) in site.query::<(String, String)>(TABLES, "").into_iter().enumerate() {
            let columns: Vec<String> = serde_json::from_str(&columns).unwrap();
            let cells: Vec<_> = (0..columns.len()).map(|n| format!("value ->> {n}")).collect();
            let (columns, cells) = (columns.join(", "), cells.join(", "));
            dumps.push(format!("(SELECT json_group_array(json_array({columns})) FROM {table})"));
            site.restore += &format!(
                "DELETE FROM {table}; INSERT INTO {table} SELECT {cells} FROM json_each($1, '$[{n}]');"
            );
        }
        site.dump = format!("SELECT concat('[', concat_ws(',', {}), ']')", dumps.join(", "));
        site.restore = format!("BEGIN; {} COMMIT", site.restore);
        site.pristine = site.dump();
        site
    }

    pub fn settings(&self) -> Settings {
        let retention = format!("{}s", WINDOW.num_seconds()).parse().ok();
        Settings { database: DatabaseLocation::Sqlite(self.path.clone()), retention, ..Settings::default() }
    }

    pub fn dump(&mut self) -> Rows {
        Rows(self.query::<(String,)>(&self.dump.clone(), "").remove(0).0)
    }

    pub fn restore(&mut self, rows: &Rows) {
        self.run(&self.restore.clone(), &rows.0);
        self.clock = None;
    }

    pub fn set_clock(&mut self, now: Time) {
        if self.clock.replace(now) != Some(now) {
            self.run("UPDATE simulated_clock SET now = $1", &rfc3339(now));
        }
    }

    pub fn query<T>(&mut self, sql: &str, parameter: &str) -> Vec<T>
    where
        T: for<'r> FromRow<'r, SqliteRow> + Send + Unpin,
    {
        block_on(sqlx::query_as(sql).bind(parameter).fetch_all(self.connection.as_mut().unwrap())).unwrap()
    }

    fn run(&mut self, sql: &str, parameter: &str) {
        self.query::<()>(sql, parameter);
    }
}
