//! Connection pools, set up to commit durably and to fail quickly.

use std::{io, path::Path, time::Duration};

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqlitePool};
use tokio::net::TcpStream;

use super::postgres::{Connections, TRUSTED_FOR};
use super::session::Sessions;
use crate::error::has_code;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
/// `SQLITE_READONLY_DIRECTORY`, and `SQLITE_CANTOPEN` on a read-only mount.
const SQLITE_CANNOT_MAKE_LOG: [&str; 2] = ["1544", "14"];

pub(crate) async fn postgres(options: &PgConnectOptions) -> sqlx::Result<Connections> {
    // PgBouncer refuses a connection that sets `extra_float_digits`.
    let mut options = options.clone().extra_float_digits(None).disable_statement_logging();
    if options.get_application_name().is_none() {
        options = options.application_name("blobtend");
    }
    let sessions = Sessions::default();
    let greeter = sessions.clone();
    let pool = PgPoolOptions::new()
        .max_connections(8)
        .acquire_timeout(CONNECT_TIMEOUT)
        .test_before_acquire(false)
        .before_acquire(|connection, seen| {
            // A ping before every statement would double its round trips.
            Box::pin(async move {
                if seen.idle_for > TRUSTED_FOR {
                    connection.ping().await?;
                }
                Ok(true)
            })
        })
        .after_connect(move |connection, _| {
            let sessions = greeter.clone();
            Box::pin(async move { sessions.greet(connection).await })
        });
    tokio::select! {
        pool = pool.connect_with(options.clone()) => pool.map(|pool| Connections::new(pool, sessions)),
        Some(refused) = refusal(&options) => Err(refused.into()),
    }
}

/// The pool keeps knocking at a closed port until it times out, and then does not say why.
async fn refusal(options: &PgConnectOptions) -> Option<io::Error> {
    tokio::time::sleep(Duration::from_millis(300)).await;
    let error = TcpStream::connect((options.get_host(), options.get_port())).await.err()?;
    (options.get_socket().is_none() && error.kind() == io::ErrorKind::ConnectionRefused).then_some(error)
}

pub(crate) async fn sqlite(path: &Path) -> sqlx::Result<SqlitePool> {
    let options = SqliteConnectOptions::new()
        .filename(std::path::absolute(path)?)
        .create_if_missing(true)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(LOCK_TIMEOUT)
        .disable_statement_logging();
    let pool = SqlitePoolOptions::new().max_connections(4).acquire_timeout(2 * LOCK_TIMEOUT);
    let pool = pool.test_before_acquire(false);
    match pool.clone().connect_with(options.clone()).await {
        // A reader needs a write-ahead log, and cannot make one in a read-only folder. Where there
        // is none, no process has the file open and everything is in it.
        Err(error)
            if SQLITE_CANNOT_MAKE_LOG.iter().any(|code| has_code(&error, code)) && is_at_rest(path) =>
        {
            pool.connect_with(options.read_only(true).immutable(true)).await
        }
        connected => connected,
    }
}

fn is_at_rest(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|path| {
        let mut log = path.into_os_string();
        log.push("-wal");
        !Path::new(&log).exists()
    })
}
