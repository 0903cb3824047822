//! Who may see or change what: tokens, console sessions, and links to images.

pub mod links;
mod sessions;
mod signature;
pub mod tokens;
