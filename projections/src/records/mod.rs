//! What the database keeps that does not follow from the events.

mod hidden;
pub mod marks;
mod protected;
pub mod queue;
mod runs;
pub mod settings;
