//! The read model of current pointers.

use blobtend_domain::{ObjectKey, OwnerId, Slot};

use super::pointer::Pointer;
use crate::db::dialect::unpack;
use crate::error::Result;
use crate::{Database, Error};

/// A row of `pointers` as the four fields of [`Pointer::fill`].
macro_rules! packed_pointer {
    () => {
        "revision, '\x1f', key, '\x1f', coalesce(
            (SELECT concat(size, '\x1f', content) FROM blobtend.objects WHERE objects.key = pointers.key), '\x1f')"
    };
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

    /// What any slot of these owners points at.
    pub async fn selected_by(&self, owners: &[&OwnerId]) -> Result<Vec<(OwnerId, ObjectKey)>> {
        let sql = "SELECT owner, key FROM blobtend.pointers WHERE key IS NOT NULL
                   AND owner = ANY (ARRAY(SELECT value FROM jsonb_array_elements_text($1::jsonb)))";
        let rows: Vec<(String, String)> = self.sql(sql).json(owners).all().await?;
        rows.into_iter().map(|(owner, key)| Ok((owner.try_into()?, key.try_into()?))).collect()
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
