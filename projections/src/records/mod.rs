//! What the database keeps that does not follow from the events.

pub mod counters;
pub mod erasures;
pub mod hook;
pub mod imports;
pub mod jobs;
pub mod marks;
pub mod protections;
pub mod queue;
mod runs;
pub mod secrets;
mod sessions;
pub mod settings;
pub mod tokens;
pub mod uploads;
