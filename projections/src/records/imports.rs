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

/// A slot that an import moved last, and whose file is alive.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImportedPointer {
    /// Whose slot it is.
    pub owner: OwnerId,
    /// Which of the owner's slots.
    pub slot: Slot,
    /// What it points at; or what it did, if the import cleared it.
    pub key: ObjectKey,
    /// False if the import cleared it.
    pub is_selected: bool,
    /// The file's size and ETag, unless the projection has lost them.
    pub file: Option<(u64, Option<String>)>,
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
    /// Empty unless an import moved it.
    key: String,
    is_selected: bool,
    size: String,
    etag: String,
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
            SELECT string_agg(concat(aggregate_id, '\x1f', settled_slot, '\x1f', sequence, '\x1f', event_type, '\x1f',
                CASE WHEN CASE event_type WHEN 'Selected' THEN payload -> 'Selected' ->> 'imported' IS NOT NULL
                          ELSE payload -> 'Superseded' ->> 'cause' IN ('withdrawn', 'reverted') END
                THEN concat(object_key, '\x1f', coalesce((SELECT concat(size, '\x1f', etag) FROM blobtend.objects
                                                         WHERE key = object_key AND owner = aggregate_id), '\x1f'))
                ELSE '\x1f\x1f' END), '\x1e')
            FROM (SELECT aggregate_id, settled_slot, sequence, event_type, payload, object_key FROM blobtend.events
                  WHERE settled_slot IS NOT NULL AND (aggregate_id, settled_slot, sequence) > ($1, $2, $3)
                  ORDER BY aggregate_id, settled_slot, sequence LIMIT 4000) AS page";
        let statement = self.database.sql(sql).text(&last.owner).text(&last.slot).integer(last.sequence);
        let packed = statement.packed().await?;
        let mut events = vec![last];
        for record in unpack(&packed) {
            let [owner, slot, sequence, event, key, size, etag] = record?;
            let (sequence, is_selected) = (sequence.parse()?, event == "Selected");
            let [owner, slot, key, size, etag] = [owner, slot, key, size, etag].map(str::to_owned);
            events.push(Settling { owner, slot, sequence, key, is_selected, size, etag });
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
        events.retain(|event| !event.key.is_empty() && (event.is_selected || !event.size.is_empty()));
        let pointer = |Settling { owner, slot, key, is_selected, size, etag, .. }| {
            let file = size.parse().ok().map(|size| (size, Some(etag).filter(|etag| !etag.is_empty())));
            let (owner, slot, key) = (owner.try_into()?, slot.try_into()?, key.try_into()?);
            Ok(ImportedPointer { owner, slot, key, is_selected, file })
        };
        events.into_iter().map(pointer).collect::<Result<_>>().map(Some)
    }
}
