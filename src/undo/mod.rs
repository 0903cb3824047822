//! Taking back a cleanup or a change of pointers, and keeping files from being cleaned up at all.

mod protect;
pub mod revert;
mod trash;
