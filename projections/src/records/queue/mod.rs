//! The removal queue: working through it, showing it, and what the trash and a versioned bucket still hold.

pub mod entries;
mod hidden;
pub mod removals;
pub mod trash;
mod update;
