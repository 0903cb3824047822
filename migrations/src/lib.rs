//! The SQL that creates and upgrades blobtend's database.
//!
//! A released migration never changes. The schema's version is the number of those applied.

#![warn(missing_docs)]

/// One step of the schema, for each database.
#[derive(Debug)]
pub struct Migration {
    /// Statements that run in one transaction, and name the schema `blobtend`.
    pub postgres: &'static str,
    /// The same step for SQLite.
    pub sqlite: &'static str,
}

/// Every step, oldest first.
pub const MIGRATIONS: &[Migration] = &[
    Migration {
        postgres: concat!(
            include_str!("../postgres/001_tables.sql"),
            include_str!("../postgres/001_append.sql")
        ),
        sqlite: include_str!("../sqlite/001_tables.sql"),
    },
    Migration {
        postgres: concat!(
            include_str!("../postgres/002_evidence.sql"),
            include_str!("../postgres/002_trash.sql"),
            include_str!("../postgres/002_append.sql"),
            include_str!("../postgres/002_sessions.sql"),
        ),
        sqlite: concat!(
            include_str!("../sqlite/002_evidence.sql"),
            include_str!("../sqlite/002_trash.sql"),
            include_str!("../sqlite/002_sessions.sql")
        ),
    },
];
