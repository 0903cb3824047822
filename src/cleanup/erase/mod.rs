//! Removing all of an owner's images now, and accounting for it.

pub mod receipt;
mod request;
