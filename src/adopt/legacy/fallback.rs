//! A default slot that has never been set falls back to its owner's legacy key.

use blobtend_domain::{LegacyTemplate, ObjectKey, Revision, Scope, Slot, Verification};
use blobtend_projections::{Loaded, Pointer};
use blobtend_reconciler::legacy_object;
use futures::{StreamExt, TryStreamExt};

use crate::{Blobtend, Result, SlotHandle};

const HEADS_AT_ONCE: usize = 32;

fn may_fall_back(slot: &Slot, revision: Revision) -> bool {
    revision == Revision(0) && *slot == Slot::default()
}

/// The fallback as reads see it, by a template that may be a second old.
impl Blobtend {
    pub(crate) async fn fall_back(&self, pointers: &mut [Pointer]) -> Result<()> {
        let is_unused = |pointer: &Pointer| may_fall_back(&pointer.slot, pointer.revision);
        if pointers.iter().any(is_unused)
            && let Some(template) = &self.recent_settings().await?.legacy
        {
            let unused = pointers.iter_mut().filter(|pointer| is_unused(pointer));
            let keyed = unused.filter_map(|pointer| Some((template.key_of(&pointer.owner)?, pointer)));
            let keyed = keyed.collect();
            Box::pin(self.fall_back_to(keyed)).await?;
        }
        Ok(())
    }

    async fn fall_back_to(&self, unused: Vec<(ObjectKey, &mut Pointer)>) -> Result<()> {
        let keys: Vec<_> = unused.iter().map(|(key, pointer)| (&pointer.owner, key)).collect();
        let loaded = self.db().load_each(&keys, Scope::Narrow(Some(&Slot::default()))).await?;
        let looks: Vec<_> = unused
            .into_iter()
            .zip(loaded)
            .map(|((key, pointer), loaded)| self.look_for(key, pointer, loaded))
            .collect();
        futures::stream::iter(looks).buffer_unordered(HEADS_AT_ONCE).try_collect().await
    }

    async fn look_for(&self, key: ObjectKey, pointer: &mut Pointer, loaded: Loaded) -> Result<()> {
        if loaded.avatar.slot(&pointer.slot).revision != pointer.revision {
            // It has just been set. To answer with no image would show a state that never was.
            *pointer = self.db().pointer(&pointer.owner, &pointer.slot).await?;
        } else if loaded.avatar.falls_back_to(&key, &loaded.facts)
            && let Some(seen) = self.store().await?.head_exactly(&key).await?
        {
            (pointer.key, pointer.size, pointer.legacy) = (Some(key), Some(seen.size), true);
        }
        Ok(())
    }
}

/// The fallback as commands see it, by the template as it is now.
impl SlotHandle {
    /// The legacy object that this slot falls back to, if it is at this revision.
    pub(crate) async fn fallback(&self, revision: Revision) -> Result<Option<Verification>> {
        if !may_fall_back(&self.slot, revision) {
            return Ok(None);
        }
        let template: Option<LegacyTemplate> = self.blobtend.db().setting().await?;
        match template.and_then(|template| template.key_of(&self.owner)) {
            Some(key) if self.falls_back_to(&key).await? => {
                Ok(legacy_object(self.blobtend.store().await?, key).await?)
            }
            _ => Ok(None),
        }
    }

    pub(crate) async fn falls_back_to(&self, key: &ObjectKey) -> Result<bool> {
        let loaded = self.blobtend.db().load(&self.owner, Scope::Narrow(Some(&self.slot)), &[key]).await?;
        Ok(loaded.avatar.falls_back_to(key, &loaded.facts))
    }
}
