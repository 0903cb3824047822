//! A rebuild's temporary tables, and how the live ones are made equal to them.
//!
//! Only rows are written, so grants, indexes and the plans of other sessions all stay.

use crate::db::own::OwnConnection;
use crate::error::Result;
use crate::views::project::TotalsChange;

/// A projection. Beside it stand `draft_NAME`, with its true rows, and `suspect_NAME`, with the keys
/// of the rows that may be wrong.
pub(super) struct Table {
    name: &'static str,
    key: &'static str,
    values: &'static [&'static str],
}

pub(super) const OBJECTS: Table =
    Table { name: "objects", key: "key", values: &["owner", "size", "etag", "content", "selected", "since"] };
pub(super) const POINTERS: Table =
    Table { name: "pointers", key: "owner, slot", values: &["key", "revision"] };

impl Table {
    pub fn create(&self, is_postgres: bool) -> String {
        let Self { name, key, .. } = self;
        let lifetime = if is_postgres { "ON COMMIT DROP" } else { "" };
        format!(
            "CREATE TEMP TABLE draft_{name} {lifetime} AS SELECT * FROM blobtend.{name} WHERE false;
             CREATE UNIQUE INDEX draft_{name}_by_key ON draft_{name} ({key});
             CREATE TEMP TABLE suspect_{name} {lifetime} AS SELECT {key} FROM blobtend.{name} WHERE false"
        )
    }

    /// Rows that writers have changed since the draft's position are among them.
    pub fn find_suspects(&self, is_postgres: bool) -> String {
        let (Self { name, key, .. }, draft, live) = (self, self.values_of("draft"), self.values_of("live"));
        let analyze =
            |table| if is_postgres { format!("ANALYZE {table}_{name} ({key});") } else { String::new() };
        format!(
            "{} INSERT INTO suspect_{name}
             SELECT {key} FROM draft_{name} AS draft FULL JOIN blobtend.{name} AS live USING ({key})
             WHERE ({draft}) IS DISTINCT FROM ({live}); {}",
            analyze("draft"),
            analyze("suspect")
        )
    }

    /// Returns how many rows were dropped, added or changed. Needs the writers' lock.
    pub async fn correct(&self, connection: &mut OwnConnection) -> Result<u64> {
        let (Self { name, key, .. }, values) = (self, self.values.join(", "));
        let (live, draft) = (self.values_of("live"), self.values_of("excluded"));
        let drop_extra = format!(
            "DELETE FROM blobtend.{name} WHERE ({key}) IN (
                SELECT {key} FROM suspect_{name} LEFT JOIN draft_{name} AS draft USING ({key})
                WHERE draft.owner IS NULL)"
        );
        let write_true = format!(
            "INSERT INTO blobtend.{name} AS live ({key}, {values})
             SELECT {key}, {values} FROM draft_{name} WHERE ({key}) IN (SELECT {key} FROM suspect_{name})
             ON CONFLICT ({key}) DO UPDATE SET ({values}) = ({draft}) WHERE ({live}) IS DISTINCT FROM ({draft})"
        );
        Ok(connection.script(&drop_extra).await? + connection.script(&write_true).await?)
    }

    fn values_of(&self, alias: &str) -> String {
        Vec::from_iter(self.values.iter().map(|column| format!("{alias}.{column}"))).join(", ")
    }
}

/// The one correction that needs no lock on PostgreSQL, and the largest: only an import of
/// an overwritten file inserts a key that is alive, so writers do not wait for these rows. They are no longer suspects,
/// unless [their keys change](suspect_objects_changed_after), which writers cannot see to pass on.
pub(super) fn restore_lost_objects(drafted: u64) -> String {
    format!(
        "WITH restored AS (
            INSERT INTO blobtend.objects
            SELECT * FROM draft_objects AS draft
            WHERE key IN (SELECT key FROM suspect_objects)
              AND NOT EXISTS (SELECT FROM blobtend.objects AS live WHERE live.key = draft.key)
              AND NOT EXISTS (SELECT FROM blobtend.events WHERE position > {drafted} AND object_key = draft.key)
            ORDER BY key RETURNING key)
         DELETE FROM suspect_objects WHERE key IN (SELECT key FROM restored)"
    )
}

pub(super) fn suspect_objects_changed_after(position: u64) -> String {
    format!(
        "INSERT INTO suspect_objects SELECT object_key FROM blobtend.events WHERE position > {position};
         ANALYZE suspect_objects"
    )
}

/// Returns 1 if the totals were wrong. Needs the writers' lock.
pub(super) async fn correct_totals(connection: &mut OwnConnection, totals: &TotalsChange) -> Result<u64> {
    let columns = ["objects", "bytes", "selected", "selected_bytes"];
    let true_row = columns.map(|column| format!("($1::jsonb ->> '{column}')::bigint")).join(", ");
    let is_right = format!(
        "SELECT count(*) = 1 AND count(*) FILTER (WHERE ({}) = ({true_row})) = 1 FROM blobtend.totals",
        columns.join(", ")
    );
    if connection.sql(&is_right).json(totals).value().await? {
        return Ok(0);
    }
    connection.script("DELETE FROM blobtend.totals").await?;
    connection.sql(&format!("INSERT INTO blobtend.totals VALUES ({true_row})")).json(totals).run().await?;
    Ok(1)
}
