//! Verifies an export, with no database and no store.

use std::io::{BufRead, BufReader, Read};

use blobtend_domain::Invalid;
use blobtend_projections::{Head, Stored};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::chain::Witness;
use super::export::{FORMAT_VERSION, Header, Trailer};
use super::report::Findings;
use super::scan::Scan;
use super::{Audit, ChainHead, FindingKind as Kind};
use crate::{Error, Result};

/// Far more than any event takes. The rest of a longer line is skipped.
const MAX_LINE_BYTES: u64 = 1 << 20;

impl Audit {
    /// Checks JSON Lines that [`Blobtend::export`](crate::Blobtend::export) wrote: hashes, chain and
    /// rules, and that they extend `head`. Blocks.
    pub fn of_export(export: impl Read, head: Option<ChainHead>) -> Result<Self> {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(export);
        let mut lines = Lines { input: BufReader::with_capacity(1 << 16, text), line: Vec::new(), number: 0 };
        let log = read_header(lines.next()?.map(|(_, line)| line))?;
        let witnesses = head.map(|head| Witness { kind: Kind::Head, head }).into_iter().collect();
        let (mut scan, mut trailer) = (Scan::new(log, witnesses, Findings::default())?, None);
        while let Some((number, line)) = lines.next()? {
            if trailer.is_some() {
                scan.findings.add(
                    Kind::Trailer,
                    None,
                    None,
                    format!("line {number} comes after the trailer"),
                )?;
                break;
            }
            match serde_json::from_slice::<Stored<'_>>(line) {
                Ok(row) => scan.follow(&row)?,
                Err(why) => {
                    trailer = serde_json::from_slice::<Trailer>(line).ok();
                    if trailer.is_none() {
                        let detail =
                            format!("line {number} is not an event: {why}").replace(" at line 1 ", " at ");
                        scan.findings.add(
                            Kind::Unreadable,
                            Some(scan.chain.head.position + 1),
                            None,
                            detail,
                        )?;
                    }
                }
            }
        }
        if trailer != Some(Trailer { events: scan.events, head: scan.chain.head }) {
            let detail = match trailer {
                Some(_) => "the events are not those that the trailer counts and hashes",
                None => "the export is cut short: it has no trailer",
            };
            scan.findings.add(Kind::Trailer, None, None, detail)?;
        }
        scan.end()?.run(None, None, &mut scan.findings)?;
        scan.into_audit()
    }
}

fn read_header(line: Option<&[u8]>) -> Result<Head, Invalid> {
    let refuse = |why: &str| Err(Invalid::new("file", why));
    let Some(line) = line else { return refuse("is empty") };
    match serde_json::from_slice(line) {
        Ok(Header { blobtend_export: FORMAT_VERSION, log, position }) => Ok(Head { log, position }),
        Ok(_) => refuse("is an export in a format that this build does not know; upgrade blobtend"),
        Err(_) if line.strip_prefix(b"\"").unwrap_or(line).starts_with(b"position") => {
            refuse("is a CSV export, which cannot be verified; use one from `audit export --format jsonl`")
        }
        Err(_) => refuse(
            "does not start with the line that `audit export` writes first; give it that JSON Lines file, \
             with one object on each line",
        ),
    }
}

struct Lines<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    /// The next line that is not blank, and its number.
    fn next(&mut self) -> Result<Option<(u64, &[u8])>> {
        let failed = |why| Error::io("read the export", why);
        loop {
            self.line.clear();
            self.number += 1;
            let mut bounded = self.input.by_ref().take(MAX_LINE_BYTES);
            let length = bounded.read_until(b'\n', &mut self.line).map_err(failed)?;
            if length == 0 {
                return Ok(None);
            }
            if length as u64 == MAX_LINE_BYTES && !self.line.ends_with(b"\n") {
                // What was skipped must not go unnoticed behind a sound start.
                self.line.push(0);
                if self.number > 1 {
                    self.input.skip_until(b'\n').map_err(failed)?;
                }
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(Some((self.number, self.line.trim_ascii())));
            }
        }
    }
}
