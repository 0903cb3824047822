//! What a command reads and prints.

pub mod input;
pub mod output;
pub mod person;
