//! Counts of things that leave no event, shared by every process on a database.

use crate::Database;
use crate::error::Result;

const SHARDS: u8 = 16;

/// Something that every process counts together, and no event records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    /// Changes that lost a race for a revision.
    Conflicts,
    /// Attempts at a removal that the store refused.
    FailedRemovals,
    /// Attempts at a message that the cache hook did not accept.
    HookFailures,
}

impl Counter {
    fn name(self) -> &'static str {
        match self {
            Self::Conflicts => "conflicts",
            Self::FailedRemovals => "failed_removals",
            Self::HookFailures => "hook_failures",
        }
    }
}

impl Database {
    /// Raises a counter, in a commit of its own.
    pub async fn add_to(&self, counter: Counter, amount: usize) -> Result<()> {
        let sql = "INSERT INTO blobtend.counters VALUES ($1, $2, $3)
                   ON CONFLICT (name, shard) DO UPDATE SET value = counters.value + excluded.value";
        let shard = rand::random_range(0..SHARDS);
        self.sql(sql).text(counter.name()).integer(shard).integer(amount).run().await
    }

    /// A counter's value; 0 if it was never raised.
    pub async fn counter(&self, counter: Counter) -> Result<u64> {
        let sql = "SELECT sum(value)::bigint FROM blobtend.counters WHERE name = $1";
        self.sql(sql).text(counter.name()).count().await
    }
}
