//! Finds the objects that fit a template, with what the log says of their owners.

use blobtend_domain::{
    Check, LegacyTemplate, Object, ObjectKey, OwnerId, Retention, Retirement, Time, Verification,
};
use blobtend_projections::{Database, Setting};
use blobtend_storage::{Listed, Sorted, Store};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::own::LegacyFolder;
use crate::run::{Context, Control, Phase, Steer};

const BATCH: usize = 1_000;

/// How many slots fell back to a legacy key when that was last counted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LegacySlots(pub u64);

impl Setting for LegacySlots {
    const NAME: &'static str = "legacy_slots";
}

/// The position of the log when the template was set. A slot that had moved by then never showed its key.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct TemplateSince(pub u64);

impl Setting for TemplateSince {
    const NAME: &'static str = "legacy_since";
}

/// An object that fits the legacy template.
#[derive(Debug)]
pub struct LegacyObject {
    /// The one whose id is in the key.
    pub owner: OwnerId,
    /// Where it lies.
    pub key: ObjectKey,
    /// How far it is on its way out.
    pub state: Retirement,
    pub(super) listed: Listed,
    pub(super) recorded: Option<Object>,
    pub(super) left_by_import: Option<Time>,
}

/// Every object that fits the template.
pub struct Census<'a> {
    database: &'a Database,
    store: &'a Store,
    control: &'a Control,
    template: &'a LegacyTemplate,
    retention: Retention,
    pub(super) since: TemplateSince,
    listing: Sorted<Listed>,
}

impl<'a> Census<'a> {
    /// Lists the template's folder.
    pub async fn begin(
        database: &'a Database,
        store: &'a Store,
        template: &'a LegacyTemplate,
        retention: Retention,
        control: &'a Control,
    ) -> Result<Self> {
        control.begin(Phase::Listing);
        let since = database.setting().await?.unwrap_or_default();
        let listing = store.sorted_listing(template.folder(), |listed| control.advance(listed)).await?;
        Ok(Self { database, store, control, template, retention, since, listing })
    }

    /// `None` after the last batch.
    pub async fn next_batch(&mut self) -> Result<Option<Vec<LegacyObject>>> {
        self.control.check()?;
        let entries = self.listing.next_batch(BATCH)?;
        if entries.is_empty() {
            return Ok(None);
        }
        let fitting = entries.into_iter().filter(|entry| entry.is_regular).filter_map(|entry| {
            Some((self.template.owner_of(&entry.name)?, entry.name.parse::<ObjectKey>().ok()?, entry))
        });
        let fitting: Vec<_> = fitting.collect();
        let owned: Vec<_> = fitting.iter().map(|(owner, key, _)| (owner, key)).collect();
        let loaded = self.database.load_owners(&owned).await?;
        let judged = fitting.into_iter().zip(loaded).map(|((owner, key, listed), mut loaded)| {
            let facts = &mut loaded.facts;
            facts.now = self.store.earlier_clock(facts.now);
            // Without a date, it may have been written just now.
            let modified = listed.modified.unwrap_or(Time::MAX_UTC);
            let state = loaded.avatar.retirement(&key, modified, self.retention, self.since.0, facts);
            let (recorded, left_by_import) =
                (loaded.avatar.object(&key).cloned(), loaded.avatar.left_legacy_by_import());
            LegacyObject { owner, key, state, listed, recorded, left_by_import }
        });
        Ok(Some(judged.collect()))
    }

    pub(super) async fn count(mut self) -> Result<Tally> {
        let mut tally = Tally::default();
        while let Some(objects) = self.next_batch().await? {
            for LegacyObject { state, .. } in objects {
                tally.found += 1;
                match state {
                    Retirement::Serving => tally.serving += 1,
                    Retirement::Waiting | Retirement::Overwritten | Retirement::Due => tally.unretired += 1,
                    Retirement::Kept | Retirement::Unrelated => {}
                }
            }
        }
        Ok(tally)
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub found: u64,
    pub serving: u64,
    /// No slot shows them any more, and only `retire` or an erase removes them.
    pub unretired: u64,
}

/// The object that an owner's default slot may fall back to, if the store has it.
pub async fn legacy_object(store: &Store, key: ObjectKey) -> Result<Option<Verification>> {
    let seen = store.head_exactly(&key).await?;
    Ok(seen.map(|seen| Verification {
        key,
        size: seen.size,
        etag: seen.etag,
        check: Check::Head,
        content: None,
    }))
}

/// Keeps the folder marked and the figure in `status` fresh, while the old application may still be
/// adding owners.
pub(crate) async fn recount(context: &Context<'_>) -> Result<()> {
    let Context { database, store, retention, control, .. } = *context;
    let Some(template) = database.setting().await? else { return Ok(()) };
    // A refusal matters only to a job that would remove something there.
    let _ = LegacyFolder::new(database, store, &template).mark().await?;
    let tally = Census::begin(database, store, &template, retention, control).await?.count().await?;
    Ok(database.set(&LegacySlots(tally.serving)).await?)
}
