//! Random keys that every process on a database signs with.

use std::fmt;

use blobtend_domain::Digest;

use crate::Database;
use crate::error::Result;

/// 32 random bytes, which never show in a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret([u8; 32]);

impl Secret {
    /// To sign with, and never to show.
    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }
}

impl Database {
    /// The first use of a name makes its secret.
    pub async fn secret(&self, name: &str) -> Result<Secret> {
        // Read first, so that a read-only role can use one that exists.
        let read = self.sql("SELECT value FROM blobtend.secrets WHERE name = $1").text(name);
        if let Some(hex) = read.column::<String>().await?.pop() {
            return Ok(Secret(hex.parse::<Digest>()?.0));
        }
        let sql = "INSERT INTO blobtend.secrets VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = secrets.value RETURNING value";
        let hex: String = self.sql(sql).text(name).text(Digest(rand::random())).value().await?;
        Ok(Secret(hex.parse::<Digest>()?.0))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}
