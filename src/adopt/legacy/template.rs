//! Setting and ending the template, and retiring its objects.

use blobtend_domain::LegacyTemplate;
use blobtend_reconciler::{Control, LegacyCount, RetireOptions, Run, retire, set_template, unset_template};

use crate::{Blobtend, Error, Result};

impl Blobtend {
    /// Makes reads of a default slot that has never been set fall back to the template's key. It is
    /// refused while another template is [still in use](crate::StillInUse).
    pub async fn set_legacy(&self, template: LegacyTemplate, control: &Control) -> Result<LegacyCount> {
        self.change_legacy(template, false, control).await
    }

    /// Like [`set_legacy`](Self::set_legacy), but gives up another template that is still in use. With
    /// the template that is set already, it takes its folder from any other database that has marked it.
    pub async fn force_legacy(&self, template: LegacyTemplate, control: &Control) -> Result<LegacyCount> {
        self.change_legacy(template, true, control).await
    }

    /// Ends the fallback, unless it is [still in use](crate::StillInUse). It deletes nothing.
    pub async fn unset_legacy(&self) -> Result<()> {
        self.end_legacy(false).await
    }

    /// Ends the fallback whatever still uses it. Its objects stay, and no erase finds them.
    pub async fn abandon_legacy(&self) -> Result<()> {
        self.end_legacy(true).await
    }

    /// Deletes and removes legacy objects, a full window after their pointers moved.
    pub async fn retire(&self, options: RetireOptions, control: &Control) -> Result<Run> {
        Ok(retire(&self.reconciler().await?, &self.legacy_template().await?, options, control).await?)
    }

    pub(super) async fn legacy_template(&self) -> Result<LegacyTemplate> {
        self.db().setting().await?.ok_or(Error::NoLegacyTemplate)
    }

    async fn change_legacy(
        &self,
        template: LegacyTemplate,
        force: bool,
        control: &Control,
    ) -> Result<LegacyCount> {
        let count = set_template(&self.reconciler().await?, template, force, control).await;
        self.forget_recent_settings();
        Ok(count??)
    }

    async fn end_legacy(&self, force: bool) -> Result<()> {
        let ended = unset_template(&self.reconciler().await?, force, &Control::default()).await;
        self.forget_recent_settings();
        Ok(ended??)
    }
}
