//! For an application that overwrites one key for each owner.

pub mod backfill;
mod fallback;
mod template;
