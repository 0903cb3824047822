//! The read model of recorded keys that are not deleted. It nominates orphans, and decides nothing.

use blobtend_domain::{ObjectKey, Standing, Time};
use serde::Serialize;

use crate::db::dialect::unpack;
use crate::error::Result;
use crate::records::protections::is_protected;
use crate::{Database, Error};

/// The `LIMIT` of [`select_page`].
const PAGE_ROWS: usize = 4_000;

macro_rules! select_page {
    ($rows:literal) => {
        concat!(
            "SELECT string_agg(concat(key, '\x1f', owner, '\x1f', size, '\x1f', etag, '\x1f',
                                      CASE WHEN NOT selected THEN since END), '\x1e')
             FROM (SELECT key, owner, size, etag, selected, since FROM blobtend.objects ",
            $rows,
            " LIMIT 4000) AS page"
        )
    };
}

/// What the projection says of a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Known<'a> {
    /// As stored, and not parsed again.
    pub key: &'a str,
    /// Likewise.
    pub owner: &'a str,
    /// In bytes.
    pub size: u64,
    /// That of its latest verification.
    pub etag: Option<&'a str>,
    /// Never `Deleted`, as a deleted key has no row.
    pub standing: Standing,
}

/// Some rows of the projection, in one allocation.
#[derive(Debug)]
pub struct KnownPage(String);

impl KnownPage {
    /// A page of this many rows may have more after it.
    pub const FULL: usize = PAGE_ROWS;

    /// The rows, in key order.
    pub fn rows(&self) -> Result<Vec<Known<'_>>> {
        let mut rows = unpack(&self.0).map(|record| known(record?)).collect::<Result<Vec<_>>>()?;
        rows.sort_unstable_by_key(|row| row.key);
        Ok(rows)
    }
}

/// Some keys, in one allocation.
#[derive(Debug)]
pub struct KeyPage(String);

impl KeyPage {
    /// In no order.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator('\x1e')
    }
}

fn known([key, owner, size, etag, since]: [&str; 5]) -> Result<Known<'_>> {
    let standing = match since {
        "" => Standing::Selected,
        micros => Standing::Unselected { since: from_micros(micros.parse()?)? },
    };
    Ok(Known { key, owner, size: size.parse()?, etag: Some(etag).filter(|etag| !etag.is_empty()), standing })
}

fn from_micros(micros: i64) -> Result<Time> {
    Time::from_timestamp_micros(micros).ok_or_else(|| Error::corrupt("a time out of range"))
}

/// How much is stored, by the log's account.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// Objects that a slot points at.
    pub live: u64,
    /// Their total size.
    pub live_bytes: u64,
    /// Objects that are recorded, and neither selected nor deleted.
    pub unselected: u64,
    /// Their total size.
    pub unselected_bytes: u64,
    /// Since when the oldest unselected object has been so, leaving out protected ones.
    pub oldest_unselected: Option<Time>,
}

impl Database {
    /// The first keys in `(after, up_to]`, in byte order.
    pub async fn known_between(&self, after: &str, up_to: &str) -> Result<KnownPage> {
        // PostgreSQL takes no NUL. No key holds one, so the name before it bounds the same keys.
        let [after, up_to] = [after, up_to].map(|name| name.split('\0').next().unwrap_or(name));
        let sql = select_page!("WHERE key > $1 AND key <= $2 ORDER BY key");
        self.sql(sql).text(after).text(up_to).packed().await.map(KnownPage)
    }

    /// What the projection says of at most [`KnownPage::FULL`] keys.
    pub async fn known_among(&self, keys: &[&ObjectKey]) -> Result<KnownPage> {
        let sql =
            select_page!("WHERE key = ANY (ARRAY(SELECT value FROM jsonb_array_elements_text($1::jsonb)))");
        self.sql(sql).json(keys).packed().await.map(KnownPage)
    }

    /// The next unprotected keys that have been unselected since `cutoff` or before, ordered by that time and
    /// then by key. Those that start with `outside` are left out.
    pub async fn unselected_by(
        &self,
        cutoff: Time,
        after: Option<(Time, &str)>,
        outside: Option<&str>,
    ) -> Result<KnownPage> {
        let (since, key) = after.map_or((i64::MIN, ""), |(since, key)| (since.timestamp_micros(), key));
        let sql = select_page!(
            "WHERE NOT selected AND since <= $1 AND (since, key) > ($2, $3)
               AND coalesce(substr(key, 1, length($4)) <> $4, true)
               AND NOT PROTECTED ORDER BY since, key"
        );
        self.sql(&sql.replace("PROTECTED", &is_protected("objects.key")))
            .integer(cutoff.timestamp_micros())
            .integer(since)
            .text(key)
            .maybe_text(outside)
            .packed()
            .await
            .map(KnownPage)
    }

    /// The first keys after this one that are recorded or protected. One that is both may come twice.
    pub async fn kept_keys(&self, after: &str, limit: usize) -> Result<KeyPage> {
        let sql = "SELECT string_agg(key, '\x1e') FROM (
                       SELECT key FROM (SELECT key FROM blobtend.objects WHERE key > $1 ORDER BY key LIMIT $2) AS recorded
                       UNION ALL
                       SELECT key FROM (SELECT DISTINCT key FROM blobtend.protections WHERE key > $1 ORDER BY key LIMIT $2) AS protected
                       ORDER BY key LIMIT $2) AS page";
        self.sql(sql).text(after).integer(limit).packed().await.map(KeyPage)
    }

    /// Every `step`th key in `(after, up_to]`, at most `limit`: where a listing can be split evenly.
    pub async fn every_nth_key(
        &self,
        after: &str,
        up_to: &str,
        step: u64,
        limit: usize,
    ) -> Result<Vec<String>> {
        let sql = "
            WITH RECURSIVE walk(n, key) AS (
                SELECT 1, (SELECT key FROM blobtend.objects WHERE key > $1 AND key <= $2
                           ORDER BY key LIMIT 1 OFFSET $3)
                UNION ALL
                SELECT n + 1, (SELECT key FROM blobtend.objects WHERE key > walk.key AND key <= $2
                               ORDER BY key LIMIT 1 OFFSET $3)
                FROM walk WHERE walk.key IS NOT NULL AND n < $4)
            SELECT key FROM walk WHERE key IS NOT NULL ORDER BY n";
        self.sql(sql).text(after).text(up_to).integer(step.saturating_sub(1)).integer(limit).column().await
    }

    /// Reads running sums, so its cost does not grow with the store.
    pub async fn totals(&self) -> Result<Totals> {
        let sql = "SELECT selected, selected_bytes, objects - selected, bytes - selected_bytes,
                          (SELECT since FROM blobtend.objects WHERE NOT objects.selected AND NOT PROTECTED
                           ORDER BY since LIMIT 1)
                   FROM blobtend.totals";
        let (live, live_bytes, unselected, unselected_bytes, oldest): (i64, i64, i64, i64, Option<i64>) =
            self.sql(&sql.replace("PROTECTED", &is_protected("objects.key"))).one().await?;
        Ok(Totals {
            live: live.unsigned_abs(),
            live_bytes: live_bytes.unsigned_abs(),
            unselected: unselected.unsigned_abs(),
            unselected_bytes: unselected_bytes.unsigned_abs(),
            oldest_unselected: oldest.map(from_micros).transpose()?,
        })
    }
}
