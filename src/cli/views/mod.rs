//! How the library's values read as text, and the pieces that every view is made of.

mod doctor;
mod events;
mod runs;
mod status;

use std::io::{Result, Write};

use blobtend::{Actor, Time};
use indicatif::HumanCount as Count;

pub use events::write_event;

pub fn time(time: Time) -> impl std::fmt::Display {
    time.format("%F %TZ")
}

/// A stored name or an edited row can hold anything, and a terminal obeys control characters.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

pub fn who(actor: &Actor, on_behalf_of: Option<&Actor>) -> String {
    on_behalf_of.map_or_else(|| actor.to_string(), |user| format!("{actor} for {user}"))
}

pub fn write_row(out: &mut dyn Write, count: u64, name: &str, remark: &str) -> Result<()> {
    writeln!(out, "{}", format!("{:>11}  {name:<9} {remark}", Count(count).to_string()).trim_end())
}

pub fn write_needs(needs: &[String], out: &mut dyn Write) -> Result<()> {
    needs.iter().try_for_each(|need| writeln!(out, "! {}", printable(need)))
}
