//! Reading pointers. They are never cached.

use blobtend_domain::{OwnerId, Slot};
use blobtend_projections::Pointer;

use crate::{Blobtend, Result, SlotHandle};

impl SlotHandle {
    /// A default slot that has never been set falls back to the owner's legacy key, if there is one.
    pub async fn pointer(&self) -> Result<Pointer> {
        let mut pointers = [self.blobtend.db().pointer(&self.owner, &self.slot).await?];
        self.blobtend.fall_back(&mut pointers).await?;
        let [pointer] = pointers;
        Ok(pointer)
    }
}

impl Blobtend {
    /// One slot of many owners, in the order asked, from one query for each 1,000.
    pub async fn pointers(&self, owners: &[OwnerId], slot: &Slot) -> Result<Vec<Pointer>> {
        let mut all = Vec::with_capacity(owners.len());
        for owners in owners.chunks(1_000) {
            let mut pointers = self.db().pointers(owners, slot).await?;
            self.fall_back(&mut pointers).await?;
            all.append(&mut pointers);
        }
        Ok(all)
    }

    /// The first owners, in byte order, whose id starts so and who have ever had an image.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub(crate) async fn owners_starting_with(&self, start: &str, limit: usize) -> Result<Vec<OwnerId>> {
        // The start of an id is an id too.
        let Ok(start) = start.parse::<OwnerId>() else { return Ok(Vec::new()) };
        let mut owners = self.db().owners_from(&start, limit).await?;
        owners.retain(|owner| owner.as_str().starts_with(start.as_str()));
        Ok(owners)
    }

    /// Those of an owner's slots that have ever had an image, in byte order.
    pub async fn slots(&self, owner: &OwnerId, after: Option<&Slot>, limit: usize) -> Result<Vec<Pointer>> {
        let (mut slots, default) = (self.db().slots(owner, after, limit).await?, Slot::default());
        // A default that falls back has no row.
        if let Err(place) = slots.binary_search_by(|pointer| pointer.slot.cmp(&default))
            && place < limit
            && after < Some(&default)
            && self.recent_settings().await?.legacy.is_some()
            && let pointer @ Pointer { key: Some(_), .. } = self.avatar(owner).pointer().await?
        {
            slots.insert(place, pointer);
            slots.truncate(limit);
        }
        Ok(slots)
    }
}
