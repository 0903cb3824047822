//! Sessions: what a browser keeps in place of a token. One opens the console only, for a while,
//! and ends with its token or by signing out.

use std::sync::Arc;

use blobtend_domain::{Digest, Time};
use blobtend_projections::TokenRecord;
use chrono::TimeDelta;

use super::signature::Purpose;
use crate::{Blobtend, Result};

const LASTS: TimeDelta = TimeDelta::hours(12);

/// What a session's text says, under its signature.
struct Session {
    token_hash: Digest,
    expires_at: Time,
    /// Random, so that ending one session ends no other of the same token.
    id: Digest,
}

#[cfg_attr(not(feature = "server"), allow(dead_code))]
impl Blobtend {
    /// `None` if the token is unknown or revoked.
    pub(crate) async fn open_session(&self, token: &str) -> Result<Option<(String, Arc<TokenRecord>)>> {
        let Some(record) = self.authenticate(token).await? else { return Ok(None) };
        let end = (self.db().now().await? + LASTS).timestamp();
        let claim = format!("{}.{end}.{}", Digest::of(token), Digest(rand::random()));
        let signature = Purpose::Session.sign(claim.as_bytes(), &self.link_secret().await?);
        Ok(Some((format!("{claim}.{}", hex::encode(signature)), record)))
    }

    /// Whose session this is. `None` if it is forged or over, or its token is revoked.
    pub(crate) async fn resume_session(&self, text: &str) -> Result<Option<Arc<TokenRecord>>> {
        let Some(session) = self.genuine_session(text).await? else { return Ok(None) };
        if !self.db().is_session_open(session.id, session.expires_at).await? {
            return Ok(None);
        }
        self.token_with_hash(session.token_hash).await
    }

    /// From now on no process on this database resumes it.
    pub(crate) async fn end_session(&self, text: &str) -> Result<()> {
        let Some(session) = self.genuine_session(text).await? else { return Ok(()) };
        Ok(self.db().end_session(session.id, session.expires_at).await?)
    }

    async fn genuine_session(&self, text: &str) -> Result<Option<Session>> {
        let Some((claim, session, signature)) = parts(text) else { return Ok(None) };
        let is_ours = Purpose::Session.accepts(claim.as_bytes(), &signature.0, &self.link_secret().await?);
        Ok(is_ours.then_some(session))
    }
}

fn parts(text: &str) -> Option<(&str, Session, Digest)> {
    let (claim, signature) = text.rsplit_once('.')?;
    let (token_hash, rest) = claim.split_once('.')?;
    let (end, id) = rest.split_once('.')?;
    let session = Session {
        token_hash: token_hash.parse().ok()?,
        expires_at: Time::from_timestamp(end.parse().ok()?, 0)?,
        id: id.parse().ok()?,
    };
    Some((claim, session, signature.parse().ok()?))
}
