//! The read models, which follow from the events alone: reading, writing and rebuilding them.

pub mod objects;
pub mod pointer;
mod pointers;
pub mod project;
pub mod projector;
pub mod rebuild;
pub mod snapshot;
