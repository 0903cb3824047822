//! Folds the chain, and holds it against what seals and heads say that it was.

use std::cmp::Reverse;
use std::fmt;

use blobtend_domain::Digest;
use blobtend_projections::Head;

use super::FindingKind;
use super::head::ChainHead;
use super::report::Findings;
use crate::Result;

/// An outside word on the log up to a position.
pub(super) struct Witness {
    /// `Seal` or `Head`.
    pub kind: FindingKind,
    pub head: ChainHead,
}

/// It folds the stored hashes, as a seal does. So an edit shows either at its own position, or, if
/// its hash was replaced too, at the next witness.
pub(super) struct Chain {
    pub head: ChainHead,
    pub vouched_up_to: u64,
    /// The nearest is last.
    ahead: Vec<Witness>,
}

impl Chain {
    pub fn new(log: &Head, mut witnesses: Vec<Witness>, findings: &mut Findings) -> Result<Self> {
        witnesses.sort_by_key(|witness| Reverse(witness.head.position));
        let head = ChainHead { position: 0, chain: log.genesis() };
        let mut chain = Self { head, vouched_up_to: 0, ahead: witnesses };
        chain.hear_witnesses(findings).map(|()| chain)
    }

    pub fn extend(&mut self, position: u64, hash: Digest, findings: &mut Findings) -> Result<()> {
        self.head =
            ChainHead { position: position.max(self.head.position), chain: self.head.chain.then(hash) };
        self.hear_witnesses(findings)
    }

    pub fn finish(&mut self, findings: &mut Findings) -> Result<()> {
        let end = self.head.position;
        self.ahead.drain(..).try_for_each(|witness| {
            let detail = format!("the log ends at position {end}, before {witness}");
            findings.add(witness.kind, Some(end + 1), None, detail)
        })
    }

    fn hear_witnesses(&mut self, findings: &mut Findings) -> Result<()> {
        while let Some(witness) = self.ahead.pop_if(|witness| witness.head.position <= self.head.position) {
            let position = witness.head.position;
            if witness.head == self.head {
                self.vouched_up_to = position;
                continue;
            }
            let from = position.min(self.vouched_up_to + 1);
            let detail = format!(
                "the chain differs from {witness}: the log was changed somewhere from position {from} to \
                 {position}, or is another log"
            );
            findings.add(witness.kind, Some(position), None, detail)?;
        }
        Ok(())
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.kind == FindingKind::Seal { "store's seal" } else { "given head" };
        write!(f, "the {name} at position {}", self.head.position)
    }
}
