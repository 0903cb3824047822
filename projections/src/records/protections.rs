//! Keys that nothing may delete, because something besides blobtend's pointers may use them.

use std::collections::HashSet;

use blobtend_domain::{ObjectKey, OwnerId, Slot, Time};
use serde::{Deserialize, Serialize};

use crate::Database;
use crate::db::dialect::unpack;
use crate::error::Result;

/// One reason to keep a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct Protection {
    /// A key, or a glob in which `*` stands for anything and `?` for one character.
    pub key: String,
    /// What set it, which says when it ends.
    #[sqlx(try_from = "String")]
    pub source: Source,
    /// For a person.
    pub why: String,
    /// By the database's clock.
    pub since: Time,
}

/// What set a protection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// It lasts until a person lifts it.
    Person,
    /// It lasts until a slot points at the file.
    Restore,
    /// A table's row names the file, and could not be recorded. It lasts until an import settles the row.
    Row,
    /// A row that could not be read holds the file's name.
    Mention,
}

/// A file that an import protects.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Doubtful {
    /// The file.
    pub key: ObjectKey,
    /// [`Source::Row`] or [`Source::Mention`].
    pub source: Source,
    /// `None` if that is not known, and then no import can settle a row.
    pub row: Option<(OwnerId, Slot)>,
}

impl TryFrom<String> for Source {
    type Error = serde_json::Error;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        serde_json::from_value(name.into())
    }
}

/// A condition on the key that an expression gives.
pub(crate) fn is_protected(key: &str) -> String {
    format!(
        "(coalesce((SELECT true FROM blobtend.protections WHERE protections.key = {key} LIMIT 1), false)
          OR CASE WHEN EXISTS (SELECT 1 FROM blobtend.protections WHERE pattern IS NOT NULL) THEN
             coalesce((SELECT true FROM blobtend.protections WHERE pattern IS NOT NULL AND {key} LIKE pattern LIMIT 1), false)
             ELSE false END)"
    )
}

/// Many rows of a table may share one file, and are shown as one.
fn select_protections(condition: &str) -> String {
    format!(
        "SELECT key, source, min(since) AS since, coalesce(min(why), CASE source
            WHEN 'person' THEN 'a person protected it'
            WHEN 'restore' THEN 'it was restored, and no slot points at it yet'
            WHEN 'mention' THEN 'its name is in a row that an import could not read'
            ELSE concat('an import found it shared, or refused a row that may mean it',
                        ' (owner ' || nullif(max(owner), '') || ')') END) AS why
         FROM blobtend.protections WHERE {condition} GROUP BY key, source ORDER BY key, source"
    )
}

impl Database {
    /// Until it is lifted. Returns how many removals that has called off.
    pub async fn protect(&self, key_or_glob: &str, why: Option<&str>) -> Result<u64> {
        let pattern = self.pattern(key_or_glob);
        let sql = "INSERT INTO blobtend.protections (key, since, why, pattern)
                   SELECT $1, now, $2, $3 FROM blobtend.clock WHERE true
                   ON CONFLICT (key, source, owner, slot) DO UPDATE SET why = coalesce(excluded.why, protections.why)";
        let glob = key_or_glob.contains(['*', '?']).then_some(&pattern);
        self.sql(sql).text(key_or_glob).maybe_text(why).maybe_text(glob).run().await?;
        let sql = "SELECT key FROM blobtend.removals, (SELECT $1 AS pattern) AS given
                   WHERE removed_at IS NULL AND key > '' AND key LIKE pattern LIMIT 1000";
        let mut called_off = 0;
        loop {
            let keys: Vec<ObjectKey> = self.sql(sql).text(&pattern).names().await?;
            if keys.is_empty() {
                return Ok(called_off);
            }
            called_off += self.withdraw_removals(&keys.iter().collect::<Vec<_>>()).await?;
        }
    }

    /// Ends the protections with this very text. Returns 1 if there were any.
    pub async fn lift(&self, key_or_glob: &str) -> Result<u64> {
        self.lift_where("key = $1", key_or_glob).await
    }

    /// Ends those of every key that a glob matches, and returns how many keys that were.
    pub async fn lift_matching(&self, glob: &str) -> Result<u64> {
        let matching = "pattern IS NULL AND (SELECT key LIKE pattern FROM (SELECT $1 AS pattern) AS given)";
        self.lift_where(matching, &self.pattern(glob)).await
    }

    async fn lift_where(&self, condition: &str, value: &str) -> Result<u64> {
        let count = format!("SELECT count(DISTINCT key) FROM blobtend.protections WHERE {condition}");
        let lifted = self.sql(&count).text(value).count().await?;
        self.sql(&format!("DELETE FROM blobtend.protections WHERE {condition}")).text(value).run().await?;
        Ok(lifted)
    }

