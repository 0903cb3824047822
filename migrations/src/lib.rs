//! The SQL that creates and upgrades blobtend's database.
//!
//! A released migration never changes. The schema's version is the number of those applied.

/// One step of the schema, for each database.
#[derive(Debug)]
pub struct Migration {
    pub postgres: &'static str,
    pub sqlite: &'static str,
}

/// Every step, oldest first.
pub const MIGRATIONS: &[Migration] = &[Migration {
    postgres: concat!(include_str!("../postgres/001_tables.sql"), include_str!("../postgres/001_append.sql")),
    sqlite: include_str!("../sqlite/001_tables.sql"),
}];
