//! Direct uploads that have been started, until their staged bytes are dealt with.

use blobtend_domain::{Expected, OwnerId, Retention, Revision, Slot, Time, UploadId};

use crate::Database;
use crate::error::Result;

/// What an upload saw when it began, so that a change or an erase since then wins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StartedUpload {
    /// Part of its staging key.
    pub id: UploadId,
    /// Whose image it will be.
    pub owner: OwnerId,
    /// The slot that completing it moves.
    pub slot: Slot,
    /// The revision that the slot must still have then.
    pub expected: Expected,
    /// How often the owner had been erased.
    pub erasures: u64,
}

/// A direct upload that can no longer be completed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExpiredUpload {
    /// Part of its staging key.
    pub id: UploadId,
    /// Whose staging folder has its bytes, if any were sent.
    pub owner: OwnerId,
    /// By the database's clock.
    pub started_at: Time,
}

impl Database {
    /// Records an upload as starting now.
    pub async fn add_upload(&self, upload: &StartedUpload) -> Result<()> {
        let StartedUpload { id, owner, slot, expected, erasures } = upload;
        let revision = match expected {
            Expected::Revision(revision) => Some(revision),
            Expected::Any => None,
        };
        let sql = "INSERT INTO blobtend.uploads SELECT $1, $2, $3, $4, $5, now FROM blobtend.clock";
        self.sql(sql).text(id).text(owner).text(slot).maybe_text(revision).integer(*erasures).run().await
    }

    /// `None` unless the upload is this owner's and can still be completed.
    pub async fn open_upload(&self, owner: &OwnerId, id: UploadId) -> Result<Option<StartedUpload>> {
        let sql = "SELECT slot, expected, erasures, started_at, now FROM blobtend.uploads, blobtend.clock
                   WHERE id = $1 AND owner = $2";
        let row: Option<(String, Option<String>, i64, Time, Time)> =
            self.sql(sql).text(id).text(owner).optional().await?;
        let open = row.filter(|(.., started_at, now)| !Retention::STAGING.has_passed(*started_at, *now));
        let Some((slot, revision, erasures, ..)) = open else { return Ok(None) };
        let revision = revision.map(|revision| revision.parse().map(Revision)).transpose()?;
        Ok(Some(StartedUpload {
            id,
            owner: owner.clone(),
            slot: slot.try_into()?,
            expected: revision.map_or(Expected::Any, Expected::Revision),
            erasures: erasures.unsigned_abs(),
        }))
    }

    /// `None` for an upload that is unknown, or forgotten.
    pub async fn upload_started_at(&self, id: UploadId) -> Result<Option<Time>> {
        Ok(self.sql("SELECT started_at FROM blobtend.uploads WHERE id = $1").text(id).column().await?.pop())
    }

    /// Those that can no longer be completed at `now`, oldest first.
    pub async fn expired_uploads(&self, now: Time, limit: usize) -> Result<Vec<ExpiredUpload>> {
        let sql = "SELECT id, owner, started_at FROM blobtend.uploads WHERE started_at <= $1::timestamptz
                   ORDER BY started_at LIMIT $2";
        let rows: Vec<(String, String, Time)> =
            self.sql(sql).time(Retention::STAGING.cutoff(now)).integer(limit).all().await?;
        let expired = |(id, owner, started_at): (String, String, Time)| {
            Ok(ExpiredUpload { id: id.parse()?, owner: owner.try_into()?, started_at })
        };
        rows.into_iter().map(expired).collect()
    }

    /// For uploads whose staged bytes have been dealt with.
    pub async fn forget_uploads(&self, ids: &[UploadId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let sql = "DELETE FROM blobtend.uploads WHERE id = ANY (ARRAY(SELECT value FROM jsonb_array_elements_text($1::jsonb)))";
        self.sql(sql).json(ids).run().await
    }
}
