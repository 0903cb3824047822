//! What every read needs from the database besides its pointer, kept for a moment.
//!
//! No command and no cleanup decides on these copies.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use blobtend_domain::{LegacyTemplate, Retention};
use blobtend_projections::{Secret, TokenRecord};
use moka::future::Cache;

use crate::{Error, PublicUrl, Result};

const SETTINGS_KEPT_FOR: Duration = Duration::from_secs(1);
/// Longer, as it does not change.
const SECRET_KEPT_FOR: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct RecentSettings {
    pub legacy: Option<LegacyTemplate>,
    pub public_url: Option<PublicUrl>,
    pub retention: Retention,
}

#[derive(Debug)]
pub(crate) struct Recent {
    /// By the count of changes: a load that began before a change cannot pass for one after it.
    pub(super) settings: Cache<u64, Arc<RecentSettings>>,
    pub(super) changes: AtomicU64,
    pub(super) link_secret: Cache<(), Secret>,
}

impl Default for Recent {
    fn default() -> Self {
        Self {
            settings: Cache::builder().time_to_live(SETTINGS_KEPT_FOR).build(),
            changes: AtomicU64::new(0),
            link_secret: Cache::builder().time_to_live(SECRET_KEPT_FOR).build(),
        }
    }
}

pub(super) async fn get_or_load<K, V, F>(cache: &Cache<K, V>, key: K, load: impl FnOnce() -> F) -> Result<V>
where
    K: std::hash::Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
    F: Future<Output = Result<V>>,
{
    match cache.get(&key).await {
        Some(value) => Ok(value),
        // Boxed, so that the rare load does not make every read's future large.
        None => Box::pin(cache.try_get_with(key, load())).await.map_err(Arc::<Error>::unwrap_or_clone),
    }
}

/// How long a revoked token may go on working.
const TOKEN_TRUSTED_FOR: Duration = Duration::from_secs(1);

const TOKENS_REMEMBERED: u64 = 10_000;

/// What the database lately said of each token's hash.
pub(crate) struct RecentTokens(pub Cache<[u8; 32], Option<Arc<TokenRecord>>>);

impl Default for RecentTokens {
    fn default() -> Self {
        Self(Cache::builder().max_capacity(TOKENS_REMEMBERED).time_to_live(TOKEN_TRUSTED_FOR).build())
    }
}

impl fmt::Debug for RecentTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RecentTokens")
    }
}
