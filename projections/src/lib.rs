//! blobtend's event log, read models and records, on PostgreSQL and SQLite.
