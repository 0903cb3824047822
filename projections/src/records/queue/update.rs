//! Changes many entries of the queue in one statement.

use std::collections::BTreeMap;

use blobtend_domain::ObjectKey;

use crate::Database;
use crate::db::sql::{Row, Statement};
use crate::error::Result;

pub(super) const NOW: &str = "(SELECT now FROM blobtend.clock)";
/// Every way to end an entry sets this, so that a copy which was checked is never thrown away.
pub(super) const END_ENTRY: &str = "
    removed_at = (SELECT now FROM blobtend.clock), parked = false, next_attempt_at = NULL,
    restorable_since = CASE WHEN to_trash AND copied_at IS NOT NULL THEN (SELECT now FROM blobtend.clock) END";

/// The parts of an `UPDATE`. Its own values are numbered from `$3`.
pub(super) struct Update<'a> {
    pub set: &'a str,
    pub only_if: &'a str,
    pub returning: &'a str,
}

impl Database {
    /// An entry is named by its key and round, so that a run that stalls cannot touch the key's next life.
    pub(super) async fn update_entries<T: Row>(
        &self,
        entries: Vec<(&ObjectKey, u64)>,
        Update { set, only_if, returning }: Update<'_>,
        bind: impl Fn(Statement<'_>) -> Statement<'_>,
    ) -> Result<Vec<T>> {
        let mut rounds = BTreeMap::<u64, Vec<_>>::new();
        entries.into_iter().for_each(|(key, round)| rounds.entry(round).or_default().push(key));
        let chosen =
            self.locked(&format!("round = $2 AND {only_if}"), "value FROM jsonb_array_elements_text");
        let sql = format!("UPDATE blobtend.removals SET {set} WHERE {chosen} RETURNING {returning}");
        let mut rows = Vec::new();
        for (round, keys) in rounds {
            rows.extend(bind(self.sql(&sql).json(keys).integer(round)).all().await?);
        }
        Ok(rows)
    }

    /// A condition that picks and locks entries. `keys` is the start of what selects their keys from `$1`.
    pub(super) fn locked(&self, condition: &str, keys: &str) -> String {
        format!(
            "{condition} AND key = ANY (ARRAY(
                SELECT key FROM blobtend.removals WHERE {condition} AND key = ANY (ARRAY(SELECT {keys}($1::jsonb)))
                ORDER BY key, round {}))",
            self.locking()
        )
    }

    /// Runs at once lock rows in key order, so that they cannot deadlock. SQLite locks the file.
    pub(in crate::records) fn locking(&self) -> &'static str {
        if self.is_postgres() { "FOR UPDATE" } else { "" }
    }
}
