//! blobtend end to end: the real binary and the library, on real databases and stores.
//!
//! A module is a theme, and opens with the list of its scenarios. Those that need PostgreSQL, MinIO
//! or Azurite are ignored by default: run `.ci/services start`, then `cargo test -- --ignored`.

#![cfg(test)]
#![cfg(unix)]

#[macro_use]
mod world;

mod audit;
mod audit_export;
mod bad_input;
mod claims;
mod command_line;
mod damage;
mod direct;
mod disk;
mod doctor;
mod erase;
mod erase_rules;
mod evidence;
mod explain;
mod feed;
mod fixture;
mod held;
mod history;
mod hook;
mod http;
mod idempotency;
mod images;
mod import;
mod import_evidence;
mod legacy;
mod links;
mod lives;
mod metrics;
mod mixed_releases;
mod multipart;
mod names;
mod one_place;
mod outages;
mod own_store;
mod ownership;
mod pace;
mod past;
mod pointers;
mod pooler;
mod protect;
mod queue;
mod races;
mod reads;
mod rebuild;
mod receipts;
mod replay;
mod reports;
mod retention;
mod retries;
mod revert;
mod rewritten;
mod schedule;
mod status;
mod steps;
mod tables;
mod trash;
mod trash_faults;
mod true_reports;
mod versions;
