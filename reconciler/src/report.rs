//! Counts each key that is not live, and writes one JSON line for it if a report is wanted.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufWriter, Write};

use blobtend_domain::{ObjectKey, OwnerId, Time};
use blobtend_projections::QueueEntry;
use blobtend_storage::Spool;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::job::Job;
use crate::{Error, Run, Stopped};

const LINES_AT_ONCE: usize = 2_000;
/// Drifted keys are counted once each up to here; past it, a key may count twice.
pub(crate) const MAX_DRIFTED: usize = 10_000;

/// Of two labels on one key, the report shows the earlier.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Label {
    Missing,
    Changed,
    Drifted,
    Held,
    Orphan,
    Retained,
    Foreign,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Finding {
    key: String,
    verdict: Label,
    reason: String,
    owner: Option<OwnerId>,
    /// `None` where no listing gave one.
    size: Option<u64>,
}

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

#[derive(Default)]
pub(crate) struct Findings {
    /// `None` unless a report is wanted.
    kept: Option<Spool<Finding>>,
    drifted: BTreeSet<ObjectKey>,
}

impl Findings {
    pub fn clear(&mut self) {
        *self = Self { kept: self.kept.as_ref().map(|_| Spool::default()), ..Self::default() };
    }
}

impl Job<'_> {
    /// Keeps the findings if there is somewhere to write them.
    pub fn reporting_to<W>(&mut self, report: Option<W>) -> Option<W> {
        self.findings.kept = report.as_ref().map(|_| Spool::default());
        report
    }

    /// A run that stopped early still reports what it found.
    pub async fn finish_with_report(
        mut self,
        mut result: Result<()>,
        report: Option<impl Write>,
    ) -> Result<Run, Stopped> {
        if let Some(report) = report {
            result = result.and(self.write_report(report).await);
        }
        self.finish(result).await
    }

    pub fn note(
        &mut self,
        verdict: Label,
        key: &str,
        owner: Option<&OwnerId>,
        size: u64,
        reason: impl FnOnce() -> String,
    ) -> Result<()> {
        let counts = &mut self.run.counts;
        match verdict {
            Label::Missing => counts.missing += 1,
            Label::Changed => counts.changed += 1,
            Label::Drifted => counts.drifted += 1,
            Label::Held => (counts.orphans, counts.held) = (counts.orphans + 1, counts.held + 1),
            Label::Orphan => {
                (counts.orphans, counts.orphan_bytes) =
                    (counts.orphans + 1, counts.orphan_bytes.saturating_add(size))
            }
            Label::Retained => counts.retained += 1,
            Label::Foreign => counts.foreign += 1,
        }
        if let Some(kept) = &mut self.findings.kept {
            kept.push(Finding {
                key: key.to_owned(),
                verdict,
                reason: reason(),
                owner: owner.cloned(),
                size: (!matches!(verdict, Label::Missing | Label::Drifted)).then_some(size),
            })?;
        }
        Ok(())
    }

    pub fn note_drift(&mut self, key: &ObjectKey, owner: Option<&OwnerId>) -> Result<()> {
        if self.findings.drifted.contains(key) {
            return Ok(());
        }
        if self.findings.drifted.len() < MAX_DRIFTED {
            self.findings.drifted.insert(key.clone());
        }
        self.note(Label::Drifted, key.as_str(), owner, 0, || {
            "a projection's row for it is lost or wrong; run `blobtend audit verify`, then `blobtend rebuild`"
                .to_owned()
        })
    }

    /// Writes the findings in key order, each orphan with what the queue says became of it.
    async fn write_report(&mut self, to: impl Write) -> Result<()> {
        let cannot_write = |why: std::io::Error| Error::Report(why.to_string());
        let (mut findings, mut to) =
            (self.findings.kept.take().unwrap_or_default().into_sorted()?, BufWriter::new(to));
        let mut previous = None;
        while findings.peek().is_some() {
            let batch = findings.next_batch(LINES_AT_ONCE)?;
            let removals = self.removals_of(&batch).await?;
            for finding in batch {
                if previous.as_ref() == Some(&finding.key) {
                    continue;
                }
                let removal = removals.get(finding.key.as_str());
                let removed_at =
                    removal.and_then(|entry| entry.removed_at).filter(|at| *at >= self.run.started_at);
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

    /// The latest queue entry of each orphan.
    async fn removals_of(&self, findings: &[Finding]) -> Result<HashMap<ObjectKey, QueueEntry>> {
        let orphans = findings.iter().filter(|finding| finding.verdict == Label::Orphan);
        let keys = orphans.map(|finding| finding.key.parse()).collect::<Result<Vec<ObjectKey>, _>>()?;
        let entries = self.database.removals_of(&keys.iter().collect::<Vec<_>>()).await?;
        Ok(entries.into_iter().map(|entry| (entry.key.clone(), entry)).collect())
    }
}
