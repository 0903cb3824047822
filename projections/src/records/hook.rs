//! How far the cache hook has been told.
//!
//! It has accepted every message up to the **cursor**, except for owners with a **place** of their
//! own: behind the cursor after a refusal, or ahead of it after an erase. Every write here states
//! something that has already happened, so writers need no lock: a race costs a repeated message.

use blobtend_domain::{OwnerId, Time};
use serde::Serialize;
use serde_json::json;

use crate::error::Result;
use crate::{Counter, Database, Secret, rfc3339};

/// The URL may hold a credential, so it is kept with the secrets.
const URL: &str = "cache_hook_url";
const SIGNING_KEY: &str = "cache_hook";

/// The position of the last key that an erase deleted for the owner of a row of `removals`.
pub(super) const LAST_ERASED: &str = "(
    SELECT max(position) FROM blobtend.events
    WHERE aggregate_id = removals.owner AND event_type = 'Deleted' AND payload -> 'Deleted' ->> 'reason' = 'erased')";

/// A condition on a row of `removals`: the hook has yet to accept an erase of its owner. It holds
/// all that owner's bytes, whatever deleted them, from the moment that the erase commits.
pub(super) fn awaits_hook() -> String {
    format!(
        "EXISTS (SELECT 1 FROM blobtend.hook WHERE {LAST_ERASED} > coalesce((
            SELECT told FROM blobtend.hook_places
            WHERE owner = removals.owner AND (told < owed OR told > hook.cursor)), hook.cursor))"
    )
}

/// The cache hook, and how far delivery to it has come.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct HookRecord {
    /// The part of the URL that may be shown.
    pub origin: String,
    /// Changes whenever the hook is set.
    pub version: i64,
    /// Every message up to this position is accepted, but for owners with a [`HookPlace`].
    #[sqlx(try_from = "i64")]
    pub cursor: u64,
}

/// How far delivery has come for an owner who does not move with the cursor.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct HookPlace {
    /// Whose messages.
    #[sqlx(try_from = "String")]
    pub owner: OwnerId,
    /// The owner's messages up to this position are accepted.
    #[sqlx(try_from = "i64")]
    pub told: u64,
    /// Those up to this one have been put off, and the cursor does not wait for them.
    #[sqlx(try_from = "i64")]
    pub owed: u64,
    /// Failures in a row.
    #[sqlx(try_from = "i64")]
    pub attempts: u64,
    /// Why the latest attempt failed.
    pub last_error: Option<String>,
    /// When that attempt was made.
    pub tried_at: Time,
    /// When the back-off ends.
    pub next_attempt_at: Time,
}

/// What the hook has yet to accept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HookBacklog {
    /// Events after the cursor. Not every event makes a message.
    pub events: u64,
    /// Owners whose messages have been put off.
    pub owners_behind: u64,
    /// The age of the oldest event that is not yet delivered.
    pub oldest_seconds: Option<u64>,
    /// Attempts that failed, ever.
    pub failures: u64,
    /// The latest of any owner who is still behind.
    pub last_error: Option<String>,
}

impl HookPlace {
    /// Whether messages that were put off are still owed.
    pub fn is_behind(&self) -> bool {
        self.told < self.owed
    }
}

impl Database {
    /// `None` unless a hook is set.
    pub async fn hook(&self) -> Result<Option<HookRecord>> {
        self.sql("SELECT origin, version, cursor FROM blobtend.hook").optional().await
    }

    /// The whole URL, and the key to sign with.
    pub async fn hook_credentials(&self) -> Result<Option<(String, Secret)>> {
        let sql = "SELECT value FROM blobtend.secrets WHERE name = $1";
        let Some(url) = self.sql(sql).text(URL).column().await?.pop() else { return Ok(None) };
        Ok(Some((url, self.secret(SIGNING_KEY).await?)))
    }

    /// A first hook starts at the log's head. A later URL takes over the backlog and the key.
    pub async fn set_hook(&self, url: &str, origin: &str) -> Result<Secret> {
        let secret = self.secret(SIGNING_KEY).await?;
        let sql = "INSERT INTO blobtend.secrets VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        self.sql(sql).text(URL).text(url).run().await?;
        // Places from an earlier hook, which a delivery under way may have written after its end.
        self.sql("DELETE FROM blobtend.hook_places WHERE NOT EXISTS (SELECT 1 FROM blobtend.hook)")
            .run()
            .await?;
        let sql = "INSERT INTO blobtend.hook SELECT 1, $1, $2, position FROM blobtend.log WHERE true
                   ON CONFLICT (id) DO UPDATE SET origin = excluded.origin, version = excluded.version";
        self.sql(sql).text(origin).integer(rand::random::<i64>()).run().await?;
        Ok(secret)
    }

    /// Forgets the URL, the key and the backlog.
    pub async fn unset_hook(&self) -> Result<()> {
        self.sql("DELETE FROM blobtend.hook").run().await?;
        self.sql("DELETE FROM blobtend.hook_places WHERE NOT EXISTS (SELECT 1 FROM blobtend.hook)")
            .run()
            .await?;
        let sql = "DELETE FROM blobtend.secrets WHERE name IN ($1, $2) AND NOT EXISTS (SELECT 1 FROM blobtend.hook)";
        self.sql(sql).text(URL).text(SIGNING_KEY).run().await
    }

