//! The log as a program outside blobtend may use it.

use blobtend_projections::Database;
use cqrs_es::Aggregate;
use cqrs_es::persist::{
    PersistedEventRepository, PersistenceError, ReplayStream, SerializedEvent, SerializedSnapshot,
};
use serde_json::Value;

type Persisted<T> = Result<T, PersistenceError>;

/// The log as a cqrs-es repository, so that a program can replay it into views of its own.
/// Clones share one pool.
#[derive(Debug, Clone)]
pub struct EventLog(pub(super) Database);

impl PersistedEventRepository for EventLog {
    async fn get_events<A: Aggregate>(&self, owner: &str) -> Persisted<Vec<SerializedEvent>> {
        self.0.get_events::<A>(owner).await
    }

    async fn get_last_events<A: Aggregate>(
        &self,
        owner: &str,
        after: usize,
    ) -> Persisted<Vec<SerializedEvent>> {
        self.0.get_last_events::<A>(owner, after).await
    }

    async fn get_snapshot<A: Aggregate>(&self, owner: &str) -> Persisted<Option<SerializedSnapshot>> {
        self.0.get_snapshot::<A>(owner).await
    }

    async fn persist<A: Aggregate>(
        &self,
        events: &[SerializedEvent],
        snapshot: Option<(String, Value, usize)>,
    ) -> Persisted<()> {
        self.0.persist::<A>(events, snapshot).await
    }

    async fn stream_events<A: Aggregate>(&self, owner: &str) -> Persisted<ReplayStream> {
        self.0.stream_events::<A>(owner).await
    }

    async fn stream_all_events<A: Aggregate>(&self) -> Persisted<ReplayStream> {
        self.0.stream_all_events::<A>().await
    }
}
