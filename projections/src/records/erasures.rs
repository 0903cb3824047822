//! The record of who has been erased. An erase that finds nothing leaves no event, only this.

use blobtend_domain::{OwnerId, RunId, Time};

use super::hook::LAST_ERASED;
use crate::Database;
use crate::error::Result;

/// An owner's latest erase.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Erasure {
    /// By the database's clock.
    pub erased_at: Time,
    /// The position of the last key that an erase deleted; 0 if none has.
    #[sqlx(try_from = "i64")]
    pub position: u64,
    /// The latest run that got as far as the commit, or may have.
    pub run: Option<RunId>,
}

impl Database {
    /// `None` for an owner who was never erased.
    pub async fn erasure(&self, owner: &OwnerId) -> Result<Option<Erasure>> {
        // The CASE spares the other kinds' summaries from being parsed.
        let sql = format!(
            "SELECT erased_at, coalesce({LAST_ERASED}, 0) AS position, (
                SELECT id FROM blobtend.runs WHERE kind = 'erase' AND CASE WHEN kind = 'erase' THEN summary::jsonb ->> 'owner' = $1
                    AND (outcome = 'unfinished' OR summary::jsonb ->> 'erased' IS NOT NULL) END
                ORDER BY id DESC LIMIT 1) AS run
             FROM blobtend.erasures AS removals WHERE owner = $1"
        );
        self.sql(&sql).text(owner).optional().await
    }
}