    /// The places that any of these owners have.
    pub async fn hook_places(&self, owners: &[&OwnerId]) -> Result<Vec<HookPlace>> {
        let sql = "SELECT * FROM blobtend.hook_places
                   WHERE owner = ANY (ARRAY(SELECT value FROM jsonb_array_elements_text($1::jsonb)))";
        self.sql(sql).json(owners).all().await
    }

    /// Owners who are behind, in the order in which they are due.
    pub async fn owners_behind(&self, only_due: bool, limit: usize) -> Result<Vec<OwnerId>> {
        // An attempt in the future was made before the clock was set back.
        let sql = "SELECT owner FROM blobtend.hook_places, blobtend.clock
                   WHERE told < owed AND (NOT $1 OR next_attempt_at <= now OR tried_at > now)
                   ORDER BY next_attempt_at LIMIT $2";
        self.sql(sql).flag(only_due).integer(limit).names().await
    }

    /// The owner's sequence up to which messages are accepted, and the failures in a row since.
    /// `None` unless a hook is set.
    pub async fn hook_start(&self, owner: &OwnerId) -> Result<Option<(u64, u64)>> {
        let sql = "
            SELECT coalesce((SELECT max(sequence) FROM blobtend.events
                                   WHERE aggregate_id = $1 AND position + 0 <= told), 0), attempts
            FROM (SELECT CASE WHEN told < owed OR told > cursor THEN told ELSE cursor END AS told,
                         coalesce(attempts, 0) AS attempts
                  FROM blobtend.hook LEFT JOIN blobtend.hook_places ON owner = $1) AS start";
        let start: Option<(i64, i64)> = self.sql(sql).text(owner).optional().await?;
        Ok(start.map(|(sequence, attempts)| (sequence.unsigned_abs(), attempts.unsigned_abs())))
    }

    /// Neither `told` nor `owed` ever goes back. Give each owner once.
    pub async fn record_hook_places(&self, places: &[HookPlace]) -> Result<()> {
        if places.is_empty() {
            return Ok(());
        }
        let row = |place: &HookPlace| {
            let HookPlace { owner, told, owed, attempts, last_error, tried_at, next_attempt_at } = place;
            json!([owner, told, owed, attempts, last_error, rfc3339(*tried_at), rfc3339(*next_attempt_at)])
        };
        let sql = "
            INSERT INTO blobtend.hook_places
            SELECT value ->> 0, (value ->> 1)::bigint, (value ->> 2)::bigint, (value ->> 3)::bigint,
                   value ->> 4, (value ->> 5)::timestamptz, (value ->> 6)::timestamptz
            FROM jsonb_array_elements($1::jsonb) WHERE true ORDER BY 1
            ON CONFLICT (owner) DO UPDATE SET
                told = CASE WHEN excluded.told > hook_places.told THEN excluded.told ELSE hook_places.told END,
                owed = CASE WHEN excluded.owed > hook_places.owed THEN excluded.owed ELSE hook_places.owed END,
                attempts = excluded.attempts, last_error = excluded.last_error,
                tried_at = excluded.tried_at, next_attempt_at = excluded.next_attempt_at";
        self.sql(sql).json(places.iter().map(row).collect::<Vec<_>>()).run().await
    }

    /// Every message in between must be accepted, or be owed by a place that is already recorded.
    pub async fn advance_hook(&self, from: u64, to: u64) -> Result<()> {
        let sql = "UPDATE blobtend.hook SET cursor = $2 WHERE cursor >= $1 AND cursor < $2";
        self.sql(sql).integer(from).integer(to).run().await?;
        self.drop_settled_hook_places().await
    }

    /// Drops the places that say no more than the cursor does.
    pub async fn drop_settled_hook_places(&self) -> Result<()> {
        let sql = format!(
            "DELETE FROM blobtend.hook_places WHERE told >= owed AND owner = ANY (ARRAY(
                SELECT owner FROM blobtend.hook_places
                WHERE told >= owed AND told <= (SELECT cursor FROM blobtend.hook) {}))",
            if self.is_postgres() { "FOR UPDATE SKIP LOCKED" } else { "" }
        );
        self.sql(&sql).run().await
    }

    /// `None` unless a hook is set.
    pub async fn hook_backlog(&self) -> Result<Option<HookBacklog>> {
        let sql = "
            SELECT log.position - cursor, owners, now,
                   (SELECT time FROM blobtend.events
                    WHERE position = 1 + CASE WHEN told < cursor THEN told ELSE cursor END),
                   (SELECT last_error FROM blobtend.hook_places WHERE told < owed AND last_error IS NOT NULL
                    ORDER BY tried_at DESC LIMIT 1)
            FROM blobtend.hook, blobtend.log, blobtend.clock,
                 (SELECT count(*) AS owners, min(told) AS told FROM blobtend.hook_places WHERE told < owed) AS behind";
        type Columns = (i64, i64, Time, Option<Time>, Option<String>);
        let Some((events, owners, now, oldest, last_error)) = self.sql(sql).optional::<Columns>().await?
        else {
            return Ok(None);
        };
        Ok(Some(HookBacklog {
            events: events.max(0).unsigned_abs(),
            owners_behind: owners.unsigned_abs(),
            oldest_seconds: oldest.map(|since| (now - since).num_seconds().max(0).unsigned_abs()),
            failures: self.counter(Counter::HookFailures).await?,
            last_error,
        }))
    }
}
