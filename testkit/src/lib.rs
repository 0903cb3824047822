//! Servers and fixtures for blobtend's tests and benchmarks.
//!
//! [`S3`] and [`Gcs`] run inside the test. [`Postgres`], [`Minio`], [`Moto`] and [`Azurite`]
//! need `.ci/services start`, so tests that use them are marked `#[ignore]`.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a fixture that cannot be set up should fail its test"
)]

mod aws_env;
mod image;
mod receiver;
mod s3;
mod servers;

pub use image::png;
pub use receiver::{Answer, Receiver, Webhook};
pub use s3::{Acls, Action, Conditions, Gate, Gcs, Op, Order, Planted, Quirks, Request, S3, Version};
pub use servers::{Azurite, Minio, Moto, Postgres, Remote, tool};
