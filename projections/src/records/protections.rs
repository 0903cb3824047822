//! Keys that nothing may delete, because something besides blobtend's pointers uses them.

use std::collections::HashSet;

use blobtend_domain::ObjectKey;

use crate::Database;
use crate::db::dialect::unpack;
use crate::error::Result;

impl Database {
    /// For good. A key that is already deleted keeps its bytes if it still has them.
    pub async fn protect(&self, keys: &[ObjectKey]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let sql = "INSERT INTO blobtend.protections
                   SELECT value, now FROM jsonb_array_elements_text($1::jsonb) AS keys, blobtend.clock
                   WHERE true ORDER BY 1 ON CONFLICT DO NOTHING";
        self.sql(sql).json(keys).run().await?;
        self.withdraw_removals(keys).await
    }

    /// Those of the keys that nothing may delete.
    pub async fn protected_among(&self, keys: &[ObjectKey]) -> Result<HashSet<String>> {
        if keys.is_empty() {
            return Ok(HashSet::new());
        }
        let sql = "SELECT string_agg((SELECT key FROM blobtend.protections WHERE key = wanted.value), '\x1e')
                   FROM jsonb_array_elements_text($1::jsonb) AS wanted
                   WHERE (SELECT min(key) FROM blobtend.protections) IS NOT NULL";
        let packed = self.sql(sql).json(keys).packed().await?;
        unpack(&packed).map(|record| record.map(|[key]| key.to_owned())).collect()
    }
}
