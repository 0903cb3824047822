//! Tokens: who may use the HTTP service, and for what.

use std::fmt;
use std::sync::Arc;

use blobtend_domain::{Actor, Digest, Role};
use blobtend_projections::TokenRecord;
use serde::Serialize;

use crate::{Blobtend, Error, Result};

/// Lets a secret scanner, or a person, tell what has leaked.
const PREFIX: &str = "blobtend_";

/// A token, at the one time when it can be seen.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct NewToken {
    /// What a client sends as `Authorization: Bearer`.
    pub token: String,
    /// What the database keeps, beside its hash.
    #[serde(flatten)]
    pub record: TokenRecord,
}

impl Blobtend {
    /// Makes a token for the HTTP API. No two that are in force have the same name.
    pub async fn create_token(&self, name: &Actor, role: Role) -> Result<NewToken> {
        // With 256 random bits there is nothing to guess, so a fast hash is as good as a slow one.
        let token = format!("{PREFIX}{}", Digest(rand::random()));
        let record = self.db().add_token(Digest::of(&token), name, role).await?;
        Ok(NewToken { token, record: record.ok_or_else(|| Error::TokenExists(name.clone()))? })
    }

    /// Every token that was ever made, oldest first.
    pub async fn tokens(&self) -> Result<Vec<TokenRecord>> {
        Ok(self.db().tokens().await?)
    }

    /// The token stops working in every process within about a second.
    pub async fn revoke_token(&self, name: &Actor) -> Result<TokenRecord> {
        self.db().revoke_token(name).await?.ok_or(Error::NoSuchToken)
    }

    /// Whose token this is. `None` if it is unknown or revoked.
    pub async fn authenticate(&self, token: &str) -> Result<Option<Arc<TokenRecord>>> {
        if !token.starts_with(PREFIX) {
            return Ok(None);
        }
        self.token_with_hash(Digest::of(token)).await
    }

    pub(crate) async fn token_with_hash(&self, hash: Digest) -> Result<Option<Arc<TokenRecord>>> {
        let look_up = async { Ok(self.db().token(hash).await?.map(Arc::new)) };
        self.shared.recent_tokens.0.try_get_with(hash.0, look_up).await.map_err(Arc::unwrap_or_clone)
    }
}

impl fmt::Debug for NewToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewToken").field("record", &self.record).finish_non_exhaustive()
    }
}
