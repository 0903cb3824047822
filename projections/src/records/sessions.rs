//! Console sessions that were ended early. A session that is open has no row.

use blobtend_domain::{Digest, Time};

use crate::Database;
use crate::error::Result;

impl Database {
    /// Ends a session for every process, and forgets those that have expired anyway.
    pub async fn end_session(&self, id: Digest, expires_at: Time) -> Result<()> {
        let end =
            "INSERT INTO blobtend.ended_sessions VALUES ($1, $2::timestamptz) ON CONFLICT (id) DO NOTHING";
        self.sql(end).text(id).time(expires_at).run().await?;
        let forget = "DELETE FROM blobtend.ended_sessions WHERE expires_at < $1::timestamptz";
        self.sql(forget).time(self.now().await?).run().await
    }

    /// Expiry goes by the clock that forgets ended sessions, so that forgetting reopens none.
    pub async fn is_session_open(&self, id: Digest, expires_at: Time) -> Result<bool> {
        let sql =
            "SELECT now, EXISTS (SELECT 1 FROM blobtend.ended_sessions WHERE id = $1) FROM blobtend.clock";
        let (now, is_ended): (Time, bool) = self.sql(sql).text(id).one().await?;
        Ok(now < expires_at && !is_ended)
    }
}
