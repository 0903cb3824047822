//! The SQL that creates and upgrades blobtend's database.
