//! Sessions: what a browser keeps in place of a token. One opens the console only, for a while,
//! and ends with its token.

use std::sync::Arc;

use blobtend_domain::Digest;
use blobtend_projections::TokenRecord;
use chrono::{TimeDelta, Utc};

use super::signature::Purpose;
use crate::{Blobtend, Result};

const LASTS: TimeDelta = TimeDelta::hours(12);

impl Blobtend {
    /// `None` if the token is unknown or revoked.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub(crate) async fn open_session(&self, token: &str) -> Result<Option<(String, Arc<TokenRecord>)>> {
        let Some(record) = self.authenticate(token).await? else { return Ok(None) };
        let claim = format!("{}.{}", Digest::of(token), (Utc::now() + LASTS).timestamp());
        let signature = Purpose::Session.sign(claim.as_bytes(), &self.link_secret().await?);
        Ok(Some((format!("{claim}.{}", hex::encode(signature)), record)))
    }

    /// Whose session this is. `None` if it is forged or over, or its token is revoked.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub(crate) async fn resume_session(&self, session: &str) -> Result<Option<Arc<TokenRecord>>> {
        let Some((claim, hash, end, signature)) = parts(session) else { return Ok(None) };
        let is_ours = Purpose::Session.accepts(claim.as_bytes(), &signature.0, &self.link_secret().await?);
        if !is_ours || end <= Utc::now().timestamp() {
            return Ok(None);
        }
        self.token_with_hash(hash).await
    }
}

fn parts(session: &str) -> Option<(&str, Digest, i64, Digest)> {
    let (claim, signature) = session.rsplit_once('.')?;
    let (hash, end) = claim.split_once('.')?;
    Some((claim, hash.parse().ok()?, end.parse().ok()?, signature.parse().ok()?))
}
