//! The event log: load, decide, append.

mod answers;
mod append;
mod batch;
mod chain;
mod event;
mod execute;
mod group;
mod history;
mod load;
mod loaded;
mod once;
mod past;
mod repository;
mod request;
mod rounds;
mod search;
mod stored;
mod waiting;

pub use chain::Head;
pub(crate) use chain::event_hash;
pub use event::Metadata;
pub(crate) use event::decode;
pub use history::Recorded;
pub use loaded::Loaded;
pub use once::{Answer, Once};
pub use request::{Outcome, Request};
pub use search::HistoryQuery;
pub use stored::Stored;
pub(crate) use waiting::Groups;
