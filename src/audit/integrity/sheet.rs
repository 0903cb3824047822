//! The log as CSV that a spreadsheet neither runs nor rewrites.

use std::io::{self, Write};

use blobtend_domain::{Actor, Event};
use blobtend_projections::Stored;

/// The byte order mark makes Excel read UTF-8.
pub(super) fn write_header(out: &mut impl Write) -> io::Result<()> {
    out.write_all(
        "\u{feff}position,sequence,revision,size,time,owner,type,slot,key,why,actor,on_behalf_of,request,hash,\
         payload\r\n"
            .as_bytes(),
    )
}

/// What cannot be decoded is left empty.
pub(super) fn write_row(out: &mut impl Write, row: &Stored<'_>) -> io::Result<()> {
    let (event, metadata) = (row.event().ok(), row.metadata().ok());
    let (size, moved, why) = match &event {
        Some(Event::Uploaded { size, .. }) => (Some(*size), None, None),
        Some(Event::Verified(check)) => (Some(check.size), None, None),
        Some(Event::Selected { size, slot, revision, .. }) => (Some(*size), Some((slot, revision)), None),
        Some(Event::Superseded { size, slot, revision, cause, .. }) => {
            (Some(*size), Some((slot, revision)), Some(serde_json::to_value(cause)?))
        }
        Some(Event::Deleted { size, reason, .. }) => (Some(*size), None, Some(serde_json::to_value(reason)?)),
        None => (None, None, None),
    };
    let [revision, size] = [moved.map(|(_, revision)| revision.0), size]
        .map(|it| it.map(|it| it.to_string()).unwrap_or_default());
    write!(out, "{},{},{revision},{size}", row.position, row.sequence)?;
    let texts: [Option<&str>; 11] = [
        Some(&row.time),
        Some(&row.aggregate_id),
        Some(&row.event_type),
        moved.map(|(slot, _)| slot.as_str()),
        event.as_ref().map(|event| event.key().as_str()),
        why.as_ref().and_then(|why| why.as_str()),
        metadata.as_ref().map(|it| it.actor.as_str()),
        metadata.as_ref().and_then(|it| it.on_behalf_of.as_ref()).map(Actor::as_str),
        metadata.as_ref().map(|it| it.request.as_str()),
        Some(&row.hash),
        Some(&row.payload),
    ];
    for text in texts {
        out.write_all(b",")?;
        text.map_or(Ok(()), |text| write_text(out, text))?;
    }
    out.write_all(b"\r\n")
}

/// Every text starts with an apostrophe: what else would pass for a formula, a number or a date
/// depends on the reader's locale. So does where a cell may start.
fn write_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    const MAY_END_A_CELL: [char; 4] = [';', '\t', '\r', '\n'];
    out.write_all(b"\"'")?;
    for part in text.replace('"', "\"\"").split_inclusive(MAY_END_A_CELL) {
        out.write_all(part.as_bytes())?;
        if part.ends_with(MAY_END_A_CELL) {
            out.write_all(b"'")?;
        }
    }
    out.write_all(b"\"")
}
