//! How statements are spelt for SQLite, and values for both databases.

use blobtend_domain::Time;
use chrono::SecondsFormat;

use crate::Error;
use crate::error::Result;

const SQLITE_SPELLINGS: [(&str, &str); 10] = [
    (" LIKE pattern", " GLOB pattern"),
    ("= ANY (ARRAY(", "IN (SELECT * FROM ("),
    ("blobtend.", ""),
    ("jsonb_array_elements_text(", "json_each("),
    ("jsonb_array_elements(", "json_each("),
    ("::jsonb", ""),
    ("::text", ""),
    ("::bigint", ""),
    ("::boolean", ""),
    ("::timestamptz", ""),
];

/// Control characters, which no id, key or JSON text can hold. SQL spells them `\x1f` and `\x1e`.
pub(crate) const FIELD: char = '\x1f';

const RECORD: char = '\x1e';

pub(crate) fn for_sqlite(statement: &str) -> String {
    SQLITE_SPELLINGS.iter().fold(statement.to_owned(), |text, (from, to)| text.replace(from, to))
}

/// A time with every digit that the database stores.
pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// Splits a packed result into records of `N` fields.
pub(crate) fn unpack<const N: usize>(packed: &str) -> impl Iterator<Item = Result<[&str; N]>> {
    packed.split_terminator(RECORD).map(|record| {
        let mut fields = record.splitn(N, FIELD);
        let mut unpacked = [""; N];
        for field in &mut unpacked {
            *field = fields.next().ok_or_else(|| Error::corrupt("a control character in a name"))?;
        }
        Ok(unpacked)
    })
}
