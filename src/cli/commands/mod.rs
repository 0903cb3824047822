//! The commands, each with its own flags.

pub mod adoption;
pub mod audit;
pub mod cleanup;
pub mod completions;
pub mod demo;
pub mod history;
pub mod images;
pub mod protect;
pub mod questions;
pub mod rebuild;
pub mod records;
pub mod retry;
#[cfg(feature = "server")]
pub mod serve;
pub mod tokens;
pub mod undo;
