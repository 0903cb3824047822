//! One JSON line for each key that is not live.

use std::collections::HashMap;
use std::io::{BufWriter, Write};

use blobtend_domain::{ObjectKey, Time};
use blobtend_projections::{Database, QueueEntry};
use blobtend_storage::Spool;
use serde::Serialize;

use super::findings::{Finding, Label};
use crate::error::{Error, Result};

const LINES_AT_ONCE: usize = 2_000;

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    /// When the store confirmed an orphan's removal.
    #[serde(skip_serializing_if = "Option::is_none")]
    removed_at: Option<Time>,
    /// Why it refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

/// Writes the findings in key order, each orphan with what became of it after `started_at`.
pub(super) async fn write(
    database: &Database,
    findings: Spool<Finding>,
    started_at: Time,
    to: impl Write,
) -> Result<()> {
    let cannot_write = |why: std::io::Error| Error::Report(why.to_string());
    let (mut findings, mut to, mut previous) = (findings.into_sorted()?, BufWriter::new(to), None);
    while findings.peek().is_some() {
        let batch = findings.next_batch(LINES_AT_ONCE)?;
        let removals = latest_entries(database, &batch).await?;
        for finding in batch {
            if previous.as_ref() == Some(&finding.key) {
                continue;
            }
            let removal = removals.get(finding.key.as_str());
            let removed_at = removal.and_then(|entry| entry.removed_at).filter(|at| *at >= started_at);
            let error = removal
                .filter(|entry| entry.removed_at.is_none())
                .and_then(|entry| entry.last_error.as_deref());
            serde_json::to_writer(&mut to, &Line { finding: &finding, removed_at, error })
                .map_err(|why| cannot_write(why.into()))?;
            to.write_all(b"\n").map_err(cannot_write)?;
            previous = Some(finding.key);
        }
    }
    to.flush().map_err(cannot_write)
}

async fn latest_entries(database: &Database, findings: &[Finding]) -> Result<HashMap<ObjectKey, QueueEntry>> {
    let orphans = findings.iter().filter(|finding| finding.verdict == Label::Orphan);
    let keys = orphans.map(|finding| finding.key.parse()).collect::<Result<Vec<ObjectKey>, _>>()?;
    Ok(database.latest_removals(&keys.iter().collect::<Vec<_>>()).await?)
}
