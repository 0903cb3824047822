//! Everyone's events in order, for readers that follow the log.

use std::time::Duration;

use blobtend_projections::{Database, Recorded};

use crate::{Blobtend, Error, Result};

impl Blobtend {
    /// Up to `limit` events after `position`, oldest first; 0 is the start. None is ever skipped.
    ///
    /// If there are none yet, it waits up to `wait` for some, and then returns an empty list. The
    /// future may be dropped at any time.
    pub async fn events_after(&self, position: u64, limit: usize, wait: Duration) -> Result<Vec<Recorded>> {
        let events = read(self.db(), position, limit).await?;
        if !events.is_empty() || limit == 0 || wait.is_zero() {
            return Ok(events);
        }
        tokio::time::timeout(wait, self.await_events(position, limit)).await.unwrap_or(Ok(events))
    }

    async fn await_events(&self, position: u64, limit: usize) -> Result<Vec<Recorded>> {
        let poller = self.shared.feed.poller(self.db(), position);
        let mut receiver = poller.news.clone();
        loop {
            let news = receiver.borrow_and_update().clone()?;
            if news.head != position {
                let events = match news.after(position, limit) {
                    Some(events) => events,
                    None => read(self.db(), position, limit).await?,
                };
                if !events.is_empty() {
                    return Ok(events);
                }
            }
            if receiver.changed().await.is_err() {
                return Ok(Vec::new());
            }
        }
    }
}

async fn read(database: &Database, position: u64, limit: usize) -> Result<Vec<Recorded>> {
    let events = database.events_after(position, limit).await?;
    if events.is_empty() {
        let head = database.head().await?.position;
        if position > head {
            return Err(Error::BeyondTheLog { position, head });
        }
    }
    Ok(events)
}

#[cfg(test)]
mod tests {
    use blobtend_testkit::png;
    use futures::future::join_all;

    use super::*;
    use crate::Settings;
    use crate::handle::poller::POLL_EVERY;

    #[tokio::test]
    async fn readers_share_one_poller_which_ends_with_the_last_of_them() {
        let folder = tempfile::tempdir().unwrap();
        let settings = Settings {
            database: crate::DatabaseLocation::Sqlite(folder.path().join("events.db")),
            store: Some(folder.path().join("objects").to_str().unwrap().parse().unwrap()),
            store_options: Some(crate::StoreOptions::default()),
            ..Settings::default()
        };
        let blobtend = Blobtend::open(settings).await.unwrap();
        let waiting = || blobtend.shared.feed.0.lock().unwrap().strong_count();

        let readers = join_all((0..1_000).map(|_| blobtend.events_after(0, 10, Duration::from_secs(60))));
        let writer = async {
            while waiting() < 1_000 {
                tokio::time::sleep(POLL_EVERY).await;
            }
            blobtend.avatar(&"42".parse().unwrap()).upload(png(1)).await.unwrap();
        };
        let both = tokio::time::timeout(Duration::from_secs(60), async { tokio::join!(readers, writer) });
        assert!(both.await.unwrap().0.into_iter().all(|events| events.unwrap().len() == 3));
        assert_eq!(waiting(), 0);

        let dropped = tokio::time::timeout(POLL_EVERY, blobtend.events_after(3, 10, Duration::MAX)).await;
        assert!(dropped.is_err());
        assert_eq!(waiting(), 0);
    }
}
