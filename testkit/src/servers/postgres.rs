use std::thread;

use sqlx::{Connection, Executor, PgConnection};

use super::{require_server, unique_name};

const PORT: u16 = 15432;
const PGBOUNCER_PORT: u16 = 16432;
const USER: &str = "blobtend";

/// A database of its own on the PostgreSQL server of `.ci/services`, dropped with this value.
#[derive(Debug)]
pub struct Postgres {
    name: String,
}

impl Postgres {
    /// The password in [`url`](Self::url), for tests that look for leaks.
    pub const PASSWORD: &str = "dummy-pg-password";

    /// An empty database that sorts text by its bytes.
    pub fn create() -> Self {
        Self::create_with("TEMPLATE template0")
    }

    /// An empty database that sorts text as American English does: `a` before `B`.
    pub fn create_en_us() -> Self {
        Self::create_with("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'")
    }

    /// A copy of `original`. Ends the sessions on it, as only an unused database can be copied.
    pub fn clone_of(original: &Self) -> Self {
        original.end_sessions();
        Self::create_with(&format!("TEMPLATE {}", original.name))
    }

    /// Replaces this database with a copy of `backup`, under the same name.
    pub fn restore(&self, backup: &Self) {
        backup.end_sessions();
        administer(&format!("DROP DATABASE {} WITH (FORCE)", self.name)).unwrap();
        administer(&format!("CREATE DATABASE {} TEMPLATE {}", self.name, backup.name)).unwrap();
    }

    /// Ends this database's sessions and refuses new ones. The server's other databases carry on.
    pub fn go_down(&self) {
        administer(&format!("ALTER DATABASE {} ALLOW_CONNECTIONS false", self.name)).unwrap();
        self.end_sessions();
    }

    pub fn come_back(&self) {
        administer(&format!("ALTER DATABASE {} ALLOW_CONNECTIONS true", self.name)).unwrap();
    }

    /// A `postgres://` URL with a superuser's name and password.
    pub fn url(&self) -> String {
        url_of(PORT, &self.name)
    }

    /// The same through PgBouncer in transaction mode, which takes its server connections in turn.
    pub fn pooled_url(&self) -> String {
        require_server("PgBouncer", PGBOUNCER_PORT);
        url_of(PGBOUNCER_PORT, &self.name)
    }

    /// PgBouncer in statement mode, before a database that must stay empty.
    pub fn statement_pool_url() -> String {
        require_server("PgBouncer", PGBOUNCER_PORT);
        url_of(PGBOUNCER_PORT, "by_statement")
    }

    fn end_sessions(&self) {
        let name = &self.name;
        administer(&format!(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{name}'"
        ))
        .expect("the sessions on the database should end");
    }

    fn create_with(options: &str) -> Self {
        require_server("PostgreSQL", PORT);
        let name = unique_name();
        administer(&format!("CREATE DATABASE {name} {options}"))
            .expect("the server of `.ci/services start` should create a database");
        Self { name }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Err(error) = administer(&format!("DROP DATABASE {} WITH (FORCE)", self.name)) {
            eprintln!("database {} was left behind: {error}", self.name);
        }
    }
}

fn url_of(port: u16, database: &str) -> String {
    let password = Postgres::PASSWORD;
    format!("postgres://{USER}:{password}@127.0.0.1:{port}/{database}")
}

/// Uses a thread of its own, as the caller may be inside a runtime already.
fn administer(statement: &str) -> sqlx::Result<()> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let mut connection = PgConnection::connect(&url_of(PORT, "postgres")).await?;
            connection.execute(statement).await?;
            connection.close().await
        })
    };
    thread::scope(|scope| scope.spawn(run).join().unwrap())
}
