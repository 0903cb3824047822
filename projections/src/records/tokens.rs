//! The tokens that open the HTTP service. Only their hashes are stored.

use blobtend_domain::{Actor, Digest, Role, Time};
use serde::Serialize;

use crate::Database;
use crate::error::Result;

/// What is known of a token, which is never the token itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TokenRecord {
    /// Whom history names for the token's commands.
    pub name: Actor,
    /// What it may do.
    pub role: Role,
    /// By the database's clock.
    pub created_at: Time,
    /// `None` while it is in force.
    pub revoked_at: Option<Time>,
}

type Columns = (String, String, Time, Option<Time>);

const COLUMNS: &str = "name, role, created_at, revoked_at";

impl Database {
    /// `None` if a token of that name is in force.
    pub async fn add_token(&self, hash: Digest, name: &Actor, role: Role) -> Result<Option<TokenRecord>> {
        let sql = format!(
            "INSERT INTO blobtend.tokens SELECT $1, $2, $3, now, NULL FROM blobtend.clock WHERE true
             ON CONFLICT DO NOTHING RETURNING {COLUMNS}"
        );
        self.sql(&sql).text(hash).text(name).text(role).optional().await?.map(record).transpose()
    }

    /// The token with this hash, unless it is revoked.
    pub async fn token(&self, hash: Digest) -> Result<Option<TokenRecord>> {
        let sql = format!("SELECT {COLUMNS} FROM blobtend.tokens WHERE hash = $1 AND revoked_at IS NULL");
        self.sql(&sql).text(hash).optional().await?.map(record).transpose()
    }

    /// Revoked ones too, as history still names them. Oldest first.
    pub async fn tokens(&self) -> Result<Vec<TokenRecord>> {
        let sql = format!("SELECT {COLUMNS} FROM blobtend.tokens ORDER BY created_at, name");
        self.sql(&sql).all().await?.into_iter().map(record).collect()
    }

    /// `None` if no token of that name is in force.
    pub async fn revoke_token(&self, name: &Actor) -> Result<Option<TokenRecord>> {
        let sql = format!(
            "UPDATE blobtend.tokens SET revoked_at = (SELECT now FROM blobtend.clock)
             WHERE name = $1 AND revoked_at IS NULL RETURNING {COLUMNS}"
        );
        self.sql(&sql).text(name).optional().await?.map(record).transpose()
    }
}

fn record((name, role, created_at, revoked_at): Columns) -> Result<TokenRecord> {
    Ok(TokenRecord { name: name.try_into()?, role: role.parse()?, created_at, revoked_at })
}
