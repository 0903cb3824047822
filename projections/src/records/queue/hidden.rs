//! Finished entries of the queue whose bytes a versioned bucket still stores.

use blobtend_domain::{ObjectKey, OwnerId};

use crate::error::Result;
use crate::records::hook::LAST_ERASED;
use crate::{Database, QueueEntry, StillQueued};

impl Database {
    /// The next hidden keys, of one owner or of all, in order of owner and key.
    pub async fn hidden_keys(
        &self,
        owner: Option<&OwnerId>,
        after: Option<&(OwnerId, ObjectKey)>,
        limit: usize,
    ) -> Result<Vec<(OwnerId, ObjectKey)>> {
        let sql = format!(
            "SELECT DISTINCT owner, key FROM blobtend.removals
             WHERE answer = 'hidden' AND (owner, key) > ($1, $2) {} ORDER BY owner, key LIMIT $3",
            if owner.is_some() { "AND owner = $1" } else { "" }
        );
        let from_owner = after.map(|(owner, _)| owner).or(owner).map_or("", OwnerId::as_str);
        let from_key = after.map_or("", |(_, key)| key.as_str());
        let rows: Vec<(String, String)> =
            self.sql(&sql).text(from_owner).text(from_key).integer(limit).all().await?;
        rows.into_iter().map(|(owner, key)| Ok((owner.parse()?, key.parse()?))).collect()
    }

    /// The owners who have been erased, and have hidden keys.
    pub async fn erased_owners_with_hidden_keys(&self) -> Result<Vec<OwnerId>> {
        let sql = "SELECT owner FROM blobtend.erasures WHERE EXISTS (
                       SELECT 1 FROM blobtend.removals WHERE answer = 'hidden' AND owner = erasures.owner)";
        self.sql(sql).names().await
    }

    /// Those of these keys that are still hidden.
    pub async fn still_hidden(&self, keys: &[&ObjectKey]) -> Result<Vec<StillQueued>> {
        self.entries_where("answer = 'hidden'", keys).await
    }

    /// Those of these keys that were deleted by their owner's last erase, or before it.
    pub async fn erased_among(&self, keys: &[&ObjectKey]) -> Result<Vec<ObjectKey>> {
        let sql = format!(
            "SELECT DISTINCT key FROM blobtend.removals
             WHERE key = ANY (ARRAY(SELECT value FROM jsonb_array_elements_text($1::jsonb)))
               AND {LAST_ERASED} >= (SELECT max(position + 0) FROM blobtend.events WHERE object_key = removals.key)
             ORDER BY key"
        );
        self.sql(&sql).json(keys).names().await
    }

    /// Records that no version of these keys is left. Returns their entries, leaving out those that
    /// another run recorded first.
    pub async fn finish_hidden(&self, keys: &[&ObjectKey]) -> Result<Vec<QueueEntry>> {
        let sql = format!(
            "UPDATE blobtend.removals SET answer = 'versions_removed'
             WHERE answer = 'hidden' AND key = ANY (ARRAY(
                SELECT key FROM blobtend.removals
                WHERE answer = 'hidden' AND key = ANY (ARRAY(SELECT value FROM jsonb_array_elements_text($1::jsonb)))
                ORDER BY key, round {}))
             RETURNING *",
            self.locking()
        );
        self.sql(&sql).json(keys).all().await
    }
}
