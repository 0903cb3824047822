//! The handle, and what it reads and sets without touching an image.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use blobtend_domain::{Actor, LegacyTemplate, ObjectKey, Retention, RunId};
use blobtend_projections::{Database, Metadata, QueueEntry};
use blobtend_reconciler::{KeyPatterns, Kind, Reconciler, Run};
use blobtend_storage::{Place, Store};
use serde::Serialize;
use tokio::sync::{Mutex, OnceCell, Semaphore};

use crate::feed::Feed;
use crate::open::open_store;
use crate::recent::Recent;
use crate::retry::Background;
use crate::tokens::RecentTokens;
use crate::{PublicUrl, Result, Settings};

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
    pub database: Database,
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

/// The settings in force.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Config {
    /// Without its password.
    pub database: String,
    /// Where the images are.
    #[serde(flatten)]
    pub place: Place,
    /// This handle's own, or else the database's.
    pub retention: Retention,
    /// `None` where links are signed.
    pub public_url: Option<PublicUrl>,
    /// Those of the last claim.
    pub key_patterns: KeyPatterns,
    /// What reads of a default slot fall back to until it is first set.
    pub legacy: Option<LegacyTemplate>,
    /// Only its origin, as the rest of the URL may be a credential.
    pub cache_hook: Option<String>,
}

impl Blobtend {
    pub(crate) fn new(settings: Settings, database: Database, place: Place) -> Self {
        let image_checks =
            Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));
        let actor = settings.actor.clone();
        let shared = Shared {
            settings,
            database,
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
        let metadata = Metadata::numbered(self.actor.clone(), self.database().random() as u64);
        Metadata { on_behalf_of: self.on_behalf_of.clone(), ..metadata }
    }

    /// The latest runs, newest first.
    pub async fn runs(&self, limit: usize) -> Result<Vec<Run>> {
        self.runs_before(None, None, limit).await
    }

    /// A page of runs, of one kind or of all, newest first.
    pub async fn runs_before(
        &self,
        kind: Option<Kind>,
        before: Option<RunId>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        Ok(Run::latest(self.database(), kind, before.unwrap_or(RunId::MAX), limit).await?)
    }

    /// `None` if there is no such run.
    pub async fn run(&self, id: RunId) -> Result<Option<Run>> {
        Ok(Run::numbered(self.database(), id).await?)
    }

    /// Deleted keys whose bytes are not yet removed, in key order.
    pub async fn queue(&self, after: Option<&ObjectKey>, limit: usize) -> Result<Vec<QueueEntry>> {
        Ok(self.database().queue(after.map_or("", ObjectKey::as_str), limit).await?)
    }

    /// Makes one failed or parked removal, or all of them, due at the next run. Returns how many.
    pub async fn retry_removals(&self, key: Option<&ObjectKey>) -> Result<u64> {
        Ok(self.database().retry_removals(key).await?)
    }

    /// The settings in force for this handle.
    pub async fn config(&self) -> Result<Config> {
        let database = self.database();
        Ok(Config {
            database: database.location().to_string(),
            place: self.place().clone(),
            retention: self.retention().await?,
            public_url: database.setting().await?,
            key_patterns: database.setting().await?.unwrap_or_default(),
            legacy: database.setting().await?,
            cache_hook: database.hook().await?.map(|hook| hook.origin),
        })
    }

    /// Sets the window for every process on this database.
    pub async fn set_retention(&self, retention: Retention) -> Result<()> {
        self.shared.settings.check_retention(retention)?;
        self.database().set(&retention).await?;
        self.forget_recent_settings();
        Ok(())
    }

    /// Closes the database's connections, for every clone of this handle.
    pub async fn close(&self) {
        self.shared.background.stop().await;
        self.database().close().await;
    }

    /// The log itself, which is also a cqrs-es `PersistedEventRepository`.
    pub fn database(&self) -> &Database {
        &self.shared.database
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
        match self.shared.settings.retention {
            Some(retention) => Ok(retention),
            None => Ok(self.database().setting().await?.unwrap_or_default()),
        }
    }

    pub(crate) async fn reconciler(&self) -> Result<Reconciler> {
        let store = self.store().await?.clone().with_legacy(self.database().setting().await?);
        let (retention, removal) = (self.retention().await?, self.shared.settings.removal);
        Ok(Reconciler {
            database: self.database().clone(),
            store,
            actor: self.actor.clone(),
            on_behalf_of: self.on_behalf_of.clone(),
            retention,
            removal,
            delivers_backlog: true,
        })
    }

    /// Comes before any change of a pointer, so that no other database cleans up behind our back.
    pub(crate) async fn leave_mark(&self) -> Result<()> {
        let mut marked_at = self.shared.marked_at.lock().await;
        if marked_at.is_none_or(|at| at.elapsed() > MARK_AGAIN_AFTER) {
            self.reconciler().await?.leave_mark().await?;
            *marked_at = Some(Instant::now());
        }
        Ok(())
    }
}
