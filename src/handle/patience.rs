//! A limit on how long a task that lives on waits for the database.

use std::time::Duration;

use blobtend_projections::Database;

use crate::Result;

/// For one short statement. A connection that is cut without a word would wait for ever.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) async fn in_time<T>(
    database: &Database,
    statement: impl Future<Output = Result<T, blobtend_projections::Error>>,
) -> Result<T> {
    let silence = |_| blobtend_projections::Error::Open {
        location: database.location().to_string(),
        why: "it gave no answer in time".into(),
    };
    Ok(tokio::time::timeout(PATIENCE, statement).await.map_err(silence)??)
}
