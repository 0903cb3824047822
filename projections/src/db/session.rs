//! Whether a PostgreSQL session is ours alone, and the settings that blobtend's statements need.
//!
//! Behind a pooler, each transaction may run in another session, which other clients use too. So
//! there nothing is left in one: settings are local to a transaction, and statements have no names.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sqlx::{Executor, PgConnection};

/// Compiling one of these short statements takes far longer than running it. Until a freshly
/// imported table is analysed, a bitmap scan would read and sort all of it for each page.
const PLANNING: &str = "('jit', 'off'), ('enable_bitmapscan', 'off')";

/// sqlx sends these when it connects. A pooler connects by itself, and `SET`s them afterwards.
const IS_OUR_OWN: &str = "(SELECT bool_and(source = 'client') FROM pg_settings
                           WHERE name IN ('application_name', 'DateStyle', 'TimeZone'))";

/// What is known of one pool's sessions. Once one is found to be shared, all are taken to be.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sessions {
    are_shared: Arc<AtomicBool>,
}

impl Sessions {
    pub fn are_shared(&self) -> bool {
        self.are_shared.load(Ordering::Relaxed)
    }

    /// Sets up a new connection's session, unless it is shared. Under a stricter isolation, a
    /// statement that waits for another's lock would fail.
    pub async fn greet(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let set_up = format!(
            "SELECT set_config(name, value, false)
             FROM (VALUES {PLANNING}, ('default_transaction_isolation', 'read committed')) AS wanted(name, value)
             WHERE {IS_OUR_OWN}"
        );
        if connection.execute(set_up.as_str()).await?.rows_affected() == 0 {
            self.are_shared.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// The statements that `begin` a transaction, and then what a shared session lacks.
pub(crate) fn in_shared_session(begin: &str) -> String {
    format!("{begin}; SELECT set_config(name, value, true) FROM (VALUES {PLANNING}) AS wanted(name, value)")
}

/// What to add to an error that only a pooler causes.
pub(crate) fn pooler_advice(error: &sqlx::Error) -> &'static str {
    const NO_SUCH_STATEMENT: &str = "26000";
    const STATEMENT_EXISTS: &str = "42P05";
    let Some(error) = error.as_database_error() else { return "" };
    if error.message().contains("statement pooling") {
        "; set the pooler's pool_mode to transaction or session"
    } else if error.message().contains("unsupported startup parameter") {
        "; the pooler refuses `options`, so take them out of the database URL and PGOPTIONS"
    } else if matches!(error.code().as_deref(), Some(NO_SUCH_STATEMENT | STATEMENT_EXISTS)) {
        "; a pooler that blobtend does not recognise shares its sessions, so use that pooler's session \
         mode or connect to PostgreSQL itself"
    } else {
        ""
    }
}
