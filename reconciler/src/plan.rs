//! What a run means to delete. A plan is a value, and a dry run ends with it.

use blobtend_domain::{Nominee, OwnerId};
use blobtend_storage::{Sorted, Spool};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::judge::{Evidence, InStore, Rules, Ruling, Why, judge};
use crate::run::{Findings, Label};

/// The keys that the judge lets go, kept on disk if they are many.
#[derive(Default)]
pub(crate) struct Plan(Spool<Orphan>);

/// Sorts by owner.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Orphan {
    pub owner: OwnerId,
    pub nominee: Nominee,
}

impl Plan {
    /// Asks the judge. A key that may go joins the plan; any other comes back, with why it stays.
    pub fn consider(&mut self, rules: &Rules, key: Evidence) -> Result<Option<(Evidence, Why)>> {
        let ruling = judge(rules, &key);
        let owner = key.owner.clone().or_else(|| rules.owner_named_by(&key.name));
        let (grounds, owner) = match (ruling, owner) {
            (Ruling::Go(grounds), Some(owner)) => (grounds, owner),
            (Ruling::Go(_), None) => return Ok(Some((key, Why::Disputed))),
            (Ruling::Keep(why), owner) => return Ok(Some((Evidence { owner, ..key }, why))),
        };
        let size = key.size();
        let (seen, etag) = match key.store {
            InStore::File { etag, .. } => (true, etag.filter(|_| rules.is_reusable(&key.name))),
            _ => (false, None),
        };
        let nominee = Nominee { key: key.name.try_into()?, size, grounds, seen, etag };
        self.0.push(Orphan { owner, nominee })?;
        Ok(None)
    }

    /// The same, and a key that stays is reported.
    pub fn add(&mut self, rules: &Rules, key: Evidence, findings: &mut Findings) -> Result<()> {
        self.consider(rules, key)?.map_or(Ok(()), |(key, why)| findings.keep(&key, why))
    }

    pub fn into_orphans(self) -> Result<Sorted<Orphan>> {
        Ok(self.0.into_sorted()?)
    }

    /// Reports what would go.
    pub fn preview(self, findings: &mut Findings) -> Result<()> {
        self.into_orphans()?.try_for_each(|orphan| orphan?.report(findings))
    }
}

impl Orphan {
    pub fn report(&self, findings: &mut Findings) -> Result<()> {
        let Nominee { key, size, grounds, .. } = &self.nominee;
        findings.note(Label::Orphan, key.as_str(), Some(&self.owner), *size, Ruling::Go(*grounds))
    }
}
