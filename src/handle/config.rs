//! The settings in force: the database's, and the handle's own.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use blobtend_domain::{LegacyTemplate, Retention, TrashPeriod};
use blobtend_projections::Secret;
use blobtend_reconciler::KeyPatterns;
use blobtend_storage::Place;
use serde::Serialize;

use super::recent::{Recent, RecentSettings, get_or_load};
use crate::{Blobtend, PublicUrl, Result};

/// The settings in force.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Config {
    /// Without its password.
    pub database: String,
    /// Where the images are.
    #[serde(flatten)]
    pub place: Place,
    /// This handle's own or the database's: see [`Settings::retention`](crate::Settings::retention).
    pub retention: Retention,
    /// How long the trash keeps a file.
    pub trash: TrashPeriod,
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
    /// The settings in force for this handle.
    pub async fn config(&self) -> Result<Config> {
        let database = self.db();
        Ok(Config {
            database: database.location().to_string(),
            place: self.place().clone(),
            retention: self.retention().await?,
            trash: database.setting().await?.unwrap_or_default(),
            public_url: database.setting().await?,
            key_patterns: database.setting().await?.unwrap_or_default(),
            legacy: database.setting().await?,
            cache_hook: database.hook().await?.map(|hook| hook.origin),
        })
    }

    /// Sets the window for every process on this database.
    pub async fn set_retention(&self, retention: Retention) -> Result<()> {
        self.shared.settings.check_retention(retention)?;
        self.db().set(&retention).await?;
        self.forget_recent_settings();
        Ok(())
    }

    pub(crate) async fn recent_settings(&self) -> Result<Arc<RecentSettings>> {
        let Recent { settings, changes, .. } = &self.shared.recent;
        let load = || async {
            Ok(Arc::new(RecentSettings {
                legacy: self.db().setting().await?,
                public_url: self.db().setting().await?,
                retention: self.retention().await?,
            }))
        };
        get_or_load(settings, changes.load(Ordering::Acquire), load).await
    }

    /// Makes this handle's next read see a setting that it has just changed.
    pub(crate) fn forget_recent_settings(&self) {
        self.shared.recent.changes.fetch_add(1, Ordering::Release);
    }

    pub(crate) async fn link_secret(&self) -> Result<Secret> {
        let load = || async { Ok(self.db().secret("links").await?) };
        get_or_load(&self.shared.recent.link_secret, (), load).await
    }
}
