//! Setting the template, and ending it without stranding its objects.

use blobtend_domain::LegacyTemplate;
use serde::Serialize;

use super::census::{Census, LegacySlots, Tally, TemplateSince};
use crate::error::Result;
use crate::own::{LegacyFolder, LegacyInherited};
use crate::reconciler::Reconciler;
use crate::run::Control;

/// What a template finds in the store.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LegacyCount {
    /// The one that reads now fall back to.
    pub template: LegacyTemplate,
    /// Objects that fit it.
    pub found: u64,
    /// Slots that fall back to one of them.
    pub legacy_slots: u64,
    /// Why nothing will be removed from its folder, if that is so.
    pub needs: Vec<String>,
}

/// Why a template cannot end yet.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those that the message names")]
pub enum StillInUse {
    /// Reads still fall back to it.
    #[error(
        "slots still fall back to {template}, and would lose their images: {slots} in all. Run `blobtend legacy \
         backfill`, and a retention window later `blobtend legacy retire`; or pass --force to give them up"
    )]
    Serving { template: LegacyTemplate, slots: u64 },
    /// Its objects have yet to be retired.
    #[error(
        "originals still lie at {template}: {objects} in all. Without the template nothing would remove them, \
         not even an erase. Run `blobtend legacy retire` once their retention window has passed; or pass --force \
         to leave them there"
    )]
    Unretired { template: LegacyTemplate, objects: u64 },
}

/// Makes reads of a default slot that has never been set fall back to the template's key. `force`
/// gives up another template that is still in use, or takes this one's folder from another database.
pub async fn set_template(
    reconciler: &Reconciler,
    template: LegacyTemplate,
    force: bool,
    control: &Control,
) -> Result<Result<LegacyCount, StillInUse>> {
    let Reconciler { database, store, .. } = reconciler;
    let folder = LegacyFolder::new(database, store, &template);
    let tally = count(reconciler, &template, control).await?;
    if database.setting().await?.as_ref() != Some(&template) {
        if let Err(in_use) = unset_template(reconciler, force, control).await? {
            return Ok(Err(in_use));
        }
        database.set(&TemplateSince(database.head().await?.position)).await?;
        database.set(&template).await?;
    } else if force {
        folder.take_over().await?;
    }
    database.set(&LegacySlots(tally.serving)).await?;
    let needs =
        Vec::from_iter(folder.mark().await?.err().map(|why| format!("nothing will be removed there: {why}")));
    Ok(Ok(LegacyCount { template, found: tally.found, legacy_slots: tally.serving, needs }))
}

/// Ends the fallback. It deletes nothing.
pub async fn unset_template(
    reconciler: &Reconciler,
    force: bool,
    control: &Control,
) -> Result<Result<(), StillInUse>> {
    let Reconciler { database, store, .. } = reconciler;
    let Some(template) = database.setting().await? else { return Ok(Ok(())) };
    if !force {
        match count(reconciler, &template, control).await? {
            Tally { serving: slots @ 1.., .. } => return Ok(Err(StillInUse::Serving { template, slots })),
            Tally { unretired: objects @ 1.., .. } => {
                return Ok(Err(StillInUse::Unretired { template, objects }));
            }
            _ => {}
        }
    }
    LegacyFolder::new(database, store, &template).leave().await?;
    database.unset::<LegacyTemplate>().await?;
    database.unset::<LegacySlots>().await?;
    database.unset::<LegacyInherited>().await?;
    Ok(Ok(()))
}

async fn count(reconciler: &Reconciler, template: &LegacyTemplate, control: &Control) -> Result<Tally> {
    let Reconciler { database, store, retention, .. } = reconciler;
    Census::begin(database, store, template, *retention, control).await?.count().await
}
