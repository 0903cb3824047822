//! The log as a cqrs-es repository, so that a program can replay it into views of its own.

use blobtend_domain::{Avatar, Event, OwnerId, Scope};
use cqrs_es::persist::{
    PersistedEventRepository, PersistenceError, ReplayStream, SerializedEvent, SerializedSnapshot,
};
use cqrs_es::{Aggregate, DomainEvent};
use postgres_es::PostgresEventRepository;
use serde_json::Value;

use super::batch::{Batch, Decided};
use super::{Metadata, Recorded};
use crate::db::pool::Pool;
use crate::error::Result;
use crate::{Database, Error};

const PAGE: usize = 1_000;

type Persisted<T> = Result<T, PersistenceError>;

impl PersistedEventRepository for Database {
    async fn get_events<A: Aggregate>(&self, owner: &str) -> Persisted<Vec<SerializedEvent>> {
        self.get_last_events::<A>(owner, 0).await
    }

    async fn get_last_events<A: Aggregate>(
        &self,
        owner: &str,
        after: usize,
    ) -> Persisted<Vec<SerializedEvent>> {
        // postgres-es names its statements.
        if let Pool::Postgres(connections) = &self.pool
            && !self.is_behind_pooler()
        {
            let stock =
                PostgresEventRepository::new(connections.pool.clone()).with_tables("blobtend.events", "");
            let events = stock.get_last_events::<A>(owner, after).await?;
            // postgres-es takes any version. `history` says which event is not understood.
            if events.iter().all(|event| event.event_version == Event::VERSION) {
                return Ok(events);
            }
        }
        let owner = owner.parse().map_err(Error::from)?;
        self.history(&owner, after as u64, usize::MAX).await?.iter().map(serialized).collect()
    }

    /// There are none: cqrs-es 0.5 applies new events to its snapshots twice.
    async fn get_snapshot<A: Aggregate>(&self, _: &str) -> Persisted<Option<SerializedSnapshot>> {
        Ok(None)
    }

    /// Goes through the same append as every other write, projections included. It takes the
    /// caller's decision on trust, so it takes none that removes bytes.
    async fn persist<A: Aggregate>(
        &self,
        serialized: &[SerializedEvent],
        _: Option<(String, Value, usize)>,
    ) -> Persisted<()> {
        let Some(first) = serialized.first() else { return Ok(()) };
        let owner: OwnerId = first.aggregate_id.parse().map_err(Error::from)?;
        let metadata: Metadata = serde_json::from_value(first.metadata.clone())?;
        let payloads = serialized.iter().map(|event| serde_json::from_value(event.payload.clone()));
        let mut events = payloads.collect::<Result<Vec<Event>, _>>()?;

        if events.iter().any(|event| matches!(event, Event::Deleted { .. })) {
            let why = "only blobtend's own erase and cleanup may delete a key";
            return Err(PersistenceError::UnknownError(why.into()));
        }

        let on = self.load(&owner, Scope::Narrow(None), &[]).await?;
        // A framework's facts are as old as the framework, and retention counts from these times.
        for event in &mut events {
            if let Event::Uploaded { at, .. } | Event::Selected { at, .. } | Event::Superseded { at, .. } =
                event
            {
                *at = on.facts.now;
            }
        }
        let mut batch = Batch::default();
        batch.add(0, Decided { owner: &owner, on: &on, events: &events, metadata: &metadata, by: None })?;
        if first.sequence as u64 != on.sequence + 1 || !self.append(&batch).await?.is_empty() {
            return Err(PersistenceError::OptimisticLockError);
        }
        Ok(())
    }

    async fn stream_events<A: Aggregate>(&self, owner: &str) -> Persisted<ReplayStream> {
        let events = self.get_events::<A>(owner).await?;
        let (mut feed, stream) = ReplayStream::new(events.len() + 1);
        for event in events {
            feed.push(Ok(event)).await?;
        }
        Ok(stream)
    }

    /// In position order. Unlike postgres-es's stream, an error does not look like the end.
    async fn stream_all_events<A: Aggregate>(&self) -> Persisted<ReplayStream> {
        let (database, (mut feed, stream)) = (self.clone(), ReplayStream::new(PAGE));
        tokio::spawn(async move {
            let mut position = 0;
            loop {
                let page = match database.events_after(position, PAGE).await {
                    Ok(page) if page.is_empty() => return Ok(()),
                    Ok(page) => page,
                    Err(error) => return feed.push(Err(error.into())).await,
                };
                for recorded in page {
                    position = recorded.position;
                    feed.push(serialized(&recorded)).await?;
                }
            }
        });
        Ok(stream)
    }
}

fn serialized(recorded: &Recorded) -> Persisted<SerializedEvent> {
    Ok(SerializedEvent {
        aggregate_id: recorded.owner.to_string(),
        sequence: recorded.sequence as usize,
        aggregate_type: Avatar::TYPE.to_owned(),
        event_type: recorded.event.event_type(),
        event_version: recorded.event.event_version(),
        payload: serde_json::to_value(&recorded.event)?,
        metadata: serde_json::to_value(&recorded.metadata)?,
    })
}

impl From<Error> for PersistenceError {
    fn from(error: Error) -> Self {
        Self::UnknownError(Box::new(error))
    }
}
