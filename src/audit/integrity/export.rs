//! Writes the log out as it is stored, and checks it on the way.

use std::io::{self, BufWriter, Write};

use blobtend_projections::{Snapshot, Stored};
use serde::{Deserialize, Serialize};

use super::report::Findings;
use super::scan::Scan;
use super::{Audit, ChainHead, sheet};
use crate::off_thread::off_thread;
use crate::{Blobtend, Error, Result};

pub(super) const FORMAT_VERSION: u64 = 1;

/// How an export is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// What [`Audit::of_export`] checks.
    JsonLines,
    /// For reading in a spreadsheet.
    Csv,
}

/// The first line.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub blobtend_export: u64,
    pub log: String,
    /// The log's own counter.
    pub position: u64,
}

/// The last line.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Trailer {
    pub events: u64,
    pub head: ChainHead,
}

impl Blobtend {
    /// Writes every event of one instant, edited ones too. The [`Audit`] has the chain's head, and
    /// what [`Audit::of_export`] would find. The store is not asked.
    pub async fn export(&self, format: ExportFormat, to: impl Write + Send + 'static) -> Result<Audit> {
        let (Snapshot { head, events, .. }, _reading) = self.db().snapshot().await?;
        off_thread(move || {
            let (mut out, failed) =
                (BufWriter::with_capacity(1 << 16, to), |why| Error::io("write the export", why));
            let header =
                Header { blobtend_export: FORMAT_VERSION, log: head.log.clone(), position: head.position };
            let mut scan = Scan::new(head, Vec::new(), Findings::default())?;
            match format {
                ExportFormat::JsonLines => write_line(&mut out, &header),
                ExportFormat::Csv => sheet::write_header(&mut out),
            }
            .map_err(failed)?;
            for row in events {
                let row = row?;
                let row = Stored::unpack(&row);
                scan.follow(&row)?;
                match format {
                    ExportFormat::JsonLines => write_line(&mut out, &row),
                    ExportFormat::Csv => sheet::write_row(&mut out, &row),
                }
                .map_err(failed)?;
            }
            if format == ExportFormat::JsonLines {
                write_line(&mut out, &Trailer { events: scan.events, head: scan.chain.head })
                    .map_err(failed)?;
            }
            out.flush().map_err(failed)?;
            scan.end()?.run(None, None, &mut scan.findings)?;
            scan.into_audit()
        })
        .await
    }
}

fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
