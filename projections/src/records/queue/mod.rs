//! The removal queue: working through it, showing it, and what a versioned bucket still holds.

pub mod entries;
mod hidden;
pub mod removals;
