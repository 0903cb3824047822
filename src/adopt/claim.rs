//! Claiming a prefix, so that this database may clean it up.

use blobtend_reconciler::{ClaimPreview, Control, KeyPatterns, claim, preview_claim};

use crate::handle::open::find_or_found;
use crate::{Blobtend, Result, Settings};

/// A database about to claim a prefix, which need not be the one that it has used so far.
#[derive(Debug)]
pub struct Claimant {
    blobtend: Blobtend,
    key_patterns: KeyPatterns,
}

impl Claimant {
    /// Unlike [`Blobtend::open`], it accepts a store or prefix other than the database's own.
    pub async fn open(settings: Settings) -> Result<Self> {
        let (database, home) = find_or_found(&settings).await?;
        let (place, key_patterns) =
            (settings.place(Some(&home))?, database.setting().await?.unwrap_or_default());
        Ok(Self { blobtend: Blobtend::new(settings, database, place), key_patterns })
    }

    /// The application's own key shapes that count as blobtend's, in place of the last claim's.
    pub fn key_patterns(self, key_patterns: KeyPatterns) -> Self {
        Self { key_patterns, ..self }
    }

    /// What the claim would put in this database's hands. Show it to a person first.
    pub async fn stakes(&self, control: &Control) -> Result<ClaimPreview> {
        Ok(preview_claim(&self.blobtend.reconciler().await?, self.key_patterns.clone(), control).await?)
    }

    /// `exclusive` says that no other program writes under the prefix.
    pub async fn claim(self, exclusive: bool) -> Result<Blobtend> {
        claim(&self.blobtend.reconciler().await?, exclusive, &self.key_patterns).await?;
        Ok(self.blobtend)
    }
}
