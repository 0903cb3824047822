//! What an audit found: bounded lists, and exact counts.

use std::collections::BTreeSet;

use blobtend_storage::Spool;
use serde::Serialize;

use super::ChainHead;
use crate::Result;

const LISTED: usize = 100;
/// An edited row can hold anything, of any length.
const MAX_TEXT_CHARS: usize = 2_000;

/// The outcome of verifying or exporting a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// Nothing was found.
    pub ok: bool,
    /// The log's id.
    pub log: String,
    /// How many were read.
    pub events: u64,
    /// Keep it elsewhere, and give it to a later audit as [`VerifyOptions::head`](crate::VerifyOptions::head).
    pub head: ChainHead,
    /// The highest position up to which a seal, or the head that was given, matches the chain.
    pub vouched_up_to: u64,
    /// `None` where the store was not asked.
    pub seals: Option<Sealing>,
    /// How many current images were read, if any were to be.
    pub images: Option<u64>,
    /// The lowest that any finding names.
    pub first_bad_position: Option<u64>,
    /// All findings, listed or not.
    pub finding_count: u64,
    /// The first 100, by position.
    pub findings: Vec<Finding>,
    /// All owners whom a finding names, listed or not.
    pub owner_count: u64,
    /// The first 100 owners whom a finding names, in byte order.
    pub owners: Vec<String>,
}

/// How much of the log the store's seals cover.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Sealing {
    /// How many seals were checked.
    pub checked: u64,
    /// The newest seal's position.
    pub newest: Option<u64>,
    /// Events beyond the newest seal.
    pub unsealed_events: u64,
}

/// Something that blobtend would not have left so.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// That of the event, if it concerns one.
    pub position: Option<u64>,
    /// Which check failed.
    pub kind: FindingKind,
    /// As stored, so not always a valid id.
    pub owner: Option<String>,
    /// For a person. It can quote an edited row, so escape it before it is shown.
    pub detail: String,
}

/// The checks of an audit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// An event's bytes do not have its hash.
    Hash,
    /// A row or a line cannot be decoded.
    Unreadable,
    /// Positions are missing or repeated, or disagree with the log's counter.
    Position,
    /// An owner's events are not numbered one by one.
    Sequence,
    /// A column that is copied from the payload differs from it.
    Column,
    /// The rules could not have produced an event.
    Rule,
    /// The log does not extend a seal, or a seal is damaged or missing.
    Seal,
    /// The log does not extend the head that was given.
    Head,
    /// An export is cut short, or disagrees with its last line.
    Trailer,
    /// `pointers`, `objects` or `totals` does not follow from the events.
    Projection,
    /// A current image is missing or changed.
    Image,
}

#[derive(Default)]
pub(super) struct Findings {
    count: u64,
    /// Those without a position come last.
    first: BTreeSet<(bool, Finding)>,
    owners: Spool<String>,
}

impl Findings {
    pub fn add(
        &mut self,
        kind: FindingKind,
        position: Option<u64>,
        owner: Option<&str>,
        detail: impl ToString,
    ) -> Result<()> {
        let cut = |text: &str| text.chars().take(MAX_TEXT_CHARS).collect::<String>();
        let finding = Finding { position, kind, owner: owner.map(cut), detail: cut(&detail.to_string()) };
        finding.owner.clone().map(|owner| self.owners.push(owner)).transpose()?;
        self.count += 1;
        self.first.insert((position.is_none(), finding));
        if self.first.len() > LISTED {
            self.first.pop_last();
        }
        Ok(())
    }

    pub fn into_audit(self, log: String, events: u64, head: ChainHead, vouched_up_to: u64) -> Result<Audit> {
        let (mut owners, mut owner_count, mut last) = (Vec::new(), 0, None);
        for owner in self.owners.into_sorted()? {
            let owner = owner?;
            if last.as_ref() != Some(&owner) {
                owner_count += 1;
                owners.extend((owners.len() < LISTED).then(|| owner.clone()));
                last = Some(owner);
            }
        }
        let findings: Vec<_> = self.first.into_iter().map(|(_, finding)| finding).collect();
        Ok(Audit {
            ok: self.count == 0,
            log,
            events,
            head,
            vouched_up_to,
            seals: None,
            images: None,
            first_bad_position: findings.first().and_then(|finding| finding.position),
            finding_count: self.count,
            findings,
            owner_count,
            owners,
        })
    }
}
