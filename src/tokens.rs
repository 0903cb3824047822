//! Tokens: who may use the HTTP service, and for what.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use blobtend_domain::{Actor, Digest, Role};
use blobtend_projections::TokenRecord;
use moka::future::Cache;
use serde::Serialize;

use crate::{Blobtend, Error, Result};

/// Lets a secret scanner, or a person, tell what has leaked.
const PREFIX: &str = "blobtend_";
/// How long a revoked token may go on working.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
const REMEMBERED: u64 = 10_000;

/// A token, at the one time when it can be seen.
#[derive(Clone, Serialize)]
pub struct NewToken {
    /// What a client sends as `Authorization: Bearer`.
    pub token: String,
    /// What the database keeps, beside its hash.
    #[serde(flatten)]
    pub record: TokenRecord,
}

/// What the database lately said of each token's hash.
pub(crate) struct RecentTokens(Cache<[u8; 32], Option<Arc<TokenRecord>>>);

impl Blobtend {
    /// Makes a token for the HTTP API. No two that are in force have the same name.
    pub async fn create_token(&self, name: &Actor, role: Role) -> Result<NewToken> {
        // With 256 random bits there is nothing to guess, so a fast hash is as good as a slow one.
        let token = format!("{PREFIX}{}", Digest(rand::random()));
        let record = self.database().add_token(Digest::of(&token), name, role).await?;
        Ok(NewToken { token, record: record.ok_or_else(|| Error::TokenExists(name.clone()))? })
    }

    /// Every token that was ever made, oldest first.
    pub async fn tokens(&self) -> Result<Vec<TokenRecord>> {
        Ok(self.database().tokens().await?)
    }

    /// The token stops working in every process within about a second.
    pub async fn revoke_token(&self, name: &Actor) -> Result<TokenRecord> {
        self.database().revoke_token(name).await?.ok_or(Error::NoSuchToken)
    }

    /// Whose token this is. `None` if it is unknown or revoked.
    pub async fn authenticate(&self, token: &str) -> Result<Option<Arc<TokenRecord>>> {
        if !token.starts_with(PREFIX) {
            return Ok(None);
        }
        self.token_with_hash(Digest::of(token)).await
    }

    pub(crate) async fn token_with_hash(&self, hash: Digest) -> Result<Option<Arc<TokenRecord>>> {
        let look_up = async { Ok(self.database().token(hash).await?.map(Arc::new)) };
        self.shared.recent_tokens.0.try_get_with(hash.0, look_up).await.map_err(Arc::unwrap_or_clone)
    }
}

impl Default for RecentTokens {
    fn default() -> Self {
        Self(Cache::builder().max_capacity(REMEMBERED).time_to_live(TRUSTED_FOR).build())
    }
}

impl fmt::Debug for RecentTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RecentTokens")
    }
}

impl fmt::Debug for NewToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewToken").field("record", &self.record).finish_non_exhaustive()
    }
}
