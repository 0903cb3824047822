//! Removing what is no longer used: on request, on a timetable, and after a failure.

mod erase;
mod jobs;
mod records;
mod retry;
pub mod schedule;
