//! A copy of a database has its original's hook and secret too, and must tell that hook nothing.

use std::time::Duration;

use blobtend_projections::{Database, Setting};
use blobtend_storage::Store;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::error::{Error, Result};
use crate::own::Ownership;

/// So that a busy hook does not cost a listing for each message.
const TRUSTED_FOR: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(3);

/// Set by a claim that moves the database, as that of a staging copy does.
#[derive(Debug, Serialize, Deserialize)]
pub struct HookPaused;

impl Setting for HookPaused {
    const NAME: &'static str = "hook_paused";
}

impl HookPaused {
    /// Why, and the next step.
    pub const ADVICE: &str = "the cache hook is paused, as it was set before this database moved and may be \
        another's; run `blobtend config set cache-hook URL` to go on, or `blobtend config unset cache-hook`";
}

#[derive(Debug)]
pub(super) struct Standing {
    store: Option<Store>,
    confirmed_at: Mutex<Option<Instant>>,
}

impl Standing {
    pub fn new(store: Option<Store>) -> Self {
        Self { store, confirmed_at: Mutex::default() }
    }

    /// Why this database may not speak, if that is so.
    pub async fn objection(&self, database: &Database) -> Result<Option<String>> {
        let mut confirmed_at = self.confirmed_at.lock().await;
        if confirmed_at.is_some_and(|at| at.elapsed() < TRUSTED_FOR) {
            return Ok(None);
        }
        if let Some(HookPaused) = database.setting().await? {
            return Ok(Some(HookPaused::ADVICE.to_owned()));
        }
        let ownership = match &self.store {
            Some(store) => timeout(PATIENCE, Ownership { database, store }.check()).await.ok(),
            None => None,
        };
        let why = match ownership {
            Some(Ok(verdict)) => verdict.err().map(|unproved| unproved.to_string()),
            // Caches must be emptied even while the store is down, so then the address is all there is.
            None | Some(Err(Error::Store(_))) => {
                database.marks().await?.claim.is_none().then(|| "this address is not claimed".to_owned())
            }
            Some(Err(error)) => return Err(error),
        };
        *confirmed_at = why.is_none().then(Instant::now);
        Ok(why.map(|why| format!("the cache hook is told nothing until ownership is proved: {why}")))
    }
}
