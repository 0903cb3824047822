//! Why a key is kept, or gone.

use blobtend_domain::{Invalid, ObjectKey};
use blobtend_reconciler::{Explanation, Inquiry};
use blobtend_storage::StoreLocation;
use percent_encoding::percent_decode_str;

use crate::access::links::Grant;
use crate::{Blobtend, Error, Result};

/// A few times the longest key, which escaping makes three times as long.
const MAX_URL_BYTES: usize = 16_384;
/// The most folders that a URL may have in front of the key.
const MAX_FOLDERS_BEFORE: usize = 16;

impl Blobtend {
    /// The whole life of a stored name, and what cleanup makes of it now. It changes nothing, and
    /// answers from the log alone if the store cannot be asked.
    ///
    /// It also takes the key out of an `s3://…`, public or signed URL. No answer or error repeats the
    /// rest of the URL.
    pub async fn explain(&self, name: &str) -> Result<Explanation> {
        let name = self.name_in(name).await?;
        let store = match self.store().await {
            Err(Error::Store(why)) => Err(why.to_string()),
            opened => Ok(opened?.clone()),
        };
        let (database, prefix, retention) = (self.db(), &self.place().prefix, self.retention().await?);
        Ok(Inquiry { database, prefix, retention, store }.explain(&name).await?)
    }

    /// The stored name in a key, a store's URL or a link, with no signature.
    pub(crate) async fn name_in(&self, text: &str) -> Result<String> {
        if text.is_empty() || text.len() > MAX_URL_BYTES {
            return Err(Invalid::new("key", "is empty, or far too long to be one").into());
        }
        if self.first_recorded(&[text]).await?.is_some() {
            return Ok(text.to_owned());
        }
        let (store, pasted) = (&self.place().store, text.trim());
        let path = pasted.split(['?', '#']).next().unwrap_or_default();
        if let Some((_, token)) = path.rsplit_once("/links/")
            && let Some(key) = Grant::key_named_by(token)
        {
            return Ok(key.to_string());
        }
        if let Some(name) = name_in_store(store, pasted) {
            return Ok(without_signature(name).to_owned());
        }
        match path.split_once("://") {
            Some((scheme, rest)) if ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web)) => {
                self.name_in_path(rest.split_once('/').map_or("", |(_, path)| path)).await
            }
            Some((scheme, _)) if !scheme.contains('/') => {
                Err(Invalid::new("URL", format!("is not in this database's store, {store}")).into())
            }
            _ if without_signature(text) != text => self.name_in_path(path).await,
            // Its token may be cut short, and is still half a secret.
            _ if pasted.starts_with("/links/") => {
                Err(Invalid::new("link", "is cut short or altered, and names no key").into())
            }
            _ => Ok(text.to_owned()),
        }
    }

    /// A URL's path may have a bucket, an account or a CDN's folders in front of the key.
    async fn name_in_path(&self, path: &str) -> Result<String> {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let starts = [0].into_iter().chain(path.match_indices('/').map(|(slash, _)| slash + 1));
        let tails: Vec<_> = starts.take(MAX_FOLDERS_BEFORE).map(|start| &path[start..]).collect();
        let (settings, place) = (self.recent_settings().await?, self.place());
        let is_legacy = |name: &str| settings.legacy.as_ref().is_some_and(|it| it.owner_of(name).is_some());
        let is_ours = |name: &&str| is_legacy(name) || name.starts_with(place.prefix.as_str());
        let base = settings.public_url.as_ref().map(ToString::to_string).unwrap_or_default();
        // The bucket may well be named like the prefix.
        let folders = [base.splitn(4, '/').nth(3), place.store.bucket()].into_iter().flatten();
        let inside = folders.filter_map(|folder| path.strip_prefix(folder)?.strip_prefix('/'));
        let likeliest = inside.chain(tails.iter().copied()).find(is_ours);
        match self.first_recorded(&tails).await?.or(likeliest) {
            Some(name) if !name.is_empty() && !path.starts_with("links/") => Ok(name.to_owned()),
            _ => {
                let why = format!("names no key that the log knows, and none under `{}`", place.prefix);
                Err(Invalid::new("URL", why).into())
            }
        }
    }

    async fn first_recorded<'a>(&self, names: &[&'a str]) -> Result<Option<&'a str>> {
        let keys: Vec<ObjectKey> = names.iter().filter_map(|name| name.parse().ok()).collect();
        let known = self.db().last_events(&keys.iter().collect::<Vec<_>>()).await?;
        Ok(names.iter().copied().find(|name| known.iter().any(|last| last.event.key().as_str() == *name)))
    }
}

/// What follows `s3://bucket/` or the store's directory. Such names are not escaped.
fn name_in_store<'a>(store: &StoreLocation, text: &'a str) -> Option<&'a str> {
    let text = text.strip_prefix("file://").unwrap_or(text);
    text.strip_prefix(&store.to_string())?.strip_prefix('/').filter(|name| !name.is_empty())
}

/// A name may hold a question mark, but what looks like a signature must not be repeated.
fn without_signature(name: &str) -> &str {
    let is_signed =
        |query: &str| ["sig=", "signature=", "token=", "credential="].iter().any(|it| query.contains(it));
    name.split_once('?').filter(|(_, query)| is_signed(&query.to_lowercase())).map_or(name, |(name, _)| name)
}
