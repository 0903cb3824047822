//! What a run has found and done so far: its counts, its advice, and its report if one is wanted.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use blobtend_domain::{ObjectKey, OwnerId};
use blobtend_storage::Spool;
use serde::{Deserialize, Serialize};

use super::record::Counts;
use crate::error::Result;
use crate::judge::{Evidence, Hold, InStore, Why};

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
pub(super) struct Finding {
    pub key: String,
    pub verdict: Label,
    reason: String,
    owner: Option<OwnerId>,
    /// `None` where no listing gave one.
    size: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub counts: Counts,
    /// What a person should do, besides what the counts imply.
    pub needs: Vec<String>,
    /// `None` unless a report is wanted.
    pub(super) lines: Option<Spool<Finding>>,
    held: BTreeMap<Hold, u64>,
    drifted: BTreeSet<ObjectKey>,
}

impl Findings {
    pub fn new(wants_report: bool) -> Self {
        Self { lines: wants_report.then(Spool::default), ..Self::default() }
    }

    /// For a listing that starts again.
    pub fn forget_keys(&mut self) {
        *self = Self { needs: std::mem::take(&mut self.needs), ..Self::new(self.lines.is_some()) };
    }

    /// A key that the judge keeps.
    pub fn keep(&mut self, key: &Evidence, why: Why) -> Result<()> {
        let label = match &why {
            _ if key.store == InStore::Absent => return Ok(()),
            Why::Bookkeeping | Why::Trash => return Ok(()),
            Why::Selected | Why::Derived(_) => {
                self.counts.live += 1;
                self.counts.derived += u64::from(why != Why::Selected);
                return Ok(());
            }
            Why::Held(hold) => {
                *self.held.entry(hold.clone()).or_default() += 1;
                Label::Held
            }
            Why::AwaitsImport { .. } => {
                self.counts.awaiting_import += 1;
                Label::Retained
            }
            Why::AwaitsHook => Label::Orphan,
            Why::Window { .. } | Why::Retiring | Why::Undecided | Why::Disputed => Label::Retained,
            Why::Foreign(_) => Label::Foreign,
        };
        self.note(label, &key.name, key.owner.as_ref(), key.size(), why)
    }

    pub fn note(
        &mut self,
        verdict: Label,
        key: &str,
        owner: Option<&OwnerId>,
        size: u64,
        reason: impl Display,
    ) -> Result<()> {
        let counts = &mut self.counts;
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
        if let Some(lines) = &mut self.lines {
            lines.push(Finding {
                key: key.to_owned(),
                verdict,
                reason: reason.to_string(),
                owner: owner.cloned(),
                size: (!matches!(verdict, Label::Missing | Label::Drifted)).then_some(size),
            })?;
        }
        Ok(())
    }

    pub fn note_drift(&mut self, key: &ObjectKey, owner: Option<&OwnerId>) -> Result<()> {
        if self.drifted.contains(key) {
            return Ok(());
        }
        if self.drifted.len() < MAX_DRIFTED {
            self.drifted.insert(key.clone());
        }
        let why = "a projection's row for it is lost or wrong; run `blobtend audit verify`, then `blobtend rebuild`";
        self.note(Label::Drifted, key.as_str(), owner, 0, why)
    }

    /// Everything that a person should do.
    pub fn advice(&self) -> Vec<String> {
        const NAMED: &str = "`blobtend reconcile --dry-run --report report.jsonl` names them";
        let Counts { missing, changed, drifted, awaiting_hook, rewritten, retrying, parked, .. } =
            self.counts;
        let by_count = [
            (
                missing,
                format!("missing from the store: restore them, or upload or clear their slots. {NAMED}"),
            ),
            (changed, format!("changed since they were verified: find out who overwrote them. {NAMED}")),
            (
                drifted,
                format!(
                    "wrong in a projection, and kept on the log's word: run `blobtend audit verify`, and if the \
                     events are sound `blobtend rebuild`. {NAMED}"
                ),
            ),
            (
                awaiting_hook,
                "kept until the cache hook accepts the erase; the next sweep after that removes them".into(),
            ),
            (rewritten, "written again since they were judged, perhaps by another program, and kept".into()),
            (retrying, "not removed, and to be tried again; `blobtend queue list` says why".into()),
            (
                parked,
                "parked after failing repeatedly; see `blobtend queue list`, then `blobtend queue retry`"
                    .into(),
            ),
        ];
        let held = self.held.iter().map(|(hold, count)| format!("{count} held: {hold}"));
        let counted = by_count.into_iter().filter(|(count, _)| *count > 0);
        self.needs
            .iter()
            .cloned()
            .chain(held)
            .chain(counted.map(|(count, what)| format!("{count} {what}")))
            .collect()
    }
}
