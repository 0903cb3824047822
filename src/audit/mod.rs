//! What happened, why, and whether the record of it can be trusted.

mod explain;
mod feed;
mod history;
pub mod integrity;
pub mod past;
