//! What becomes of each row, and how that adds up.

use blobtend_domain::{Admission, Check, ImportRow, ObjectKey, Refusal, RowImage, Verification};
use blobtend_projections::{Doubtful, Outcome};
use blobtend_storage::{Sorted, Spool};

use super::entry::{Entry, Image, Object, Table};
use super::reference::shown;
use super::report::{Imported, RefusedRow};
use super::survey::Survey;
use crate::Result;

pub(super) enum RowOutcome {
    Imported,
    Replaced,
    Cleared,
    Unchanged,
    Empty,
    Outdated,
    /// Its image is not the owner's own. With the shared file, if that is what it is.
    Elsewhere {
        cleared: bool,
        shared: Option<Doubtful>,
    },
    /// With the files that it may mean.
    Refused(RefusedRow, Vec<Doubtful>),
}

impl RowOutcome {
    pub(super) fn to_protect(&self) -> &[Doubtful] {
        match self {
            Self::Elsewhere { shared, .. } => shared.as_slice(),
            Self::Refused(_, files) => files,
            _ => &[],
        }
    }
}

/// Of several rows for one slot, the first stands if all agree. Otherwise none does.
pub(super) fn settle_repeats<'a>(rows: &'a [Entry], outcomes: &mut Vec<RowOutcome>) -> Option<&'a Entry> {
    let (first, rest) = rows.split_first()?;
    match rest.iter().find(|row| row.image != first.image) {
        None => {
            let repeat = |row: &Entry| {
                row.image.objection().map_or(RowOutcome::Unchanged, |reason| row.refused(reason))
            };
            outcomes.extend(rest.iter().map(repeat));
            Some(first)
        }
        Some(other) => {
            let reason = format!(
                "lines {} and {} give this slot different images; both are protected",
                first.line, other.line
            );
            outcomes.extend(rows.iter().map(|row| row.refused(&reason)));
            None
        }
    }
}

impl Entry {
    pub(super) fn row(&self) -> ImportRow {
        let image = match self.image.clone() {
            Image::None => RowImage::None,
            Image::Found(Object { key, size, etag, .. }) => {
                RowImage::Seen(Verification { key, size, etag, check: Check::Listing, content: None })
            }
            Image::Shared(key) => RowImage::Elsewhere(Some(key)),
            Image::OnAnotherSite(_) => RowImage::Elsewhere(None),
            Image::Unusable { keys, .. } => RowImage::Unseen(keys.into_iter().next()),
        };
        ImportRow { slot: self.slot.clone(), image }
    }

    pub(super) fn outcome_if_unmoved(&self, after: &Outcome) -> RowOutcome {
        match (after.avatar.admit(&self.row(), &after.facts), &self.image) {
            (Admission::Outdated, _) => RowOutcome::Outdated,
            (Admission::Elsewhere, _) => self.elsewhere(false),
            (_, image) if let Some(reason) = image.objection() => self.refused(reason),
            (Admission::Refused(Refusal::BeingRemoved), _) => self.refused(
                "cleanup was removing this file; that is called off, and it is protected. Import again",
            ),
            (Admission::Refused(refusal), _) => self.refused(&format!("{refusal}; the file is protected")),
            (_, Image::None) => RowOutcome::Empty,
            _ => RowOutcome::Unchanged,
        }
    }

    pub(super) fn elsewhere(&self, cleared: bool) -> RowOutcome {
        RowOutcome::Elsewhere { cleared, shared: self.image.describe().1.pop().map(|key| self.doubts(key)) }
    }

    pub(super) fn refused(&self, reason: &str) -> RowOutcome {
        let (value, keys) = self.image.describe();
        RowOutcome::Refused(
            RefusedRow {
                line: self.line,
                owner: shown(self.owner.as_str()),
                value,
                reason: reason.to_owned(),
            },
            keys.into_iter().map(|key| self.doubts(key)).collect(),
        )
    }
}

/// Why a table is no evidence that other files are unused, each with the next step.
pub(super) fn reasons_incomplete(table: &Table, survey: &Survey, allow_absent: Option<u64>) -> Vec<String> {
    let (mut reasons, absent) = (Vec::new(), survey.absent);
    if table.found == 0 {
        reasons.push("none of its rows names a file that can be imported".to_owned());
    }
    if absent > allow_absent.unwrap_or(0) {
        reasons.push(format!(
            "it has no row for {absent} of the imported pointers ({}). Export every table into one file. If \
             those accounts are deleted, `blobtend erase` them, or pass --allow-absent {absent}",
            survey.absent_examples.join("; ")
        ));
    }
    if let Some(unreadable) = survey.too_many_unreadable() {
        reasons.push(format!("its rows for {unreadable} of the imported pointers name no file. Check the table and its key column"));
    }
    if let Some(line) = table.cut_off_at {
        reasons.push(format!(
            "it may be cut off in line {line}. Export it again, or end it with a line break if it is whole"
        ));
    }
    reasons
        .iter()
        .map(|reason| format!("this table is incomplete and vouches for nothing: {reason}"))
        .collect()
}

impl Imported {
    pub(super) fn count(&mut self, outcome: RowOutcome, protected: &mut Spool<ObjectKey>) -> Result<()> {
        outcome.to_protect().iter().try_for_each(|file| protected.push(file.key.clone()))?;
        match outcome {
            RowOutcome::Imported => self.imported += 1,
            RowOutcome::Replaced => (self.imported, self.replaced) = (self.imported + 1, self.replaced + 1),
            RowOutcome::Cleared | RowOutcome::Elsewhere { cleared: true, .. } => self.cleared += 1,
            RowOutcome::Unchanged => self.unchanged += 1,
            RowOutcome::Empty => self.empty += 1,
            RowOutcome::Outdated => self.outdated += 1,
            RowOutcome::Elsewhere { .. } => self.elsewhere += 1,
            RowOutcome::Refused(row, _) => self.refusals.push(row)?,
        }
        Ok(())
    }

    pub(super) fn conclude(
        mut self,
        mut protected: Sorted<ObjectKey>,
        matched_nothing_in: Option<String>,
    ) -> Result<Self> {
        while let Some(key) = protected.next().transpose()? {
            self.protected += u64::from(protected.peek() != Some(&key));
        }
        self.refused = self.rows
            - (self.imported + self.cleared + self.unchanged + self.empty + self.elsewhere + self.outdated);
        if let Some(place) = matched_nothing_in {
            self.needs.push(format!(
                "no row matches an object in {place}; check the store, the prefix and the key column"
            ));
        }
        if self.refused > 0 {
            self.needs.push(format!(
                "{} of {} rows were refused; correct them and import again",
                self.refused, self.rows
            ));
        }
        Ok(self)
    }
}
