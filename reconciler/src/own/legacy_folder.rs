//! A legacy template can name a folder outside the prefix, which then needs a mark of its own.

use std::collections::BTreeSet;

use blobtend_domain::{Digest, LegacyTemplate, Prefix};
use blobtend_projections::{Database, Setting};
use blobtend_storage::{Bookkeeping, Store};
use serde::{Deserialize, Serialize};

use crate::error::{Result, Unproved};

/// Set by a claim that moves the database. A staging copy that moves to a prefix of its own still has
/// its original's template.
#[derive(Serialize, Deserialize)]
pub(crate) struct LegacyInherited;

impl Setting for LegacyInherited {
    const NAME: &'static str = "legacy_inherited";
}

pub(crate) struct LegacyFolder<'a> {
    database: &'a Database,
    store: &'a Store,
    template: &'a LegacyTemplate,
}

impl<'a> LegacyFolder<'a> {
    pub fn new(database: &'a Database, store: &'a Store, template: &'a LegacyTemplate) -> Self {
        Self { database, store, template }
    }

    /// Whether legacy objects may be removed. Writes nothing.
    pub async fn check(&self) -> Result<Result<(), Unproved>> {
        let (template, folder) = (self.template, self.template.folder());
        if self.is_in_the_prefix() {
            return Ok(Ok(()));
        }
        if let Some(LegacyInherited) = self.database.setting().await? {
            return Ok(Err(Unproved::LegacyInherited(template.to_string())));
        }
        for marked in [folder.clone()].into_iter().chain(folder.ancestors()) {
            if !others_marks(self.database, self.store, &marked).await?.is_empty() {
                let remedy = if marked == *folder {
                    format!("run `blobtend legacy set '{template}' --force`")
                } else {
                    format!("remove {} from the store", marked.bookkeeping())
                };
                return Ok(Err(Unproved::LegacyFolder { marked: marked.to_string(), remedy }));
            }
        }
        Ok(Ok(()))
    }

    /// Checks, and then warns other databases off. One that is refused leaves no mark.
    pub async fn mark(&self) -> Result<Result<(), Unproved>> {
        let verdict = self.check().await?;
        if verdict.is_ok() && !self.is_in_the_prefix() {
            let name = legacy_mark(self.database, self.store).await?;
            match self.store.at(self.template.folder().clone()).put_mark(&name).await {
                // Credentials that may only read and remove there are enough for everything else.
                Err(why) if why.is_denied() => tracing::warn!(%why, "the legacy folder stays unmarked"),
                put => put?,
            }
        }
        Ok(verdict)
    }

    /// A person's word that no other database uses the folder.
    pub async fn take_over(&self) -> Result<()> {
        if !self.is_in_the_prefix() {
            let folder = self.template.folder();
            let marks = others_marks(self.database, self.store, folder).await?;
            self.store
                .at(folder.clone())
                .drop_bookkeeping(&Bookkeeping { marks, ..Bookkeeping::default() })
                .await?;
        }
        Ok(self.database.unset::<LegacyInherited>().await?)
    }

    /// A mark that stayed would hold up every other database in or below the folder.
    pub async fn leave(&self) -> Result<()> {
        if self.is_in_the_prefix() {
            return Ok(());
        }
        let marks = BTreeSet::from([legacy_mark(self.database, self.store).await?]);
        let folder = self.store.at(self.template.folder().clone());
        if let Err(error) = folder.drop_bookkeeping(&Bookkeeping { marks, ..Bookkeeping::default() }).await {
            tracing::warn!(%error, "the mark in the legacy folder stays");
        }
        Ok(())
    }

    /// Then the prefix's own marks speak for it.
    fn is_in_the_prefix(&self) -> bool {
        self.template.folder().as_str().starts_with(self.store.prefix().as_str())
    }
}

/// The marks in a folder other than the prefix. None can be seen with credentials that are confined to
/// the prefix.
///
/// Even a mark that this database knows is another's there: a copy knows its original's.
pub(super) async fn others_marks(
    database: &Database,
    store: &Store,
    folder: &Prefix,
) -> Result<BTreeSet<String>> {
    let mut marks = match store.at(folder.clone()).bookkeeping().await {
        Err(why) if why.is_denied() => BTreeSet::new(),
        found => found?.marks,
    };
    if !marks.is_empty() {
        marks.remove(&legacy_mark(database, store).await?);
    }
    Ok(marks)
}

/// The same at every address of a database, and another for a copy that has moved to its own prefix.
async fn legacy_mark(database: &Database, store: &Store) -> Result<String> {
    let log = database.head().await?.log;
    Ok(format!("legacy-{}", Digest::of(format!("{log}\n{}", store.prefix()))))
}
