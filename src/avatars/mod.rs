//! Uploading, selecting, clearing and reading an owner's images.

pub mod direct;
pub mod download;
mod idempotency;
mod once;
mod read;
pub mod slot;
mod steps;
pub mod upload;
