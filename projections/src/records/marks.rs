//! The marks that this database has made, one for each address, and its claims.

use std::collections::BTreeSet;

use blobtend_domain::Time;
use serde::Serialize;

use crate::Database;
use crate::error::Result;

/// The names under which this database marks a prefix.
#[derive(Debug, Clone, Default)]
pub struct Marks {
    /// Every name that was ever made. A replaced one stays: a slow process may still put it.
    pub known: BTreeSet<String>,
    /// The name for the address in use.
    pub own: Option<String>,
    /// The database's latest claim, if the address in use is claimed.
    pub claim: Option<Claim>,
}

/// The word that this database is the one that knows the prefix's images.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Claim {
    /// When it was made, by the database's clock.
    pub at: Time,
    /// Nothing else writes under the prefix.
    pub exclusive: bool,
}

impl Claim {
    /// How ownership reads once it is proved under this claim.
    pub fn in_words(self) -> &'static str {
        if self.exclusive { "proved, exclusive" } else { "proved, shared" }
    }
}

impl Database {
    /// Its marks and its claim, as seen from the address in use.
    pub async fn marks(&self) -> Result<Marks> {
        let sql = "SELECT name, address = $1, claimed_at, exclusive FROM blobtend.marks ORDER BY generation";
        let rows: Vec<(String, bool, Option<Time>, bool)> =
            self.sql(sql).text(self.address().await?).all().await?;
        let own = rows.iter().rfind(|(_, is_own, ..)| *is_own);
        // By generation, not by time: the clock may have stepped back between two claims.
        let mut claims = rows.iter().filter_map(|&(_, _, at, exclusive)| Some(Claim { at: at?, exclusive }));
        let is_claimed = own.is_some_and(|(_, _, claimed_at, _)| claimed_at.is_some());
        Ok(Marks {
            own: own.map(|(name, ..)| name.clone()),
            claim: claims.next_back().filter(|_| is_claimed),
            known: rows.into_iter().map(|(name, ..)| name).collect(),
        })
    }

    /// Gives this address its first mark; of several at once, one stands. With `exclusive` given,
    /// a database that has no mark at all is claimed in the same commit.
    pub async fn add_first_mark(&self, exclusive: Option<bool>) -> Result<()> {
        let sql = "
            INSERT INTO blobtend.marks
            SELECT $1, 0, $2, CASE WHEN $3 AND NOT EXISTS (SELECT 1 FROM blobtend.marks) THEN now END, $4
            FROM blobtend.clock WHERE true ON CONFLICT DO NOTHING";
        let statement = self.sql(sql).text(self.address().await?).text(self.random_name());
        statement.flag(exclusive.is_some()).flag(exclusive == Some(true)).run().await
    }

    /// An import shows that another program has been writing under the prefix.
    pub async fn end_exclusivity(&self) -> Result<()> {
        self.sql("UPDATE blobtend.marks SET exclusive = false WHERE exclusive").run().await
    }

    /// Claims this address under a new mark, which no copy of the database can know.
    pub async fn add_claimed_mark(&self, exclusive: bool) -> Result<()> {
        let sql = "
            INSERT INTO blobtend.marks
            SELECT $1, (SELECT coalesce(max(generation), 0) + 1 FROM blobtend.marks), $2, now, $3
            FROM blobtend.clock";
        self.sql(sql).text(self.address().await?).text(self.random_name()).flag(exclusive).run().await
    }

    fn random_name(&self) -> String {
        format!("{:032x}", self.random())
    }
}
