//! What imports have vouched for, and the pointers that they have set.

use blobtend_domain::{ObjectKey, OwnerId, Slot, Time};
use serde::{Deserialize, Serialize};

use super::settings::Setting;
use crate::Database;
use crate::db::dialect::unpack;
use crate::error::Result;

/// The `LIMIT` of a page.
const PAGE_ROWS: usize = 4_000;

/// Set before the first import commits anything, so a database without it has no imported pointer.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Imports {
    /// When the table of the last complete import was exported. `None` until one is complete.
    pub complete_as_of: Option<Time>,
}

impl Setting for Imports {
    const NAME: &'static str = "imports";
}

/// A slot whose present key an import set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImportedPointer {
    /// Whose slot it is.
    pub owner: OwnerId,
    /// Which of the owner's slots.
    pub slot: Slot,
    /// What it points at.
    pub key: ObjectKey,
}

/// Every imported pointer by owner and slot, a page at a time. It is read from the log, as a damaged
/// projection would make any table look complete.
pub struct ImportedPointers<'a> {
    database: &'a Database,
    /// The last event of the page before, which the next page may overrule. `None` at the end.
    last: Option<Settling>,
}

/// An event that gives a slot its whole state.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Settling {
    owner: String,
    slot: String,
    sequence: u64,
    /// Empty unless an import selected it.
    key: String,
}

impl Database {
    /// Reads no event if nothing was ever imported.
    pub async fn imported_pointers(&self) -> Result<ImportedPointers<'_>> {
        let last = self.setting::<Imports>().await?.map(|_| Settling::default());
        Ok(ImportedPointers { database: self, last })
    }
}

impl ImportedPointers<'_> {
    /// `None` at the end. A page before it may be empty.
    pub async fn next_page(&mut self) -> Result<Option<Vec<ImportedPointer>>> {
        let Some(last) = self.last.take() else { return Ok(None) };
        // No GROUP BY: without statistics, PostgreSQL would then scan the whole log for each page.
        let sql = "
            SELECT string_agg(concat(aggregate_id, '\x1f', settled_slot, '\x1f', sequence, '\x1f',
                CASE WHEN payload -> 'Selected' ->> 'imported' IS NOT NULL THEN object_key END), '\x1e')
            FROM (SELECT aggregate_id, settled_slot, sequence, payload, object_key FROM blobtend.events
                  WHERE settled_slot IS NOT NULL AND (aggregate_id, settled_slot, sequence) > ($1, $2, $3)
                  ORDER BY aggregate_id, settled_slot, sequence LIMIT 4000) AS page";
        let statement = self.database.sql(sql).text(&last.owner).text(&last.slot).integer(last.sequence);
        let packed = statement.packed().await?;
        let mut events = vec![last];
        for record in unpack(&packed) {
            let [owner, slot, sequence, key] = record?;
            let sequence = sequence.parse()?;
            events.push(Settling { owner: owner.into(), slot: slot.into(), sequence, key: key.into() });
        }
        events.sort_unstable();
        let has_more = events.len() > PAGE_ROWS;
        events.dedup_by(|later, earlier| {
            let overrules = later.owner == earlier.owner && later.slot == earlier.slot;
            if overrules {
                std::mem::swap(later, earlier);
            }
            overrules
        });
        self.last = events.pop_if(|_| has_more);
        let pointer = |Settling { owner, slot, key, .. }| {
            Ok(ImportedPointer { owner: owner.try_into()?, slot: slot.try_into()?, key: key.try_into()? })
        };
        events.into_iter().filter(|event| !event.key.is_empty()).map(pointer).collect::<Result<_>>().map(Some)
    }
}
