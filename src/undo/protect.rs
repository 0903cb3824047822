//! Keeping files from cleanup and from erases, by hand.

use blobtend_domain::{Invalid, LegacyTemplate, ObjectKey};
use blobtend_projections::Protection;

use crate::{Blobtend, Result};

const LONGEST_REASON: usize = 1_000;

impl Blobtend {
    /// Keeps a key, or every key that a glob matches now or later, until that is lifted. In a glob, `*`
    /// stands for anything, slashes too, and `?` for one character. Returns how many removals it called off.
    pub async fn protect(&self, key_or_glob: &str, why: Option<&str>) -> Result<u64> {
        let key = self.protectable(key_or_glob).await?;
        if why.is_some_and(|why| why.chars().count() > LONGEST_REASON || why.contains(char::is_control)) {
            return Err(Invalid::new("reason", "must be one line of at most 1,000 characters").into());
        }
        Ok(self.db().protect(key.as_str(), why.filter(|why| !why.trim().is_empty())).await?)
    }

    /// Lifts the protections of every key that a glob matches, whatever set them. Returns how many keys.
    pub async fn unprotect_matching(&self, glob: &str) -> Result<u64> {
        Ok(self.db().lift_matching(glob.parse::<ObjectKey>()?.as_str()).await?)
    }

    /// Lifts the protections of one key or glob, as [`protections`](Self::protections) spells it. An import sets
    /// its own again while its table has the cause.
    pub async fn unprotect(&self, key_or_glob: &str) -> Result<u64> {
        let key: ObjectKey = key_or_glob.parse()?;
        match (self.db().lift(key.as_str()).await?, self.db().protections_of(&key).await?.first()) {
            (0, Some(Protection { key: glob, .. })) => Err(Invalid::new(
                "key",
                format!("{key} is protected by the glob {glob}, which can be lifted only whole"),
            )
            .into()),
            (0, None) => Err(Invalid::new(
                "key",
                format!("{key} is not protected; `blobtend protect list` shows what is, and `protect remove --matching` lifts many at once"),
            )
            .into()),
            (lifted, _) => Ok(lifted),
        }
    }

    /// Each reason to keep the next `limit` keys and globs after this one, in byte order.
    pub async fn protections(&self, after: Option<&str>, limit: usize) -> Result<Vec<Protection>> {
        Ok(self.db().protections(after.unwrap_or_default(), limit).await?)
    }

    /// A protection that matches nothing that cleanup looks at would give false comfort.
    async fn protectable(&self, text: &str) -> Result<ObjectKey> {
        if text.ends_with('/') {
            return Err(
                Invalid::new("key", "names a folder; end it with /* to protect all that it holds").into()
            );
        }
        let is_url = text.contains("://");
        let key: ObjectKey = if is_url { self.name_in(text).await?.parse()? } else { text.parse()? };
        let legacy: Option<LegacyTemplate> = self.db().setting().await?;
        let prefix = &self.place().prefix;
        let start = key.as_str().split(['*', '?']).next().unwrap_or_default();
        let may_lie_in =
            |folder: &str| start.starts_with(folder) || start != key.as_str() && folder.starts_with(start);
        if may_lie_in(prefix.as_str())
            || legacy.is_some_and(|template| may_lie_in(template.folder().as_str()))
        {
            return Ok(key);
        }
        let why = format!(
            "{key} lies outside the prefix, where nothing is removed; a whole key starts with {}",
            prefix.as_str()
        );
        Err(Invalid::new("key", why).into())
    }
}
