//! Where a browser gets an image: a public URL, one that the store signs, or blobtend's own.

mod public;
mod token;

use std::fmt;

use blobtend_domain::{ObjectKey, OwnerId, Scope, Term, Time};
use blobtend_projections::{Loaded, Pointer};
use blobtend_storage::{Access, SignedUrl};
use chrono::Utc;
use futures::{StreamExt, TryStreamExt};

use crate::{Blobtend, Download, Error, Result};
pub use public::PublicUrl;
pub(crate) use token::Grant;

/// Only RSA, for GCS, takes long enough to gain from it.
const SIGNED_AT_ONCE: usize = 4;

/// Whoever has it can read the image, with no other credential.
#[derive(Clone, PartialEq, Eq)]
pub struct Link {
    /// blobtend's own links are relative: `/links/<token>`.
    pub url: String,
    /// `None` for a public URL.
    pub expires_at: Option<Time>,
}

impl Blobtend {
    /// `None` for a pointer with no image. The link stays the same for half its lifetime, on every
    /// process with the same settings and keys, so at least half is left when it is handed out.
    pub async fn link(&self, pointer: &Pointer) -> Result<Option<Link>> {
        let Some(key) = &pointer.key else { return Ok(None) };
        let recent = self.recent_settings().await?;
        if let Some(base) = &recent.public_url {
            return Ok(Some(Link { url: base.of(key), expires_at: None }));
        }
        let term = self.shared.settings.link_lifetime_under(recent.retention).term(key, Utc::now());
        let SignedUrl { url, .. } = self.sign(Access::Read, &pointer.owner, key, term).await?;
        Ok(Some(Link { url, expires_at: Some(term.end) }))
    }

    /// For the answer to a repeated request, whose image may have been erased since: `None` then.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub(crate) async fn link_unless_deleted(&self, pointer: &Pointer) -> Result<Option<Link>> {
        let Some(key) = &pointer.key else { return Ok(None) };
        let Loaded { avatar, facts, .. } =
            self.db().load(&pointer.owner, Scope::Narrow(None), &[key]).await?;
        let is_deleted =
            avatar.object(key).map_or(facts.erasures > 0, |_| avatar.servable(key, &facts).is_err());
        if is_deleted { Ok(None) } else { self.link(pointer).await }
    }

    /// The [`link`](Self::link) of each pointer, in order.
    pub async fn links(&self, pointers: &[Pointer]) -> Result<Vec<Option<Link>>> {
        let links = futures::stream::iter(0..pointers.len()).map(|n| self.link(&pointers[n]));
        links.buffered(SIGNED_AT_ONCE).try_collect().await
    }

    /// What one of blobtend's own links leads to, and when the link expires. `token` is what follows
    /// `/links/`. A key that has been deleted since is [`Error::Missing`].
    pub async fn follow_link(&self, token: &str) -> Result<(Download, Time)> {
        let (Grant { key, expires_at, .. }, Loaded { avatar, facts, .. }) =
            self.redeem(Access::Read, token).await?;
        let download = match avatar.object(&key) {
            Some(_) if let Ok(verified) = avatar.servable(&key, &facts) => {
                self.stream_object(&key, Some(verified.size), verified.content.as_ref()).await?
            }
            // A legacy key, which an erase ends even if it could not record it.
            None if facts.erasures == 0 && facts.taken.is_empty() => {
                self.stream_object(&key, None, None).await?
            }
            _ => return Err(Error::Missing(key)),
        };
        Ok((download, expires_at))
    }

    /// Makes every link the permanent `BASE/key`, for every process on this database, or ends that.
    pub async fn set_public_url(&self, base: Option<PublicUrl>) -> Result<()> {
        match base {
            Some(base) => self.db().set(&base).await?,
            None => self.db().unset::<PublicUrl>().await?,
        }
        self.forget_recent_settings();
        Ok(())
    }

    /// The store's own URL where it can sign one, and otherwise blobtend's.
    pub(crate) async fn sign(
        &self,
        access: Access,
        owner: &OwnerId,
        key: &ObjectKey,
        term: Term,
    ) -> Result<SignedUrl> {
        if !self.shared.settings.own_links
            && let Some(signed) = self.store().await?.sign(access, key, term).await?
        {
            return Ok(signed);
        }
        let grant = Grant { owner: owner.clone(), key: key.clone(), expires_at: term.end };
        Ok(format!("/links/{}", grant.token(access, &self.link_secret().await?)).into())
    }

    /// What a token grants, and what the log says of its key by now.
    pub(crate) async fn redeem(&self, access: Access, token: &str) -> Result<(Grant, Loaded)> {
        let grant = Grant::read(token, access, &self.link_secret().await?).ok_or(Error::BadLink)?;
        if grant.expires_at <= Utc::now() {
            return Err(Error::LinkExpired);
        }
        let loaded = self.db().load(&grant.owner, Scope::Narrow(None), &[&grant.key]).await?;
        Ok((grant, loaded))
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link").field("expires_at", &self.expires_at).finish_non_exhaustive()
    }
}
