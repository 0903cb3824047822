//! The handle, and what its clones share.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use blobtend_domain::{Actor, Retention};
use blobtend_projections::{Database, Metadata};
use blobtend_reconciler::{Ownership, Reconciler};
use blobtend_storage::{Place, Store};
use tokio::sync::{Mutex, OnceCell, Semaphore};

use super::background::Background;
use super::event_log::EventLog;
use super::poller::Feed;
use super::recent::{Recent, RecentTokens};
use super::settings::open_store;
use crate::{Result, Settings};

/// Another database's `claim` drops our mark, so a process that lives on puts it back.
const MARK_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// A database and its store. Cheap to clone, and meant to be shared by a whole service.
#[derive(Debug, Clone)]
pub struct Blobtend {
    pub(crate) shared: Arc<Shared>,
    actor: Actor,
    on_behalf_of: Option<Actor>,
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub settings: Settings,
    log: EventLog,
    place: Place,
    /// Opened on first use: reading history needs no credentials for the store.
    store: OnceCell<Store>,
    marked_at: Mutex<Option<Instant>>,
    pub recent: Recent,
    /// Bounds the memory and the cores that checking images can take.
    pub image_checks: Arc<Semaphore>,
    pub recent_tokens: RecentTokens,
    pub background: Background,
    pub feed: Feed,
    pub scratch_folder: OnceLock<tempfile::TempDir>,
}

impl Blobtend {
    pub(crate) fn new(settings: Settings, database: Database, place: Place) -> Self {
        let image_checks =
            Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));
        let actor = settings.actor.clone();
        let shared = Shared {
            settings,
            log: EventLog(database),
            place,
            store: OnceCell::new(),
            marked_at: Mutex::default(),
            recent: Recent::default(),
            image_checks,
            recent_tokens: RecentTokens::default(),
            background: Background::default(),
            feed: Feed::default(),
            scratch_folder: OnceLock::new(),
        };
        Self { shared: Arc::new(shared), actor, on_behalf_of: None }
    }

    /// A handle whose commands history attributes to this actor.
    pub fn acting_as(&self, actor: Actor) -> Self {
        Self { shared: self.shared.clone(), actor, on_behalf_of: None }
    }

    /// A handle whose commands history also attributes to the end user for whom the actor works.
    pub fn on_behalf_of(self, user: Actor) -> Self {
        Self { on_behalf_of: Some(user), ..self }
    }

    /// For the events of a new request.
    pub(crate) fn metadata(&self) -> Metadata {
        let metadata = Metadata::numbered(self.actor.clone(), self.db().random() as u64);
        Metadata { on_behalf_of: self.on_behalf_of.clone(), ..metadata }
    }

    /// Closes the database's connections, for every clone of this handle.
    pub async fn close(&self) {
        self.shared.background.stop().await;
        self.db().close().await;
    }

    /// The log itself, as a cqrs-es `PersistedEventRepository`.
    pub fn database(&self) -> &EventLog {
        &self.shared.log
    }

    pub(crate) fn db(&self) -> &Database {
        &self.shared.log.0
    }

    /// For blobtend's own tests and benchmarks.
    #[cfg(feature = "test-hooks")]
    #[doc(hidden)]
    pub fn raw_database(&self) -> &Database {
        self.db()
    }

    /// The store and prefix that hold the images.
    pub fn place(&self) -> &Place {
        &self.shared.place
    }

    pub(crate) async fn store(&self) -> Result<&Store> {
        self.shared
            .store
            .get_or_try_init(|| async { open_store(&self.shared.settings, &self.shared.place) })
            .await
    }

    /// Read anew each time, as another process may change it.
    pub(crate) async fn retention(&self) -> Result<Retention> {
        let settings = &self.shared.settings;
        match settings.retention {
            Some(own) if settings.allow_short_retention => Ok(own),
            own => Ok(own.max(self.db().setting().await?).unwrap_or_default()),
        }
    }

    pub(crate) async fn reconciler(&self) -> Result<Reconciler> {
        let store = self.store().await?.clone();
        let (retention, removal) = (self.retention().await?, self.shared.settings.removal);
        Ok(Reconciler {
            database: self.db().clone(),
            store,
            actor: self.actor.clone(),
            on_behalf_of: self.on_behalf_of.clone(),
            retention,
            removal,
            delivers_backlog: true,
        })
    }

    pub(crate) async fn ownership(&self) -> Result<Ownership<'_>> {
        Ok(Ownership { database: self.db(), store: self.store().await? })
    }

    /// Comes before any change of a pointer, so that no other database cleans up behind our back.
    pub(crate) async fn leave_mark(&self) -> Result<()> {
        let mut marked_at = self.shared.marked_at.lock().await;
        if marked_at.is_none_or(|at| at.elapsed() > MARK_AGAIN_AFTER) {
            self.ownership().await?.leave_mark().await?;
            *marked_at = Some(Instant::now());
        }
        Ok(())
    }
}
