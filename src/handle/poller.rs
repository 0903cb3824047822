//! Writers may be other processes, and a pooler carries no notifications. So the log's head is
//! polled: once for all of a handle's waiting readers, and only while there are any.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use blobtend_projections::{Database, Recorded};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::Result;
use blobtend_reconciler::in_time;

pub(crate) const POLL_EVERY: Duration = Duration::from_millis(100);

/// After a larger commit, readers that want more than this fetch their own events.
const SHARED_EVENTS: usize = 1_000;

/// A handle's poller, which belongs to the readers that wait and ends with the last of them.
#[derive(Debug, Default)]
pub(crate) struct Feed(pub Mutex<Weak<Poller>>);

#[derive(Debug)]
pub(crate) struct Poller {
    pub news: watch::Receiver<Result<News>>,
    _task: AbortOnDropHandle<()>,
}

/// The latest move of the head.
#[derive(Debug, Clone)]
pub(crate) struct News {
    pub head: u64,
    /// From where the head was before.
    events: Arc<[Recorded]>,
}

impl Feed {
    pub fn poller(&self, database: &Database, position: u64) -> Arc<Poller> {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A poller ends with its first error, which it passes to those who wait.
        current.upgrade().filter(|poller| poller.news.borrow().is_ok()).unwrap_or_else(|| {
            let (sender, news) = watch::channel(Ok(News { head: position, events: Arc::default() }));
            let database = database.clone();
            let task = tokio::spawn(async move {
                let Err(error) = poll(&database, position, &sender).await;
                sender.send_modify(|news| *news = Err(error));
            });
            let poller = Arc::new(Poller { news, _task: AbortOnDropHandle::new(task) });
            *current = Arc::downgrade(&poller);
            poller
        })
    }
}

async fn poll(
    database: &Database,
    mut seen: u64,
    readers: &watch::Sender<Result<News>>,
) -> Result<std::convert::Infallible> {
    loop {
        tokio::time::sleep(POLL_EVERY).await;
        let head = in_time(database, database.head()).await?.position;
        if head != seen {
            let events = in_time(database, database.events_after(seen, SHARED_EVENTS)).await?;
            seen = events.last().map_or(head, |last| last.position.max(head));
            readers.send_modify(|news| *news = Ok(News { head: seen, events: events.into() }));
        }
    }
}

impl News {
    /// What the database would answer, if these events are enough to tell.
    pub fn after(&self, position: u64, limit: usize) -> Option<Vec<Recorded>> {
        let start = self.events.iter().position(|event| event.position - 1 == position)?;
        let events: Vec<_> = self.events.iter().skip(start).take(limit).cloned().collect();
        (events.len() == limit || events.last()?.position == self.head).then_some(events)
    }
}
