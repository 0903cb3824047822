//! For auditors: has anyone edited the record? Nothing here writes to the database or the store.

mod chain;
mod compare;
mod export;
mod file;
mod head;
mod images;
mod replay;
mod report;
mod scan;
mod sheet;
mod verify;

pub use export::ExportFormat;
pub use head::ChainHead;
pub use report::{Audit, Finding, FindingKind, Sealing};
pub use verify::VerifyOptions;
