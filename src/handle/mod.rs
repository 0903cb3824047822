//! The handle that every job hangs on: its settings, how it opens, and what its clones share.

pub mod background;
pub mod config;
pub mod event_log;
pub mod open;
pub mod poller;
pub mod recent;
pub mod service;
pub mod settings;