    /// Sets or renews an import's protections. A key that is already deleted keeps its bytes if it still
    /// has them.
    pub async fn protect_doubtful(&self, files: &[Doubtful], import_began_at: Time) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let sql = "
            INSERT INTO blobtend.protections (key, source, owner, slot, since, renewed_at)
            SELECT DISTINCT value ->> 'key', value ->> 'source', coalesce(value -> 'row' ->> 0, ''),
                   coalesce(value -> 'row' ->> 1, ''), $2::timestamptz, $2::timestamptz
            FROM jsonb_array_elements($1::jsonb) WHERE true ORDER BY 1, 2, 3, 4
            ON CONFLICT (key, source, owner, slot) DO UPDATE SET renewed_at = excluded.renewed_at
            WHERE excluded.renewed_at > protections.renewed_at";
        self.sql(sql).json(files).time(import_began_at).run().await?;
        self.withdraw_removals(&files.iter().map(|file| &file.key).collect::<Vec<_>>()).await.map(drop)
    }

    /// After a complete import: ends what earlier ones protected and it did not. A file that a slot now
    /// points at needs no protection; any other keeps it if it was still needed after `unused_since`.
    ///
    /// A row is settled only once its slot has an imported pointer, as a table without it is then incomplete.
    pub async fn settle_protections(&self, import_began_at: Time, unused_since: Time) -> Result<u64> {
        let sql = "
            DELETE FROM blobtend.protections WHERE renewed_at < $1::timestamptz AND CASE source
                WHEN 'mention' THEN renewed_at <= $2::timestamptz
                    OR (SELECT selected FROM blobtend.objects WHERE objects.key = protections.key)
                ELSE (SELECT payload -> 'Selected' ->> 'imported' IS NOT NULL
                             AND (object_key = protections.key OR renewed_at <= $2::timestamptz)
                      FROM blobtend.events WHERE aggregate_id = protections.owner AND settled_slot = protections.slot
                      ORDER BY sequence DESC LIMIT 1) END";
        let total = "SELECT count(DISTINCT key) FROM blobtend.protections";
        let before = self.sql(total).count().await?;
        self.sql(sql).time(import_began_at).time(unused_since.max(Time::UNIX_EPOCH)).run().await?;
        Ok(before.saturating_sub(self.sql(total).count().await?))
    }

    /// Ends the protection of each restored file that a slot points at again.
    pub async fn release_restored(&self) -> Result<()> {
        let sql = "DELETE FROM blobtend.protections WHERE source = 'restore'
                   AND (SELECT selected FROM blobtend.objects WHERE objects.key = protections.key)";
        self.sql(sql).run().await
    }

    /// Those of the keys that nothing may delete.
    pub async fn protected_among(&self, keys: &[&ObjectKey]) -> Result<HashSet<String>> {
        if keys.is_empty() {
            return Ok(HashSet::new());
        }
        let sql = format!(
            "SELECT string_agg(CASE WHEN {} THEN wanted.value END, '\x1e')
             FROM jsonb_array_elements_text($1::jsonb) AS wanted
             WHERE (SELECT min(key) FROM blobtend.protections) IS NOT NULL",
            is_protected("wanted.value")
        );
        let packed = self.sql(&sql).json(keys).packed().await?;
        unpack(&packed).map(|record| record.map(|[key]| key.to_owned())).collect()
    }

    /// Every reason to keep one key.
    pub async fn protections_of(&self, key: &ObjectKey) -> Result<Vec<Protection>> {
        let sql = select_protections("key = $1 OR pattern IS NOT NULL AND $1 LIKE pattern");
        self.sql(&sql).text(key).all().await
    }

    /// Those of the next `limit` keys and globs, in byte order.
    pub async fn protections(&self, after: &str, limit: usize) -> Result<Vec<Protection>> {
        let sql = select_protections(
            "key = ANY (ARRAY(SELECT DISTINCT key FROM blobtend.protections WHERE key > $1 ORDER BY key LIMIT $2))",
        );
        self.sql(&sql).text(after).integer(limit).all().await
    }

    /// The keys that an owner's rows may mean, and that the log does not give to them.
    pub async fn protected_for(&self, owner: &OwnerId, limit: usize) -> Result<Vec<ObjectKey>> {
        let sql = "SELECT DISTINCT key FROM blobtend.protections WHERE owner = $1 AND source = 'row'
                   AND (SELECT true FROM blobtend.events
                        WHERE object_key = protections.key AND concat(aggregate_id) = $1 LIMIT 1) IS NULL
                   ORDER BY key LIMIT $2";
        self.sql(sql).text(owner).integer(limit).names().await
    }

    /// A glob as this database matches it. SQLite's LIKE would ignore letter case.
    fn pattern(&self, glob: &str) -> String {
        let spellings: &[_] = match self.is_postgres() {
            true => &[("\\", "\\\\"), ("%", "\\%"), ("_", "\\_"), ("*", "%"), ("?", "_")],
            false => &[("[", "[[]")],
        };
        spellings.iter().fold(glob.to_owned(), |pattern, (from, to)| pattern.replace(from, to))
    }
}
