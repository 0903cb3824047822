//! The log's identity: its head, its hashes, and the chain that folds them.

use blobtend_domain::Digest;

use crate::db::dialect::unpack;
use crate::error::Result;
use crate::{Database, Error};

const HASHES_AT_ONCE: u64 = 50_000;
/// Without the era, two instants would read the same.
const POSTGRES_TIME: &str = r#"concat(to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
                                      CASE WHEN time < '0001-01-01Z' THEN ' BC' END)"#;

/// Which log this is, and how far it has come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Head {
    /// The log's random id.
    pub log: String,
    /// That of the last event; 0 in an empty log.
    pub position: u64,
}

impl Head {
    /// The hash at position 0, and the start of the chain.
    pub fn genesis(&self) -> Digest {
        Digest::of(&self.log)
    }
}

/// The hash of an event's `aggregate_type`, `aggregate_id`, `sequence`, `event_type`,
/// `event_version`, `time`, `payload` and `metadata`, as they are stored.
pub(crate) fn event_hash(columns: [&str; 8]) -> Digest {
    Digest::of(columns.join("\n"))
}

impl Database {
    /// SQL for an event's `time` as [`event_hash`] takes it.
    pub(crate) fn time_as_hashed(&self) -> &'static str {
        if self.is_postgres() { POSTGRES_TIME } else { "time" }
    }

    /// Fails if the schema, or any event in the log, is newer than this build.
    pub async fn head(&self) -> Result<Head> {
        let sql = "
            SELECT id, position, (SELECT max(version) FROM blobtend.migrations),
                (SELECT min(position + 0) FROM blobtend.events
                 WHERE event_version <> '1'
                    OR event_type NOT IN ('Uploaded', 'Verified', 'Selected', 'Superseded', 'Deleted'))
            FROM blobtend.log";
        let (log, position, schema, unknown): (String, i64, i64, Option<i64>) = self.sql(sql).one().await?;
        self.is_current(schema.unsigned_abs())?;
        if let Some(position) = unknown {
            let sql = "SELECT event_type, event_version FROM blobtend.events WHERE position = $1";
            let (name, version) = self.sql(sql).integer(position).one().await?;
            return Err(Error::UnknownEvent { position: position.unsigned_abs(), name, version });
        }
        Ok(Head { log, position: position.unsigned_abs() })
    }

    /// The hash at a position, if the log reaches that far.
    pub async fn hash_at(&self, head: &Head, position: u64) -> Result<Option<Digest>> {
        if position == 0 {
            return Ok(Some(head.genesis()));
        }
        let sql = "SELECT hash FROM blobtend.events WHERE position = $1";
        let hash: Option<(String,)> = self.sql(sql).integer(position).optional().await?;
        Ok(hash.map(|(hash,)| hash.parse()).transpose()?)
    }

    /// Extends the chain as it stood at position `from` up to position `to`.
    pub async fn extend_chain(&self, mut chain: Digest, mut from: u64, to: u64) -> Result<Digest> {
        let sql = "SELECT string_agg(concat(position, '\x1f', hash), '\x1e') FROM blobtend.events
                   WHERE position > $1 AND position <= $2";
        while from < to {
            let until = to.min(from + HASHES_AT_ONCE);
            let packed = self.sql(sql).integer(from).integer(until).packed().await?;
            let mut hashes = Vec::new();
            for record in unpack(&packed) {
                let [position, hash] = record?;
                hashes.push((position.parse::<u64>()?, hash.parse::<Digest>()?));
            }
            if hashes.len() as u64 != until - from {
                return Err(Error::corrupt(format!("a gap in the log between positions {from} and {until}")));
            }
            hashes.sort_unstable();
            chain = hashes.into_iter().fold(chain, |chain, (_, hash)| chain.then(hash));
            from = until;
        }
        Ok(chain)
    }
}
