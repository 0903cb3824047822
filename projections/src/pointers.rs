//! The read model of current pointers.

use blobtend_domain::{Avatar, Content, ObjectKey, OwnerId, Revision, Slot, SlotState};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::sql::unpack;
use crate::{Database, Error};

/// What a slot points at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    /// Whose slot it is.
    pub owner: OwnerId,
    /// Which of the owner's slots.
    pub slot: Slot,
    /// `None` where the slot has no image.
    pub key: Option<ObjectKey>,
    /// How often the slot has changed. A change that expects this revision cannot overwrite another.
    pub revision: Revision,
    /// The image's, in bytes.
    pub size: Option<u64>,
    /// The slot has never been set, and `key` is the owner's legacy key.
    pub legacy: bool,
    /// Known where blobtend has read the bytes.
    #[serde(flatten)]
    pub content: Option<Content>,
}

/// A row of `pointers` as the four fields of [`Pointer::fill`].
macro_rules! packed_pointer {
    () => {
        "revision, '\x1f', key, '\x1f', coalesce(
            (SELECT concat(size, '\x1f', content) FROM blobtend.objects WHERE objects.key = pointers.key), '\x1f')"
    };
}

impl Pointer {
    /// The same pointer that the projection will hold, straight from an aggregate.
    pub fn of(owner: &OwnerId, slot: &Slot, avatar: &Avatar) -> Self {
        let SlotState { key, revision, .. } = avatar.slot(slot);
        let object = key.as_ref().and_then(|key| avatar.object(key));
        let content = object.and_then(|object| object.verified.as_ref()?.content.clone());
        Self {
            owner: owner.clone(),
            slot: slot.clone(),
            legacy: false,
            size: object.map(|object| object.size),
            content,
            key,
            revision,
        }
    }

    /// The ETag of the image's bytes, without quotes, where it is known without asking the store.
    pub fn etag(&self) -> Option<String> {
        self.content.as_ref().map(|content| content.sha256.to_string())
    }

    fn unused(owner: OwnerId, slot: Slot) -> Self {
        Self { owner, slot, key: None, revision: Revision(0), size: None, legacy: false, content: None }
    }

    fn fill(&mut self, fields: [&str; 4]) -> Result<()> {
        let [revision, key, size, content] = fields.map(|field| Some(field).filter(|it| !it.is_empty()));
        self.revision = Revision(revision.unwrap_or_default().parse()?);
        self.key = key.map(str::parse).transpose()?;
        self.size = size.map(str::parse).transpose()?;
        self.content = content.map(serde_json::from_str).transpose()?;
        Ok(())
    }
}

impl Database {
    /// A slot that was never used is empty, at revision 0. Concurrent calls share a statement.
    pub async fn pointer(&self, owner: &OwnerId, slot: &Slot) -> Result<Pointer> {
        let database = self.clone();
        let read = move |wanted| {
            let database = database.clone();
            async move { database.read_pointers(wanted).await }
        };
        self.pointer_reads.ask((owner.clone(), slot.clone()), read).await
    }

    /// In the order asked, from one statement.
    pub async fn pointers(&self, owners: &[OwnerId], slot: &Slot) -> Result<Vec<Pointer>> {
        let wanted = owners.iter().map(|owner| (owner.clone(), slot.clone())).collect();
        self.read_pointers(wanted).await?.into_iter().collect()
    }

    /// Those of an owner's slots that have ever been used, in byte order.
    pub async fn slots(&self, owner: &OwnerId, after: Option<&Slot>, limit: usize) -> Result<Vec<Pointer>> {
        let sql = concat!(
            "SELECT concat(slot, '\x1f', ",
            packed_pointer!(),
            ")
             FROM blobtend.pointers WHERE owner = $1 AND slot > $2 ORDER BY slot LIMIT $3"
        );
        let rows: Vec<String> =
            self.sql(sql).text(owner).text(after.map_or("", Slot::as_str)).integer(limit).column().await?;
        let pointer = |record: Result<[&str; 5]>| {
            let [slot, fields @ ..] = record?;
            let mut pointer = Pointer::unused(owner.clone(), slot.parse()?);
            pointer.fill(fields).map(|()| pointer)
        };
        rows.iter().flat_map(|row| unpack(row)).map(pointer).collect()
    }

    /// The owners from this one on who have ever had an image, in byte order.
    pub async fn owners_from(&self, first: &OwnerId, limit: usize) -> Result<Vec<OwnerId>> {
        // From owner to owner, as one may have very many slots.
        let sql = "
            WITH RECURSIVE found (owner) AS (
                SELECT min(owner) FROM blobtend.pointers WHERE owner >= $1
                UNION ALL
                SELECT (SELECT min(owner) FROM blobtend.pointers WHERE owner > found.owner)
                FROM found WHERE owner IS NOT NULL)
            SELECT owner FROM found WHERE owner IS NOT NULL LIMIT $2";
        self.sql(sql).text(first).integer(limit).names().await
    }

    /// A row that cannot be read fails alone.
    async fn read_pointers(&self, wanted: Vec<(OwnerId, Slot)>) -> Result<Vec<Result<Pointer>>> {
        // Subqueries, not joins: each is a lookup by primary key, however many rows the planner expects.
        let sql = concat!(
            "SELECT string_agg((
                SELECT concat(wanted.value ->> 0, '\x1f', ",
            packed_pointer!(),
            ") FROM blobtend.pointers
                WHERE owner = wanted.value ->> 1 AND slot = wanted.value ->> 2), '\x1e')
             FROM jsonb_array_elements($1::jsonb) AS wanted"
        );
        let numbered: Vec<_> = wanted.iter().enumerate().map(|(n, (owner, slot))| (n, owner, slot)).collect();
        let packed = self.sql(sql).json(numbered).packed().await?;
        let mut pointers: Vec<_> =
            wanted.into_iter().map(|(owner, slot)| Ok(Pointer::unused(owner, slot))).collect();
        for record in unpack::<5>(&packed) {
            let [n, fields @ ..] = record?;
            let answer = pointers
                .get_mut(n.parse::<usize>()?)
                .ok_or_else(|| Error::corrupt("an answer to no question"))?;
            if let Ok(Err(error)) = answer.as_mut().map(|pointer| pointer.fill(fields)) {
                *answer = Err(error);
            }
        }
        Ok(pointers)
    }

    /// Up to `limit` keys on which the two projections disagree: a pointer names one that is not
    /// selected, or one is selected and no pointer names it.
    pub async fn inconsistent_keys(&self, limit: usize) -> Result<Vec<ObjectKey>> {
        // The second half runs only if the counts differ: otherwise the first has found any fault.
        let sql = "
            SELECT key FROM blobtend.pointers WHERE key IS NOT NULL AND NOT EXISTS (
                SELECT 1 FROM blobtend.objects
                WHERE objects.key = pointers.key AND objects.owner = pointers.owner AND selected)
            UNION ALL
            SELECT key FROM (
                SELECT key FROM blobtend.objects WHERE selected EXCEPT SELECT key FROM blobtend.pointers LIMIT (
                    SELECT CASE WHEN count(key) = (SELECT selected FROM blobtend.totals) THEN 0 ELSE $1 END
                    FROM blobtend.pointers)) AS unnamed
            LIMIT $1";
        self.sql(sql).integer(limit).names().await
    }
}
