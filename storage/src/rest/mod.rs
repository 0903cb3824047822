//! What the clouds' XML APIs have in common.

mod client;
mod copy;
mod delete;
mod pages;
pub mod settings;
pub mod xml;

pub use client::{Answer, Call, Client, PATH, QUERY, Signer};
pub use copy::COPY_REQUESTS_AT_ONCE;
pub use delete::{Burst, is_absent, is_changed, one_by_one};
pub use pages::{Page, follow};
