//! Taking over a bucket that is already in use.

pub mod claim;
pub mod import;
pub mod legacy;
